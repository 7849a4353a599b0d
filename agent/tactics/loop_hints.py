"""Proof statements that let Verus carry an invariant across one round, into the loop and out of it."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto

from verus_agent.agent.logic.definitions import arguments
from verus_agent.agent.logic.intervals import is_nonlinear, product_range
from verus_agent.agent.logic.linear import minus, plus, times
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import (
    at,
    between,
    both,
    choice,
    free_terms,
    length,
    method,
    number,
    op,
    substitute,
    value_of,
)
from verus_agent.agent.loops.shape import Counter
from verus_agent.agent.loops.site import Site
from verus_agent.agent.premises.lemma import head
from verus_agent.agent.tactics.statements import assertion, broadcast, reveal, under
from verus_agent.verus_adapter.syntax.tree import Node

_MOST_PRODUCTS = 4
_SLICES = ("take", "skip", "subrange")


class Place(Enum):
    BEFORE = auto()
    START = auto()  # of the body
    AFTER = auto()


type Hint = tuple[Place, Node, float]


def hints(site: Site, invariants: Sequence[Node]) -> Iterator[Hint]:
    terms = list(dict.fromkeys(term for claim in invariants for term in claim.walk() if term.kids))
    for counter in site.indices:
        if counter.step in (1, -1):
            for claim in invariants:
                for term in free_terms(claim):
                    yield from _slices(site, counter, term)
        yield from _products(site, counter, terms)
    yield from _ranges_of_products(site)
    yield from _wrapping(site)
    yield from _fuel(site, terms)
    for variable, item in site.shape.entry.values.items() if site.shape.links else ():
        if item.is_("unary", "&"):  # brings in the element as a term, for quantifiers to match
            yield Place.START, assertion(op(Node("unary", "*", (variable,)), "==", item[0])), 0.72
    for term in terms:
        if term.is_("method", "filter"):
            yield from ((place, reveal("Seq::filter"), 0.75) for place in (Place.BEFORE, Place.START))
    pushes = any(not write.index for path in site.shape.rounds for write in path.writes)
    if pushes and any(term.is_("method", "contains") for term in terms):
        yield Place.START, broadcast(f"{site.definitions.vstd}::seq_lib::lemma_seq_contains_after_push"), 0.6
    if any(term.is_("method", "to_multiset") for term in terms):
        yield Place.START, broadcast(f"{site.definitions.vstd}::seq_lib::group_to_multiset_ensures"), 0.6


def _ranges_of_products(site: Site) -> Iterator[Hint]:
    """Those that a round computes, each under the tests that lead to it."""
    seen = set[Node]()
    for path in site.shape.paths:
        computed = [*path.conditions, *path.values.values(), *(write.value for write in path.writes), path.result]
        products = [part for term in computed for part in term.walk() if part.is_("binary", "*") and is_nonlinear(part)]
        for product in sorted(dict.fromkeys(products), key=lambda term: term.size):
            if product not in seen and len(seen) < _MOST_PRODUCTS:
                seen.add(product)
                tests = path.conditions[: next((n for n, test in enumerate(path.conditions) if product in test), None)]
                for given, prior in (((), 0.72), (tests, 0.7))[: 1 + bool(tests)]:
                    if bounded := product_range(product, site.forecast.inside.knowing(given)):
                        claim = assertion(bounded[0], "nonlinear_arith", bounded[1])
                        yield Place.START, under(both(given), claim), prior


def _wrapping(site: Site) -> Iterator[Hint]:
    """An index that goes round a ring has passed its end at most once."""
    indices = (part for path in site.shape.paths for access in path.accesses for part in access[1].walk())
    for index in [*dict.fromkeys(part for part in indices if part.is_("binary", "%") and is_nonlinear(part))][
        :_MOST_PRODUCTS
    ]:
        place, size = index.kids
        wrapped = op(index, "==", choice(op(place, "<", size), place, minus(place, size)))
        yield (
            Place.START,
            assertion(wrapped, "nonlinear_arith", [between(number(0), place, times(number(2), size))]),
            0.6,
        )


def _fuel(site: Site, terms: Sequence[Node]) -> Iterator[Hint]:
    """Z3 unfolds a recursive function once, and a loop that starts past the base case needs one more."""
    if all(counter.start == number(0) for counter in site.indices):
        return
    calls = (term for term in terms if term.kind == "call" and site.definitions.is_recursive(term, site.env))
    for call in {head(term): term for term in calls}.values():
        body, callee = site.definitions.unfold(call, site.env), site.definitions.callee(call, site.env)
        if callee and body and any(part.kind == "call" and head(part) == head(call) for part in body.walk()):
            owner = callee.function.scope.owner
            yield Place.BEFORE, reveal(call[0].text.replace("Self::", f"{owner}::"), 3), 0.7


def _slices(site: Site, counter: Counter, term: Node) -> Iterator[Hint]:
    """Z3 does not see that two sequences are equal, so a function of one says nothing of the other."""
    if term.kind not in ("call", "method") or term.is_("method", "len", *_SLICES):
        return
    for part in arguments(term):
        if not (part.is_("method", *_SLICES) and counter.term in part):
            continue

        def when(value: Node, part: Node = part) -> Node:
            return simplify(substitute(part, {counter.term: value}))

        following = when(plus(counter.term, counter.direction))
        at_end = part.text != "skip" and counter.term in part[-1]
        larger, smaller = (following, part) if at_end == (counter.direction > 0) else (part, following)
        if (steps := _recursion_steps(site, term, part, larger)) == [larger]:  # it recurs on something else
            continue
        for step in steps or [method(larger, "drop_last" if at_end else "drop_first")]:
            yield Place.START, assertion(op(step, "=~=", smaller)), 0.8
        if at_end and not site.definitions.callee(term, site.env):
            yield (
                Place.START,
                assertion(op(larger, "=~=", method(smaller, "push", at(part[0], smaller[-1])))),
                0.6,
            )
        whole = {"take": [length(part[0])], "skip": [number(0)], "subrange": [number(0), length(part[0])]}[part.text]
        place = Place.AFTER if larger is following else Place.BEFORE
        yield place, assertion(op(method(part[0], part.text, *whole), "=~=", part[0])), 0.8


def _recursion_steps(site: Site, call: Node, argument: Node, larger: Node) -> list[Node]:
    """What a recursive spec function passes on when it is given the larger slice."""
    position = arguments(call).index(argument)
    body = site.definitions.unfold(call.replace({argument: larger}), site.env)
    calls = (part for part in body.walk() if part.kind == call.kind) if body else ()
    own = (part for part in calls if (part.text or part[0].text) == (call.text or call[0].text))
    return list(dict.fromkeys(arguments(part)[position] for part in own if len(part.kids) == len(call.kids)))


def _products(site: Site, counter: Counter, terms: Sequence[Node]) -> Iterator[Hint]:
    """Verus keeps nonlinear arithmetic off unless asked."""
    for term in terms:
        if not (term.is_("binary", "*") and counter.term in term and counter.step):
            continue
        if any(value_of(kid) is not None or kid.text.endswith(("MAX", "MIN")) for kid in term.kids):
            continue
        if any(part.kind == "index" for part in term.walk()):
            continue
        following = simplify(substitute(term, {counter.term: plus(counter.term, counter.step)}))
        rounds, amount = sorted(term.kids, key=lambda kid: counter.term not in kid)
        advance = minus(substitute(rounds, {counter.term: plus(counter.term, counter.step)}), rounds)
        growth = times(advance, amount)
        if counter.term in amount:
            other = minus(substitute(amount, {counter.term: plus(counter.term, counter.step)}), amount)
            growth = plus(plus(growth, times(other, rounds)), times(advance, other))
        yield Place.START, assertion(op(following, "==", plus(term, growth)), "nonlinear_arith"), 0.55
        if counter.stop and counter.term not in amount:
            last = simplify(substitute(term, {counter.term: counter.stop}))
            signs = [] if site.env.type_of(amount).is_unsigned else [op(amount, ">=", number(0))]
            yield (
                Place.START,
                assertion(op(following, "<=", last), "nonlinear_arith", [*site.shape.guard, *signs]),
                0.5,
            )
