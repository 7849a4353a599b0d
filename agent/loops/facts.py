"""What seems to be known at a point of a function. Each fact is a guess, for the checker to confirm."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from verus_agent.agent.logic.linear import Linear, difference, minus, plus
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import (
    EMPTY,
    EQUALS,
    FALSE,
    TRUE,
    ascending,
    at,
    between,
    binders,
    conjuncts,
    fresh,
    length,
    negate,
    number,
    op,
    quantify,
    root,
    split_range,
    substitute,
    value_of,
    var,
    without_triggers,
)
from verus_agent.agent.loops.execution import Path
from verus_agent.verus_adapter.syntax.tree import Node, bound_names, names
from verus_agent.verus_adapter.ty import OPAQUE

CERTAIN = 0.9


@dataclass(frozen=True)
class Facts:
    priors: Mapping[Node, float] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Node]:
        """Likeliest first."""
        return iter(sorted(self.priors, key=lambda claim: -self.priors[claim]))

    def adding(self, claims: Iterable[tuple[Node, float]]) -> Facts:
        priors = dict(self.priors)
        for claim, prior in claims:
            for part in conjuncts(claim):
                if part != FALSE and "?" not in names(part):
                    priors[part] = max(prior, priors.get(part, 0))
        return Facts(priors)

    def knowing(self, claims: Iterable[Node]) -> Facts:
        return self.adding((claim, CERTAIN) for claim in claims)

    def joined(self, other: Facts) -> Facts:
        return self.adding(other.priors.items())

    def forgetting(self, variables: Iterable[str]) -> Facts:
        gone = set(variables)
        return Facts({claim: prior for claim, prior in self.priors.items() if not gone & names(claim)})

    def after(self, path: Path) -> Facts:
        """The facts once `path` has run, in terms of the state that it leaves."""
        facts, stale = self.knowing(path.conditions), {root(place).text for place in path.values}
        stale -= {name for name in path.declared if not any(name in names(claim) for claim in self.priors)}
        new: list[Node] = []
        for place, value in path.values.items():
            value = self._settled(value, stale) if place not in value or path.declared else value
            if place in value and (shift := _shift(place, value)):
                facts = facts._shifted(*shift)
                new += (c for c in describe(place, value, path) if not _overwritten(c, place, stale))
                facts = Facts({c: p for c, p in facts.priors.items() if not any(c.kids[:1] == n.kids[:1] for n in new)})
            else:
                facts = Facts({claim: prior for claim, prior in facts.priors.items() if place not in claim})
                new += describe(place, value, path) if not names(value) & stale else ()
        return facts.knowing(new)

    def _settled(self, value: Node, stale: set[str]) -> Node:
        """The value without the variables that are changing, where their old values are known."""
        known = {var(name): next(iter(self.values(var(name))), var(name)) for name in names(value) & stale}
        return simplify(substitute(value, known))

    def _shifted(self, term: Node, amount: Node) -> Facts:
        moved = {term: minus(term, amount)}
        return Facts().adding((_isolate(simplify(c.replace(moved)), term), p) for c, p in self.priors.items())

    def values(self, term: Node) -> list[Node]:
        """What the term may equal, also by a fact about all elements of a sequence."""
        found = [other for operator, other in self._comparisons(term) if operator in EQUALS]
        return list(dict.fromkeys(other for other in found if term not in other))

    def bounds(self, term: Node) -> tuple[list[Node], list[Node]]:
        """Terms at or below it, and at or above it."""
        found = list(self._comparisons(term))
        lower = [plus(other, int(operator == ">")) for operator, other in found if operator in (">", ">=")]
        return lower, [plus(other, -(operator == "<")) for operator, other in found if operator in ("<", "<=")]

    def _comparisons(self, term: Node) -> Iterator[tuple[str, Node]]:
        mentioned = names(root(term))
        for claim in self:
            if not mentioned <= names(claim):
                continue
            if claim.is_("quantifier", "forall") and term.kind == "index" and len(claim[0].kids) == 1:
                instance = {var(bound_names(claim[0])[0]): term[1]}
                claim = substitute(without_triggers(split_range(claim)[1]), instance)
            for part in map(ascending, conjuncts(claim, chains=True)):
                if part.is_("binary", *EQUALS, "<", "<=") and part[0] == term:
                    yield part.text, part[1]
                elif part.is_("binary", *EQUALS, "<", "<=") and part[1] == term:
                    yield part.text.replace("<", ">"), part[0]

    def aliases(self, term: Node) -> list[Node]:
        """The term, and all that a chain of equalities makes equal to it."""
        found = [term]
        for known in found:
            found += [other for other in self.values(known) if other not in found and len(found) < 8]
        return found


def _shift(place: Node, value: Node) -> tuple[Node, Node] | None:
    """How far an update moves an integer, or a sequence's length."""
    if value.is_("method", "push", "update", "drop_last"):
        gap = difference(simplify(length(value)), length(place))
        return None if gap is None else (length(place), number(gap))
    amount = minus(value, place)
    return None if place in amount else (place, amount)


def _isolate(claim: Node, term: Node) -> Node:
    if claim.is_("binary", "==") and (value := (Linear.of(claim[0]) - Linear.of(claim[1])).solve(term)):
        return op(term, "==", value)
    return claim


def _overwritten(claim: Node, place: Node, stale: set[str]) -> bool:
    return bool(names(claim[-1]) & stale) or claim[0] == place or claim[0] == length(place)


def describe(place: Node, value: Node, path: Path) -> list[Node]:
    """Claims that a place holds a value."""
    if value in (TRUE, FALSE):
        return [place if value == TRUE else negate(place)]
    if value.kind == "repeat":
        k = var(fresh(names(place) | names(value)))
        filled = quantify(
            "forall", binders(k.text), [between(number(0), k, value[1])], op(at(place, k), "==", value[0])
        )
        return [op(length(place), "==", value[1]), filled]
    if value == EMPTY or value.is_("method", "push", "update"):
        claims, size = [], simplify(length(value))
        while value.is_("method", "push", "update"):
            index = value[1] if value.text == "update" else simplify(length(value[0]))
            if value.text == "update" or value_of(index) is not None:
                claims.append(op(at(place, index), "==", value[-1]))
            value = value[0]
        return [op(length(place), "==", size), *claims]
    if path.env.type_of(place).name in ("Vec", "String", "VecDeque") and path.env.type_of(value).element != OPAQUE:
        return [op(Node("view", "", (place,)), "==", Node("view", "", (value,)))]
    return [op(place, "==", value)]
