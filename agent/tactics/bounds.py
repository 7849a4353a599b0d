"""Where the loop's counters and indices stay."""

import itertools
from collections.abc import Iterator

from verus_agent.agent.logic.linear import plus
from verus_agent.agent.logic.terms import length, number, op, value_of
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.verus_adapter.syntax.tree import Node


def bounds(site: Site) -> Iterator[Guess]:
    shape = site.shape
    for counter in site.counters:
        rising = counter.direction > 0
        if counter.start and not (rising and _is_trivial_floor(site, counter.term, counter.start)):
            yield (
                (op(counter.start, "<=", counter.term) if rising else op(counter.term, "<=", counter.start)),
                0.8,
            )
        if counter.step and abs(counter.step) > 1 and counter.start:
            modulus = number(abs(counter.step))
            yield op(op(counter.term, "%", modulus), "==", op(counter.start, "%", modulus)), 0.7
    stride = max((abs(counter.step or 1) for counter in site.indices), default=1)
    for test in shape.tests if shape.node.kind != "for" else shape.tests[1:]:
        left, right = test.kids
        yield op(left, "<=", right), 0.95 if test.text != "<=" else 0.5
        if test.text == "!=":
            yield op(right, "<=", left), 0.9
        elif test.text == "<=" or stride > 1:
            yield op(left, "<=", plus(right, stride - (test.text == "<"))), 0.9
        if test not in shape.guard:
            yield test, 0.6
    yield from ((link, 0.95) for link in shape.links)
    yield from _indices(site)


def _is_trivial_floor(site: Site, term: Node, floor: Node) -> bool:
    return value_of(floor) == 0 and (site.env.type_of(term).is_unsigned or term.is_("method", "index"))


def _indices(site: Site) -> Iterator[Guess]:
    shape = site.shape
    accesses = [access for path in shape.paths for access in path.accesses]
    accesses += (part for goal in site.goals for part in goal.walk() if part.kind == "index")
    steady = [counter.term for counter in site.counters if counter.step]
    for access in dict.fromkeys(accesses):
        for term in shape.quantities:
            if term in access[1] and term.kind != "method":
                yield op(term, "<=", length(access[0])), 0.7
                if term not in steady or not any(counter.term == term and counter.stop for counter in site.counters):
                    yield op(term, "<", length(access[0])), 0.75
    leaders = [counter.term for counter in site.indices]
    others = [term for term in shape.quantities if term not in steady and term.kind != "index"]
    for term in others:
        if not site.env.type_of(term).is_unsigned:
            yield op(number(0), "<=", term), 0.6
        for leader in leaders:
            if leader != term:
                yield op(term, "<=", leader), 0.7
                yield op(term, "<", leader), 0.6
        for start in site.initial(term):
            if not _is_trivial_floor(site, term, start):
                yield op(start, "<=", term), 0.5
            yield op(term, "<=", start), 0.45
    for first, second in itertools.combinations([term for term in others if term not in leaders][:4], 2):
        yield op(first, "<=", second), 0.5
        yield op(second, "<=", first), 0.5
        yield op(first, "!=", second), 0.45
