"""The record of one run on one crate: its text, each search in it, and the proofs. It is also the training data."""

from __future__ import annotations

import gzip
import os
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from verus_agent.agent.episode import Episode, Proof
from verus_agent.agent.goals.graph import Place, Vertex
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.steps import Step
from verus_agent.verus_adapter.syntax.printer import show

FORMAT = 1


class MoveRecord(msgspec.Struct, omit_defaults=True):
    text: str
    tactic: str
    prior: float
    outcome: str  # "holds", "open", "unchecked", or why it was rejected
    needed: bool = False  # by the shrunk proof
    premise: str = ""
    subgoal: str = ""


class GoalRecord(msgspec.Struct, omit_defaults=True):
    fingerprint: str
    claims: list[str]
    facts: list[str]
    variables: dict[str, str]
    status: str  # "closed", "failed" or "open"
    depth: int = 0
    proof_size: int | None = None  # in steps
    moves: list[MoveRecord] = []


class SearchRecord(msgspec.Struct):
    function: str
    status: str
    diagnostics: list[str]
    clauses: list[MoveRecord]
    goals: list[GoalRecord]
    seconds: float
    verus_runs: int
    checks: int
    units: int
    original_proof: str = ""  # what was stripped from it


class Trace(msgspec.Struct):
    format: int
    verus: str
    flags: list[str]
    cargo: bool
    root: str  # like every path here, relative to the folder that holds all the sources
    sources: dict[str, str]
    included: dict[str, bytes]
    proved: dict[str, str]  # the new text of each file that changed
    unproved: list[int]  # the functions that still fail, by their places among all the crate's
    settings: dict[str, float | str | None]
    searches: list[SearchRecord]

    def save(self, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".verus-agent-") as folder:
                (staged := Path(folder, "trace")).write_bytes(gzip.compress(msgspec.json.encode(self), 6, mtime=0))
                staged.replace(path)
        except OSError as error:
            raise ToolError(f"cannot write the trace {path}: {error.strerror}") from None

    @classmethod
    def load(cls, path: Path) -> Trace:
        try:
            text = gzip.decompress(path.read_bytes())
            if (found := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
                raise ToolError(f"{path} has format {found}, from a later verus-agent; this one reads {FORMAT}")
            trace = msgspec.json.decode(text, type=cls)
        except (OSError, EOFError, zlib.error, msgspec.DecodeError) as error:
            raise ToolError(f"cannot read the trace {path}: {error}") from None
        for name in (*trace.sources, *trace.included, *trace.proved, trace.root):
            if os.path.isabs(name) or ".." in Path(name).parts or name not in trace.sources | trace.included:  # noqa: PTH117
                raise ToolError(f"cannot read the trace {path}: `{name}` is not one of its own files")
        return trace


class _Versioned(msgspec.Struct):
    format: int


def search_record(episode: Episode, status: str, proof: Proof) -> SearchRecord:
    selection, spent = episode.selection, episode.clock.spent
    outcomes = {step: kind.value for step, kind in selection.refuted.items()} | dict.fromkeys(episode.base, "holds")
    clauses = [
        MoveRecord(f"{step.role.value} {show(step.code)}", step.tactic, round(step.prior, 3), outcome, step in proof)
        for step, outcome in outcomes.items()
    ]
    places = (place for root in episode.graphs for vertex in root.descendants() for place in vertex.places)
    return SearchRecord(
        episode.target.name,
        status,
        [error.message for error in episode.errors],
        clauses,
        [goal_record(episode, place, proof) for place in places],
        round(episode.clock.elapsed, 2),
        spent.verus_runs,
        spent.checks,
        spent.units,
    )


def goal_record(episode: Episode, place: Place, proof: Proof = ()) -> GoalRecord:
    vertex, goal = place.vertex, place.prepared or place.goal
    steps = vertex.proof.difference([vertex.step]) if vertex.proof is not None else None
    if steps and (vertex.step in proof or (proof and not vertex.step)):
        steps = frozenset(step for step in steps if _is_needed(step, proof))
    return GoalRecord(
        place.fingerprint.digest,
        [show(claim) for claim in goal.claims],
        [show(fact) for fact in goal.facts],
        {name: str(ty) for name, ty in goal.env.variables.items()},
        "failed" if vertex.failed else "open" if vertex.is_open else "closed",
        goal.depth,
        None if steps is None else len(steps),
        list(_moves(episode, vertex, place, proof)),
    )


def _is_needed(step: Step, proof: Proof) -> bool:
    return step in proof or step.plainer in proof


def _moves(episode: Episode, vertex: Vertex, place: Place, proof: Proof) -> Iterator[MoveRecord]:
    children, rejected = {child.step: child for child in vertex.children}, episode.rejections.at(vertex)
    for step, move in vertex.moves.items():
        if step.anchor != place.anchor:
            continue
        child = children.get(step)
        if step in vertex.leaves or (child and not child.is_open):
            outcome = "holds"
        elif step in rejected:
            outcome = rejected[step].message or rejected[step].kind.value
        else:
            outcome = "open" if child and child.failure else "unchecked"
        subgoal = child.places[0].fingerprint.digest if child else ""
        text, prior = show(step.code), round(step.prior, 3)
        yield MoveRecord(text, step.tactic, prior, outcome, _is_needed(step, proof), move.premise, subgoal)
