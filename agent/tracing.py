"""Writes down a run's searches as a trace."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from verus_agent.agent.cues import of_goal
from verus_agent.agent.episode import Episode, Proof
from verus_agent.agent.goals.goal import Goal
from verus_agent.agent.goals.graph import Place, Vertex
from verus_agent.agent.premises.lemma import Lemma, lemma_of
from verus_agent.agent.report import Status
from verus_agent.agent.schemas.schema import parse_function
from verus_agent.agent.settings import Settings
from verus_agent.agent.trace import FORMAT, GoalRecord, MoveRecord, SearchRecord, Trace
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.gate import Accepted
from verus_agent.verus_adapter.steps import Anchor, Role, Step, with_declarations
from verus_agent.verus_adapter.survey import Survey
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.tree import LOOPS, Node

_OWN_LEMMAS, _LIBRARY_LEMMAS, _RELEVANT = 6, 3, 0.65
_NAMING = (Role.GHOST, Role.ITERATOR)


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
                e,
                statuses[e.target].value,
                proofs.get(e.target, ()),
                settings.stripped.get(e.target.name, ""),
                name(e.target.source.path),
            )
            for e in episodes
        ],
    )


def _search_record(episode: Episode, status: str, proof: Proof, stripped: str, file: str) -> SearchRecord:
    selection, spent = episode.selection, episode.clock.spent
    outcomes = {step: kind.value for step, kind in selection.refuted.items()} | dict.fromkeys(episode.base, "holds")
    numbers = {Anchor(loop.start): number for number, loop in enumerate(loops_of(episode.target.function), 1)}
    clauses = [
        MoveRecord(
            clause_text(step),
            step.tactic,
            round(step.prior, 3),
            outcome,
            step in proof,
            loop=numbers.get(step.anchor, 0),
            needs=[clause_text(need) for need in with_declarations([step]) if need.role in _NAMING],
            cues=" ".join(episode.cues.get(step, ())),
        )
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
        file,
        episode.target.function.start,
        episode.needed.verus_runs if episode.needed else None,
        episode.needed.units if episode.needed else None,
    )


def loops_of(function: Function) -> list[Node]:
    """In the order in which a trace numbers them."""
    return [node for node in function.body.walk() if node.kind in LOOPS]


def clause_text(step: Step) -> str:
    return show(step.code) if step.role is Role.GHOST else f"{step.role.value} {show(step.code)}"


def statement(lemma: Lemma, name: str) -> str:
    """A lemma's contract on one line, under the name that calls it."""
    parameters = ", ".join(f"{parameter}: {ty}" for parameter, ty in lemma.parameters)
    requires = f" requires {', '.join(lemma.requires)}" * bool(lemma.requires)
    return f"{name}({parameters}){requires} ensures {', '.join(lemma.ensures)}"


def _lemmas(goal: Goal) -> list[str]:
    """By the goal alone, so that the list cannot give away how its search went."""
    premises = goal.setting.premises
    own = premises.ranked(goal.setting.own_lemmas, goal.symbols | goal.setting.reachable, 0, _OWN_LEMMAS)
    library = premises.ranked(premises.library, goal.symbols, _RELEVANT, _LIBRARY_LEMMAS)
    return [statement(premise.lemma, premise.name) for premise in (*own, *library)]


def _schemas(vertex: Vertex, place: Place) -> list[str]:
    offered = (move for step, move in vertex.moves.items() if step.anchor == place.anchor and move.helpers)
    texts = dict.fromkeys(move.helpers[-1].text for move in offered if move.tactic == "schemas")
    lemmas = (lemma_of(parse_function(text), "crate") for text in texts)
    return [statement(lemma, lemma.name) for lemma in lemmas if lemma]


def goal_record(episode: Episode, place: Place, proof: Proof = ()) -> GoalRecord:
    vertex, goal = place.vertex, place.prepared or place.goal
    steps = vertex.proof.difference([vertex.step]) if vertex.proof is not None else None
    if steps and (vertex.step in proof or (proof and not vertex.step)):
        steps = frozenset(step for step in steps if _is_needed(step, proof))
    return msgspec.structs.replace(
        described(goal, place.goal),
        fingerprint=place.fingerprint.digest,
        status="failed" if vertex.failed else "open" if vertex.is_open else "closed",
        proof_size=None if steps is None else len(steps),
        moves=list(_moves(episode, vertex, place, proof)),
        schemas=_schemas(vertex, place),
        cues=" ".join(of_goal(place.goal)),
    )


def described(goal: Goal, posed: Goal | None = None) -> GoalRecord:
    """What it says, with nothing of its search. `posed` is the goal as it was before any move was offered."""
    claims, facts = ([show(part) for part in parts] for parts in (goal.claims, goal.facts))
    variables = {name: str(ty) for name, ty in goal.env.variables.items()}
    return GoalRecord("", claims, facts, variables, "open", goal.depth, lemmas=_lemmas(posed or goal))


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
        needed, cues = _is_needed(step, proof), " ".join(move.cues)
        yield MoveRecord(text, step.tactic, prior, outcome, needed, move.premise, subgoal, cues=cues)
    tried = set(vertex.moves.values())
    for move in (move for move in place.deferred if move not in tried):
        yield MoveRecord(
            show(move.statement), move.tactic, 0, "unchecked", premise=move.premise, cues=" ".join(move.cues)
        )
