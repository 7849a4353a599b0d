"""The part of each sequence that the loop has written, and the part that it has left alone."""

from collections.abc import Iterator

from verus_agent.agent.logic.elaborate import without_casts
from verus_agent.agent.logic.linear import Linear, minus, plus, times
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import (
    EMPTY,
    at,
    between,
    binders,
    both,
    conjuncts,
    fresh,
    implies,
    length,
    method,
    number,
    op,
    quantify,
    split_range,
    substitute,
    value_of,
    var,
    view,
)
from verus_agent.agent.loops.execution import Path, Write
from verus_agent.agent.loops.shape import Counter
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.verus_adapter.syntax.tree import NONE, Node, bound_names
from verus_agent.verus_adapter.ty import OPAQUE


def sequences(site: Site) -> Iterator[Guess]:
    writes = [(path, write) for path in site.live_rounds for write in path.writes]
    for sequence in dict.fromkeys(write.sequence for _, write in writes):
        own = [(path, write) for path, write in writes if write.sequence == sequence]
        stores = [(path, write) for path, write in own if write.index]
        if len(stores) == len(own) and not site.initial(length(sequence)):
            yield op(length(sequence), "==", site.before(length(sequence))), 0.7
        yield from _untouched(site, sequence, [write.index for _, write in stores])
        for counter in site.indices:
            yield from _stored(site, counter, [pair for pair in stores if counter.term in pair[1].index])
            if len(stores) < len(own):
                yield from _pushed(site, counter, sequence)


def _every(site: Site, low: Node, high: Node, *mentioned: Node) -> tuple[Node, list[Node]]:
    k = var(fresh({*site.env.variables, *(part.text for node in mentioned for part in node.walk())}))
    return k, [between(low, k, high)]


def _untouched(site: Site, sequence: Node, indices: list[Node]) -> Iterator[Guess]:
    """Outside the writes so far, the elements are as on entry, and so is all that was known of them."""
    lows, highs, behind = list[Node](), list[Node](), []
    for index in dict.fromkeys(indices):
        for counter in site.indices:
            if (slope := Linear.of(index).terms.get(counter.term, 0) * counter.direction) and counter.start:
                first = simplify(substitute(index, {counter.term: counter.start}))
                (lows if slope > 0 else highs).append(index if slope > 0 else plus(index, 1))
                behind.append((number(0), first) if slope > 0 else (plus(first, 1), length(sequence)))
    stretches = (
        [(low, high) for low in lows or [number(0)] for high in highs or [length(sequence)]] if lows or highs else []
    )
    if not indices:
        stretches = [(number(0), site.entry_value(length(sequence)))]
    for rank, (low, high) in enumerate([*stretches[:2], *behind[:2]]):
        if value_of(minus(high, low)) == 0:
            continue
        k, ranges = _every(site, low, high, sequence)
        same = op(at(sequence, k), "==", site.before(at(sequence, k)))
        yield quantify("forall", binders(k.text), ranges, same), 0.75 if rank < len(stretches) else 0.55
        for fact in site.facts if indices else ():
            if fact.is_("quantifier", "forall") and len(fact[0].kids) == 1:
                conditions, body = split_range(fact)
                own = var(bound_names(fact[0])[0])
                if at(sequence, own) in body and len(conditions) == 1 and conditions[0].is_("chain", "<= <"):
                    ends = [
                        low if value_of(low) != 0 else conditions[0][0],
                        high if high != length(sequence) else conditions[0][2],
                    ]
                    claim = quantify(
                        "forall", binders(k.text), [between(ends[0], k, ends[1])], substitute(body, {own: k})
                    )
                    yield claim, site.facts.priors[fact] * (0.95 if rank < len(stretches) else 0.6)
    for index in dict.fromkeys(indices):
        if site.is_fixed(index):
            k, ranges = _every(site, number(0), length(sequence), sequence)
            same = op(at(sequence, k), "==", site.before(at(sequence, k)))
            yield quantify("forall", binders(k.text), [*ranges, op(k, "!=", index)], same), 0.35


def _stored(site: Site, counter: Counter, stores: list[tuple[Path, Write]]) -> Iterator[Guess]:
    for index in dict.fromkeys(write.index for _, write in stores):
        here = [(path, write) for path, write in stores if write.index == index]
        element = at(here[0][1].sequence, index)
        cases = [(path.conditions, write.value) for path, write in here]
        cases += [(path.conditions, element) for path in site.live_rounds if all(path is not p for p, _ in here)]
        yield from _elements(site, counter, element, cases)


