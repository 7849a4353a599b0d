"""Proof statements that let Verus carry an invariant across one round, into the loop and out of it."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto

from verus_agent.agent.logic.definitions import arguments
from verus_agent.agent.logic.linear import minus, plus, times
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import at, free_terms, length, method, number, op, substitute, value_of
from verus_agent.agent.loops.shape import Counter
from verus_agent.agent.loops.site import Site
from verus_agent.agent.tactics.statements import assertion, broadcast, reveal
from verus_agent.verus_adapter.syntax.tree import Node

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
        for step in _recursion_steps(site, term, part, larger) or [
            method(larger, "drop_last" if at_end else "drop_first")
        ]:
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
