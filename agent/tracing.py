"""Writes down a run's searches as a trace."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from verus_agent.agent.episode import Episode, Proof
from verus_agent.agent.goals.graph import Place, Vertex
from verus_agent.agent.report import Status
from verus_agent.agent.settings import Settings
from verus_agent.agent.trace import FORMAT, GoalRecord, MoveRecord, SearchRecord, Trace
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.gate import Accepted
from verus_agent.verus_adapter.steps import Step
from verus_agent.verus_adapter.survey import Survey
from verus_agent.verus_adapter.syntax.printer import show


async def trace_of(
    surveyed: Survey,
    settings: Settings,
    episodes: Sequence[Episode],
    statuses: Mapping[Target, Status],
    proofs: Mapping[Target, Proof],
    accepted: Accepted | None,
) -> Trace:
    """Cargo's arguments and environment may hold secrets, so only the user's own flags go in."""
    crate = surveyed.runner.crate

    def name(path: Path) -> str:
        return path.relative_to(crate.folder).as_posix()

    def texts(files: Mapping[Path, bytes]) -> dict[str, str]:
        return {name(path): text.decode(errors="replace") for path, text in files.items()}

    return Trace(
        FORMAT,
        await surveyed.runner.verus.version(),
        list(crate.invocation.flags),
        crate.invocation.by_cargo,
        name(crate.root),
        texts({path: source.text for path, source in crate.sources.items()}),
        {name(path): content for path, content in crate.included.items()},
        texts(accepted.texts if accepted else {}),
        [place for place, target in enumerate(crate.targets) if target in surveyed.failing and target not in proofs],
        {key: getattr(settings, key) for key in ("timeout", "max_runs", "max_units", "seed", "checker")},
        [
            _search_record(
                e, statuses[e.target].value, proofs.get(e.target, ()), settings.stripped.get(e.target.name, "")
            )
            for e in episodes
        ],
    )


def _search_record(episode: Episode, status: str, proof: Proof, stripped: str) -> SearchRecord:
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
        stripped,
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
    verified = {step for inner in vertex.descendants() for step in (*(inner.proof or ()), *inner.relies)}
    for step, move in vertex.moves.items():
        if step.anchor != place.anchor:
            continue
        child = children.get(step)
        if step in verified or (child and not child.is_open):
            outcome = "holds"
        elif step in vertex.leaves:
            outcome = "unrefuted"
        elif step in rejected:
            outcome = rejected[step].message or rejected[step].kind.value
        else:
            outcome = "open" if child and child.failure else "unchecked"
        subgoal = child.places[0].fingerprint.digest if child else ""
        text, prior = show(step.code), round(step.prior, 3)
        yield MoveRecord(text, step.tactic, prior, outcome, _is_needed(step, proof), move.premise, subgoal)
