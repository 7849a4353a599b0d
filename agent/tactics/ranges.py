"""Why nothing overflows: each integer stays between two numbers, or grows by at most so much in each round."""

import itertools
import math
from collections.abc import Iterator

from verus_agent.agent.logic.intervals import Interval, any_element
from verus_agent.agent.logic.linear import minus, plus, times
from verus_agent.agent.logic.terms import at, between, binders, fresh, length, number, op, quantify, value_of, var
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.verus_adapter.syntax.tree import Node, names

_PRIOR = 0.7
_STARTS = 2


def ranges(site: Site) -> Iterator[Guess]:
    for term, course in site.forecast.courses.items():
        if term.kind == "index" and term == any_element(term[0]) and not _is_summed(site, term[0]):
            continue
        for side, operator in enumerate((">=", "<=")):
            start, slope, end = (tuple(part)[side] for part in (course.start, course.slope, course.whole))
            if math.isfinite(end) and not (end == 0 == side and site.env.type_of(term).is_unsigned):
                yield _compared(term, operator, number(int(end))), _PRIOR
            if slope and math.isfinite(slope) and (rounds := _rounds(site)):
                starts = [number(int(start))] if math.isfinite(start) else []
                if site.outer:  # which may have a bound of this kind too
                    limits = site.facts.bounds(term)[side]
                    starts += [s for s in limits if site.is_fixed(s) and value_of(s) is None and s.kids][:_STARTS]
                for first in starts:
                    yield _compared(term, operator, plus(first, times(number(int(slope)), rounds))), _PRIOR
    if not _rounds(site):
        yield from _spending(site)


def _is_summed(site: Site, sequence: Node) -> bool:
    """Whether this loop, or perhaps another, does arithmetic on its elements."""
    values = (write.value for path in site.shape.rounds for write in path.writes)
    return site.is_observed or any(value.kind == "binary" and sequence in value for value in values)


def _compared(term: Node, operator: str, limit: Node) -> Node:
    if term.kind == "index" and term == any_element(term[0]):
        k = var(fresh(names(limit) | names(term)))
        claim = _compared(at(term[0], k), operator, limit)
        return quantify("forall", binders(k.text), [between(number(0), k, length(term[0]))], claim)
    return op(term, "<=", limit) if operator == "<=" else op(limit, "<=", term)


def _rounds(site: Site) -> Node | None:
    """At least as many as have been."""
    for counter in site.indices[:1]:
        if counter.start and counter.step:
            return minus(counter.term, counter.start) if counter.direction > 0 else minus(counter.start, counter.term)
    return None


def _spending(site: Site) -> Iterator[Guess]:
    """What is gathered from the digits of a number is no more than the number loses."""
    courses = site.forecast.courses
    falling = [
        term for term in site.shape.quantities if any(p.read(term).is_("binary", "/", ">>") for p in site.shape.rounds)
    ]
    for gathered, spent in itertools.product(courses, falling):
        total: Interval = courses[gathered].start + site.intervals.of(spent)
        if gathered != spent and courses[gathered].slope.high and total.high < math.inf:
            yield op(op(gathered, "+", spent), "<=", number(int(total.high))), _PRIOR
