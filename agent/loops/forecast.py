"""Runs a loop on intervals for a few rounds, to see which of its integers settle and how fast the others grow."""

import itertools
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from verus_agent.agent.logic.intervals import Interval, Intervals, any_element
from verus_agent.agent.logic.terms import UNKNOWN
from verus_agent.agent.loops.execution import Path
from verus_agent.agent.loops.shape import Shape
from verus_agent.verus_adapter.syntax.tree import Node

_ROUNDS, _DEEPEST = 4, 2

type State = Mapping[Node, Interval]


@dataclass(frozen=True)
class Course:
    start: Interval
    slope: Interval  # what a round may add: nothing on a side that settles, and no end of it on one that speeds up
    whole: Interval


@dataclass(frozen=True)
class Forecast:
    courses: Mapping[Node, Course]  # of the integers that are not indices
    inside: Intervals  # at the start of any round

    @classmethod
    def of(cls, shape: Shape, entry: State, fixed: Intervals, depth: int = 0) -> Forecast:
        """`entry` has the loop's quantities, and perhaps `any_element` of a sequence. `fixed` knows the rest."""
        steady, trips = dict[Node, Interval](), math.inf
        for counter in (counter for counter in shape.counters if counter.stop):
            stop = fixed.assuming({**entry, **steady}).of(counter.stop)
            start = fixed.of(counter.start) if counter.start else entry[counter.term]
            span = Interval(start.low, stop.high) if counter.direction > 0 else Interval(stop.low, start.high)
            if counter.step or len(shape.counters) > 1:
                steady[counter.term] = span + Interval(0, max(abs(counter.step or 1) - 1, 0))
                trips = min(trips, span.high - span.low) if counter.step else trips
        moving = {term: entry[term] for term in entry if term not in steady}
        courses = _courses(shape, moving, fixed.assuming(steady), trips, depth)
        # What grows by something that grows itself gets its slope from the most that the other comes to.
        known = {term: course.whole for term, course in courses.items() if course.slope.is_finite}
        if known and (rest := {term: start for term, start in moving.items() if term not in known}):
            courses |= _courses(shape, rest, fixed.assuming(steady | known), trips, depth)
        whole = {term: course.whole for term, course in courses.items()}
        return cls(courses, fixed.assuming(steady | whole).knowing(shape.guard))


def _courses(shape: Shape, start: State, fixed: Intervals, trips: float, depth: int) -> dict[Node, Course]:
    ways = [(path, fixed.knowing([*shape.guard, *path.conditions])) for path in shape.rounds] if start else []
    states = [start]
    for _ in range(_ROUNDS):
        ends = [_after(path, known.assuming(states[-1]), list(start), depth) for path, known in ways]
        states.append({term: reduce(operator.or_, (end[term] for end in ends), states[-1][term]) for term in start})
        if states[-1] == states[-2]:
            break
    return {term: _course([state[term] for state in states], trips) for term in start}


def _course(history: Sequence[Interval], trips: float) -> Course:
    slope = Interval(
        -_growth([-interval.low for interval in history]), _growth([interval.high for interval in history])
    )
    start = Interval(history[0 if slope.low else -1].low, history[0 if slope.high else -1].high)
    return Course(start, slope, start + slope * Interval(0, trips))


def _growth(ends: Sequence[float]) -> float:
    if ends[-1] == math.inf:
        return math.inf
    *earlier, last = (after - before for before, after in itertools.pairwise(ends))
    if not last and (len(ends) <= _ROUNDS or not earlier[-1]):
        return 0
    return max(earlier) if last <= max(earlier) else math.inf


def _after(path: Path, known: Intervals, terms: Sequence[Node], depth: int) -> State:
    """A value that a loop inside has made is taken for any of that loop's results."""
    results = dict[Node, Interval]()
    for loop, before in path.loops if depth < _DEEPEST else ():
        entry = {term: results.get(term) or known.of(before.read(term)) for term in loop.quantities}
        named = {place: known.of(value) for place, value in before.values.items() if place not in entry}
        inner = Forecast.of(loop, entry, known.assuming(named), depth + 1)
        results |= {term: course.whole for term, course in inner.courses.items()}
    others = [interval for term, interval in results.items() if term not in terms]
    known = known.assuming({UNKNOWN: reduce(operator.or_, others)}) if others else known

    def now(term: Node) -> Interval:
        if term.kind == "index" and term == any_element(term[0]):
            written = (known.of(write.value) for write in path.writes if write.sequence == term[0])
            return reduce(operator.or_, written, known.of(term))
        return results[term] if term in results and path.read(term) == UNKNOWN else known.of(path.read(term))

    return {term: now(term) for term in terms}
