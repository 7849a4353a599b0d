"""Examples from traces: the steps that shrunk proofs kept, their rejected relatives, and the sizes of proofs."""

import difflib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from verus_agent.agent.trace import GoalRecord, MoveRecord, SearchRecord, Trace
from verus_agent.agent.tracing import loops_of
from verus_agent.models.background import Background, readable_targets
from verus_agent.models.examples import Example, Origin, digest
from verus_agent.models.prompts import Ask, bucket
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.syntax.source import Source

_NOT_REJECTED = ("holds", "unrefuted", "open", "unchecked")
_ALIKE = 0.6  # how much of its text a step shares with a rejected one that it counts as repairing
_SIZES = 12  # proved goals of one function, and as many unproved; a failed search alone may visit hundreds


@dataclass(frozen=True)
class Search:
    background: Background
    target: Target
    record: SearchRecord


def searches(trace: Trace) -> Iterator[Search]:
    sources = (Source(Path(name), text.encode()) for name, text in trace.sources.items())
    targets = readable_targets(sources)
    background = Background(targets)
    for record in trace.searches:
        if target := _target(record, targets):
            yield Search(background, target, record)


def _target(record: SearchRecord, targets: Sequence[Target]) -> Target | None:
    """A trace that does not say where the function stands is of use only where its name does."""
    if record.file:
        found = [t for t in targets if (t.source.path, t.function.start) == (Path(record.file), record.start)]
    else:
        found = [t for t in targets if f"::{record.function}".endswith(f"::{t.name}")]
    return found[0] if len(found) == 1 else None


def examples(traces: Iterable[Trace]) -> Iterator[Example]:
    """A goal or a loop that several searches met counts once, with its smallest proof."""
    steps: dict[object, tuple[float, list[Example]]] = {}
    sizes: dict[tuple[Origin, str], dict[str, tuple[Search, GoalRecord]]] = {}

    def keep(key: object, size: float, found: list[Example]) -> None:
        if found and (key not in steps or size < steps[key][0]):
            steps[key] = size, found

    for search in (search for trace in traces for search in searches(trace)):
        origin, record = Origin.of(search.target), search.record
        function = origin, record.function
        keep(function, sum(clause.needed for clause in record.clauses), list(_clauses(search, origin)))
        known = sizes.setdefault(function, {})
        for goal in record.goals:
            keep((function, goal.fingerprint), _size(goal), list(_steps(search, origin, goal)))
            is_visited = goal.status != "open" or goal.moves
            is_best = goal.fingerprint not in known or _size(goal) < _size(known[goal.fingerprint][1])
            if goal.claims and is_visited and is_best:
                known[goal.fingerprint] = search, goal
    yield from (example for _, found in steps.values() for example in found)
    for (origin, _), known in sizes.items():
        drawn = [known[fingerprint] for fingerprint in sorted(known, key=digest)]
        for proved in (True, False):
            for search, goal in [pair for pair in drawn if (pair[1].proof_size is not None) == proved][:_SIZES]:
                prompt = search.background.goal(search.target, goal, Ask.PROOFSIZE)
                yield Example(origin, prompt, bucket=bucket(goal.proof_size))


def _size(goal: GoalRecord) -> float:
    return math.inf if goal.proof_size is None else goal.proof_size


def _steps(search: Search, origin: Origin, goal: GoalRecord) -> Iterator[Example]:
    def example(move: MoveRecord, ask: Ask, *failure: str) -> Example:
        return Example(origin, search.background.goal(search.target, goal, ask, *failure), move.text)

    for move in (move for move in goal.moves if move.needed):
        if move.tactic != "schemas":
            yield example(move, Ask.DECOMPOSE)
        if move.premise and any(text.startswith(f"{move.premise}(") for text in (*goal.schemas, *(goal.lemmas or ()))):
            yield example(move, Ask.RECOMBINE)
        if move.tactic != "schemas" and (rejected := _repaired(move, goal.moves)):
            yield example(move, Ask.REPAIR, rejected.text, rejected.outcome)


def _clauses(search: Search, origin: Origin) -> Iterator[Example]:
    loops, offered = loops_of(search.target.function), search.record.clauses
    if len(loops) == 1 and not search.record.file:  # such a trace numbers no loops
        by_loop = [[clause for clause in offered if not clause.text.startswith("statement ")]]
    else:
        by_loop = [[clause for clause in offered if clause.loop == number] for number in range(1, len(loops) + 1)]
    for loop, candidates in zip(loops, by_loop, strict=True):
        if not (needed := [clause for clause in candidates if clause.needed]):
            continue
        yield Example(origin, search.background.loop(search.target, loop), _written(needed))
        for clause in needed:
            if rejected := _repaired(clause, candidates):
                prompt = search.background.loop(search.target, loop, (), rejected.text, rejected.outcome)
                yield Example(origin, prompt, _written([clause]))


def _written(clauses: Sequence[MoveRecord]) -> str:
    ordered = sorted(clauses, key=lambda clause: clause.text.startswith("decreases "))
    return "\n".join(dict.fromkeys([*(need for c in ordered for need in c.needs), *(c.text for c in ordered)]))


def _repaired(move: MoveRecord, offered: Sequence[MoveRecord]) -> MoveRecord | None:
    """The rejected move that is most like this one. One that the repair operator made need not be much alike."""

    def likeness(other: MoveRecord) -> float:
        ours, theirs = (text.removeprefix("invariant ") for text in (move.text, other.text))
        return difflib.SequenceMatcher(None, ours, theirs).ratio()

    rejected = (other for other in offered if other.outcome not in _NOT_REJECTED and other.text != move.text)
    nearest = max(rejected, key=likeness, default=None)
    return nearest if nearest and (move.tactic == "repair" or likeness(nearest) >= _ALIKE) else None