def _elements(
    site: Site, counter: Counter, element: Node, cases: list[tuple[tuple[Node, ...], Node]]
) -> Iterator[Guess]:
    """What the element of each past round holds, given the value that each way through the body gives it."""

    def for_past(claim: Node) -> Node:
        return counter.over("forall", claim, counter.past(), element[1])

    def on_entry(term: Node) -> Node:
        hidden = term.replace({counter.term: var("{counter}")})
        return site.before(hidden).replace({var("{counter}"): counter.term})

    values = list(dict.fromkeys(value for _, value in cases))
    for conditions, value in cases if len(values) > 1 else [((), values[0])]:
        scalars = [term for term in site.shape.quantities if term != counter.term and term.kind != "method"]
        if not any(term in part for term in scalars for part in (value, *conditions)):
            claim = implies(on_entry(both(conditions)), op(element, "==", on_entry(value)))
            yield for_past(claim), 0.72 if len(values) == 1 else 0.55
            if site.env.type_of(view(element)) != OPAQUE and site.env.type_of(element).path:  # it may be a copy
                yield for_past(implies(on_entry(both(conditions)), op(view(element), "==", view(on_entry(value))))), 0.7
        if any(part.kind == "index" and part[0] == element[0] and part != element for part in value.walk()):
            yield for_past(implies(both(conditions), op(element, "==", value))), 0.5  # a recurrence
    known = [found for value in values for found in site.evaluations(without_casts(value))]
    for rank, value in enumerate(dict.fromkeys(known)):
        if site.is_fixed(value) and (len(values) == 1 or len(known) > len(set(known))):
            yield for_past(op(element, "==", value)), 0.82 - 0.1 * min(rank, 4)
    limits = [limit for value in known for limit in _range_of(site, value)]
    if len(set(limits)) > 1 or (limits and len(values) > 1):
        constants = [number for limit in limits if (number := value_of(limit)) is not None]
        for limit in dict.fromkeys(limits):
            if value_of(limit) is None or value_of(limit) == max(constants):
                yield for_past(op(element, "<=", limit)), 0.72
            if value_of(limit) is None or value_of(limit) == min(constants):
                yield for_past(op(limit, "<=", element)), 0.7


def _range_of(site: Site, value: Node) -> list[Node]:
    if value.is_("binary", "%") and site.is_fixed(value[1]):
        return [number(0), plus(value[1], -1)]
    return [value] if site.is_fixed(value) else []


def _pushed(site: Site, counter: Counter, sequence: Node) -> Iterator[Guess]:
    pushes = [[w.value for w in path.writes if w.sequence == sequence and not w.index] for path in site.live_rounds]
    if len({len(values) for values in pushes}) > 1 or counter.step not in (1, -1) or not counter.start:
        for path, values in zip(site.live_rounds, pushes, strict=True):
            for value in values:
                yield from _selected(site, counter, sequence, path.conditions, value)
        return
    rounds = times(number(counter.direction), minus(counter.term, counter.start))
    size = site.entry_value(length(sequence))
    for offset in range(len(pushes[0])):
        position = plus(plus(size, times(number(len(pushes[0])), rounds)), offset)
        cases = [(path.conditions, values[offset]) for path, values in zip(site.live_rounds, pushes, strict=True)]
        anchor = position if len(pushes[0]) == 1 else counter.term
        for claim, prior in _elements(site, counter, at(sequence, position), cases):
            yield claim, prior * (1 if anchor == position else 0.9)
    value = pushes[0][0]
    if all(values == [value] for values in pushes) and value.kind == "index" and counter.step == 1:
        if site.env.type_of(value) != site.env.type_of(sequence).element:
            return
        first = simplify(substitute(value[1], {counter.term: counter.start}))
        copied = method(view(value[0]), "subrange", first, value[1])
        earlier = (
            [EMPTY] if value_of(size) == 0 else site.facts.values(view(sequence))[:2] or [site.before(view(sequence))]
        )
        for held in earlier:
            yield op(view(sequence), "=~=", copied if held == EMPTY else op(held, "+", copied)), 0.8


def _selected(
    site: Site, counter: Counter, sequence: Node, conditions: tuple[Node, ...], value: Node
) -> Iterator[Guess]:
    """For a push that only some rounds make: why each element is there, and that none was missed."""
    k, ranges = _every(site, number(0), length(sequence), sequence, *conditions)
    element = at(sequence, k)
    claims = [
        part.replace({value: element}) for condition in conditions for part in conjuncts(condition) if value in part
    ]
    if value.kind == "index":
        claims.append(method(view(value[0]), "contains", element))
        if counter.direction > 0 and value[1] == counter.term:
            claims.append(method(method(view(value[0]), "take", counter.term), "contains", element))
    if value == counter.term:
        claims.append(op(element, "<", counter.term))
    for claim in claims:
        yield quantify("forall", binders(k.text), ranges, claim), 0.55
    if counter.term in value:
        present = method(view(sequence), "contains", value)
        fixed = [condition for condition in conditions if site.is_fixed(condition, counter.term)]
        for tests in (fixed, []):  # a test may only keep out what is there already
            yield counter.over("forall", implies(both(tests), present), counter.past(), NONE), 0.55
