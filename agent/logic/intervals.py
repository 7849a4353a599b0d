"""The numbers between which a term lies, going by some facts. It ignores a quantifier's range, so it only guesses."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.simplify import unblock
from verus_agent.agent.logic.terms import (
    ascending,
    at,
    conjuncts,
    number,
    op,
    split_range,
    value_of,
    var,
    without_triggers,
)
from verus_agent.agent.premises.matching import ANY, match
from verus_agent.verus_adapter.syntax.tree import Node, bound_names

_HOPS = 3  # from a term to what bounds it, and on to what bounds that


@dataclass(frozen=True)
class Interval:
    low: float = -math.inf
    high: float = math.inf

    def __or__(self, other: Interval) -> Interval:
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def __and__(self, other: Interval) -> Interval:
        """Facts that contradict each other are not all true, so then the other is ignored."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Interval(low, high) if low <= high else self

    def __add__(self, other: Interval) -> Interval:
        return Interval(self.low + other.low, self.high + other.high)

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low)

    def __mul__(self, other: Interval) -> Interval:
        ends = [a * b if a and b else 0 for a, b in itertools.product(self, other)]
        return Interval(min(ends), max(ends))

    def __iter__(self) -> Iterator[float]:
        return iter((self.low, self.high))

    @property
    def is_finite(self) -> bool:
        return -math.inf < self.low and self.high < math.inf

    def around(self, term: Node) -> Node:
        """It must be finite."""
        return Node("chain", "<= <=", (number(int(self.low)), term, number(int(self.high))))


@dataclass(frozen=True)
class _Bound:
    term: Node
    relation: str  # of the term to any one of the others
    others: tuple[Node, ...]
    variables: tuple[str, ...]  # of the quantifiers around it


def _bounds(fact: Node, variables: tuple[str, ...] = ()) -> Iterator[_Bound]:
    for part in map(ascending, conjuncts(without_triggers(fact), chains=True)):
        if part.is_("quantifier", "forall"):
            yield from _bounds(split_range(part)[1], (*variables, *bound_names(part[0])))
        elif part.is_("binary", "<", "<=", "=="):
            yield _Bound(part[0], part.text, (part[1],), variables)
            yield _Bound(part[1], part.text.replace("<", ">"), (part[0],), variables)
        elif part.is_("binary", "||") and all(
            c.is_("binary", "==") and c[0] == _cases(part)[0][0] for c in _cases(part)
        ):
            yield _Bound(_cases(part)[0][0], "==", tuple(case[1] for case in _cases(part)), variables)


def _cases(claim: Node) -> list[Node]:
    return [case for kid in claim.kids for case in _cases(kid)] if claim.is_("binary", "||") else [claim]


def any_element(sequence: Node) -> Node:
    """What is assumed of it holds for each."""
    return at(sequence, var(ANY))


def _key(term: Node) -> tuple[str, str]:
    while term.kind == "cast":
        term = term[0]
    return term.kind, term.text


def _unviewed(term: Node) -> Node:
    return _unviewed(term[0]) if term.kind == "view" else term.map(_unviewed)


@dataclass(frozen=True)
class Intervals:
    env: Env
    _known: Mapping[tuple[str, str], list[_Bound]] = field(default_factory=dict)
    _assumed: Mapping[Node, Interval] = field(default_factory=dict)
    _found: dict[tuple[Node, int], Interval] = field(default_factory=dict, init=False)

    def knowing(self, facts: Iterable[Node]) -> Intervals:
        new = defaultdict[tuple[str, str], list[_Bound]](list)
        for bound in (bound for fact in facts for bound in _bounds(_unviewed(fact))):
            if value_of(bound.term) is None and bound.term.text not in bound.variables:
                new[_key(bound.term)].append(bound)
        known = {key: [*self._known.get(key, ()), *bounds] for key, bounds in new.items()}
        return Intervals(self.env, {**self._known, **known}, self._assumed)

    def assuming(self, intervals: Mapping[Node, Interval]) -> Intervals:
        return Intervals(self.env, self._known, {**self._assumed, **intervals})

    def of(self, term: Node) -> Interval:
        """A type's limits count only where they are narrow, or zero."""
        return self._of(_unviewed(term), _HOPS)

    def _of(self, term: Node, hops: int) -> Interval:
        if (term, hops) not in self._found:
            element = self._assumed.get(any_element(term[0])) if term.kind == "index" else None
            found = self._assumed.get(term) or element or self._computed(unblock(term), hops)
            for bound in self._known.get(_key(term), ()) if hops and value_of(term) is None else ():
                if match(bound.term, term, bound.variables, {}) is not None:
                    found &= self._allowed(bound, hops - 1)
            self._found[term, hops] = found
        return self._found[term, hops]

    def _allowed(self, bound: _Bound, hops: int) -> Interval:
        others = [self._of(other, hops) for other in bound.others]
        low, high, gap = min(o.low for o in others), max(o.high for o in others), int("=" not in bound.relation)
        return Interval(
            -math.inf if "<" in bound.relation else low + gap, math.inf if ">" in bound.relation else high - gap
        )

    def _computed(self, term: Node, hops: int) -> Interval:
        if (value := value_of(term)) is not None:
            return Interval(value, value)
        if term.kind == "cast":
            return self._typed(term) & self._of(term[0], hops)
        if term.is_("unary", "-", "*", "&"):
            return -self._of(term[0], hops) if term.text == "-" else self._of(term[0], hops)
        if term.kind == "if" and term[2]:
            return self._of(unblock(term[1]), hops) | self._of(unblock(term[2]), hops)
        if term.is_("binary", "+", "-", "*", "/", "%", "&", ">>"):
            return self._arithmetic(term, self._of(term[0], hops), self._of(term[1], hops))
        return self._typed(term)

    def _arithmetic(self, term: Node, left: Interval, right: Interval) -> Interval:
        match term.text:
            case "+" | "-":
                return left + (right if term.text == "+" else -right)
            case "*":
                return left * right & Interval(0) if term[0] == term[1] else left * right
            case "%":
                most = max(map(abs, right)) - 1
                return Interval(0 if left.low >= 0 else -most, most)
            case "/" if right.low >= 1 and left.is_finite:
                return Interval(min(left.low // right.low, 0), max(left.high // right.low, 0))
            case "&" if right.low >= 0:
                return Interval(0, right.high)
        return Interval(0, left.high) if left.low >= 0 else left | -left

    def _typed(self, term: Node) -> Interval:
        ty = self.env.type_of(term)
        if ty.is_integer and ty.name[1:] in ("8", "16"):
            return Interval(*ty.limits)
        return Interval(0) if ty.is_unsigned or term.is_("method", "len") else Interval()


def is_nonlinear(term: Node) -> bool:
    if term.is_("binary", "*"):
        return all(value_of(kid) is None for kid in term.kids)
    return term.is_("binary", "/", "%") and value_of(term[1]) is None


def product_range(product: Node, intervals: Intervals) -> tuple[Node, list[Node]] | None:
    """Where a product lies, and the bounds on its factors from which that follows."""
    factors = {factor: intervals.of(factor) for factor in product.kids}
    if not all(interval.is_finite for interval in factors.values()):
        return None
    whole = Intervals(intervals.env).assuming({_unviewed(f): interval for f, interval in factors.items()}).of(product)
    return whole.around(op(product[0], "*", product[1])), [interval.around(f) for f, interval in factors.items()]
