"""What the loop has ruled out by going on, and what holds when it stops early."""

from collections.abc import Iterator

from verus_agent.agent.logic.linear import difference, plus
from verus_agent.agent.logic.terms import (
    FALSE,
    ORDERS,
    TRUE,
    between,
    binders,
    both,
    either,
    fresh,
    implies,
    length,
    negate,
    number,
    op,
    quantify,
    value_of,
    var,
)
from verus_agent.agent.loops.execution import Path
from verus_agent.agent.loops.facts import describe
from verus_agent.agent.loops.shape import Counter
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.verus_adapter.syntax.tree import Node


def exits(site: Site) -> Iterator[Guess]:
    shape = site.shape
    for counter in site.indices:
        for condition in shape.guard:
            yield from _in_every_round(counter, condition, 0.8)
        for path in shape.exits:
            yield from _in_every_round(counter, negate(both(path.conditions)), 0.82)
            if len(path.conditions) > 1:
                yield from _in_every_round(counter, negate(path.conditions[-1]), 0.6)
        for path in (*shape.rounds, *shape.breaks):
            yield from _noticed(site, counter, path)
        if not counter.step:
            yield from _skipped(site, counter)
    for flag in site.flags:
        for path in shape.breaks:
            if path.values.get(flag) in (TRUE, FALSE):
                yield implies(_is(flag, path.values[flag]), both(path.conditions)), 0.7


def _is(flag: Node, value: Node) -> Node:
    return flag if value == TRUE else negate(flag)


def _in_every_round(counter: Counter, claim: Node, prior: float) -> Iterator[Guess]:
    is_bound = claim.is_("binary", *ORDERS, "!=") and all(
        part.kind not in ("index", "call") and not part.is_("binary", "%") for part in claim.walk()
    )
    if counter.term in claim and not is_bound:
        yield counter.over("forall", claim, counter.past()), prior
        if counter.direction > 0 and counter.start != number(0):
            yield counter.over("forall", claim, counter.past(number(0))), prior * 0.9


def _noticed(site: Site, counter: Counter, path: Path) -> Iterator[Guess]:
    """A variable that a test sets: a flag, a found index, or the best so far."""
    test = both(path.conditions)
    for place, value in path.values.items():
        if place not in site.shape.changed or place == counter.term or not path.conditions:
            continue
        if place in site.flags and value in (TRUE, FALSE):
            plain = both(condition for condition in path.conditions if place not in condition)
            for claim, prior in _in_every_round(counter, negate(plain), 0.75):
                yield implies(negate(_is(place, value)), claim), prior
            if counter.term in plain:
                yield implies(_is(place, value), counter.over("exists", plain, counter.past())), 0.7
                yield implies(_is(place, value), plain), 0.55
        elif place in path.conditions[-1] and place not in value:
            yield from _in_every_round(counter, negate(path.conditions[-1]), 0.7)
            for first in site.initial(place)[:1] if value == counter.term else ():  # the best so far began there
                yield counter.over("forall", negate(path.conditions[-1]), counter.past(first)), 0.72
        elif counter.term in value and counter.term in test and (start := site.initial(place)):
            unset = op(place, "==", start[0])
            for claim, prior in _in_every_round(
                counter, negate(both(c for c in path.conditions if place not in c)), 0.55
            ):
                yield implies(unset, claim), prior
            if value == counter.term:
                yield either([unset, test.replace({counter.term: place})]), 0.55


def _middle(landing: Node) -> Node | None:
    """Where a bisection has probed, given where one of its bounds goes."""
    probe = landing[0] if landing.is_("binary", "+", "-") and value_of(landing[1]) else landing
    return probe if any(part.is_("binary", "/", ">>") for part in probe.walk()) else None


def _has_index(claim: Node) -> bool:
    return any(part.kind == "index" for part in claim.walk())


def _skipped(site: Site, counter: Counter) -> Iterator[Guess]:
    """A bound that jumps past a probed element, as in a bisection, leaves behind only elements like it."""
    for path in site.shape.rounds:
        landing = path.values.get(counter.term)
        for condition in path.conditions if landing else ():
            if landing and (middle := _middle(landing)) and middle in condition and not _has_index(condition):
                passed = plus(counter.term, -(difference(landing, middle) or 0))
                yield condition.replace({middle: passed}), 0.7
            for probe in condition.walk():
                if probe.kind == "index" and landing and difference(landing, probe[1]) is not None:
                    k = var(fresh(site.env.variables))
                    past = difference(landing, probe[1]) != 0 and counter.direction < 0
                    if counter.direction > 0:
                        span = between(number(0), k, counter.term)
                    else:
                        span = Node("chain", "< <" if past else "<= <", (counter.term, k, length(probe[0])))
                    claim = condition.replace({probe[1]: k})
                    yield quantify("forall", binders(k.text), [span], claim), 0.7
                    if claim.is_("binary", *ORDERS):
                        yield quantify("forall", binders(k.text), [span], op(claim[0], "!=", claim[1])), 0.72


def at_break(site: Site) -> Iterator[Guess]:
    """Candidates for a loop's `ensures`: after a `break`, Verus knows neither the guard nor why it broke."""
    shape = site.shape
    ended = [negate(both(shape.guard))] if shape.guard else []
    reasons = []
    for path in shape.breaks:
        lasting = [condition for condition in path.conditions if path.read(condition) == condition]
        set_here = [(p, v) for p, v in path.values.items() if p in shape.changed and path.read(v) == v]
        reasons.append([*lasting, *(claim for place, value in set_here for claim in describe(place, value, path))])
    yield either([*ended, *map(both, reasons)]), 0.8
    for claim in dict.fromkeys(part for reason in reasons for part in reason):
        yield either([*ended, *(claim if claim in reason else both(reason) for reason in reasons)]), 0.85
    yield from ((goal, 0.75) for goal in site.goals if shape.varies(goal))
