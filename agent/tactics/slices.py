"""The algebra of slices and concatenations, whose laws Z3 proves only when they are put to it."""

import itertools
from collections.abc import Iterator

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.linear import minus, plus
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import EQUALS, FALSE, TRUE, both, implies, length, method, number, op
from verus_agent.agent.tactics.statements import assertion
from verus_agent.verus_adapter.syntax.tree import Node

_MOST_LAWS = 8
type Law = tuple[list[Node], Node]  # under these conditions, the term equals this one


def slices(goal: Goal) -> Iterator[Move]:
    laws = (
        (simplify(both(conditions)), op(term, "=~=", other))
        for term in _whole_values(goal)
        for conditions, other in (_of_concatenation if term.kind == "binary" else _of_slice)(term)
    )
    for condition, law in itertools.islice((law for law in laws if law[0] != FALSE), _MOST_LAWS * goal.setting.breadth):
        yield Move(assertion(implies(condition, law)), 0.62 if condition == TRUE else 0.56, plainer=assertion(law))


def _whole_values(goal: Goal) -> Iterator[Node]:
    """The sequences that matter as a whole: compared, or passed to a function."""
    users = (
        t for t in goal.terms if t.is_("binary", *EQUALS, "!=") or (t.kind in ("call", "method") and t.text != "len")
    )
    for term in dict.fromkeys(kid for user in users if not _bounds(user) for kid in user.kids):
        if (_bounds(term) or term.is_("binary", "+")) and goal.env.type_of(term).name == "Seq":
            yield from [term] * (goal.is_new(term) or bool(goal.gained))


def _bounds(term: Node) -> tuple[Node, Node] | None:
    match term.kind, term.text, len(term.kids):
        case "method", "subrange", 3:
            return term[1], term[2]
        case "method", "take", 2:
            return number(0), term[1]
        case "method", "skip", 2:
            return term[1], length(term[0])
    return None


def _ascending(*terms: Node) -> list[Node]:
    return [op(low, "<=", high) for low, high in itertools.pairwise(terms)]


def _of_slice(term: Node) -> Iterator[Law]:
    whole, zero = term[0], number(0)
    low, high = _bounds(term) or (zero, length(whole))
    yield [op(low, "==", zero), op(high, "==", length(whole))], whole
    if inner := _bounds(whole):
        fitting = [*_ascending(zero, *inner, length(whole[0])), *_ascending(zero, low, high, length(whole))]
        yield fitting, method(whole[0], "subrange", plus(inner[0], low), plus(inner[0], high))
    elif whole.is_("binary", "+"):
        (left, right), seam = whole.kids, length(whole[0])
        yield [op(low, "==", zero), op(high, "==", seam)], left
        yield [op(low, "==", seam), op(high, "==", length(whole))], right
        yield _ascending(zero, low, high, seam), method(left, "subrange", low, high)
        yield _ascending(seam, low, high, length(whole)), method(right, "subrange", minus(low, seam), minus(high, seam))


def _of_concatenation(term: Node) -> Iterator[Law]:
    (left, right), zero = term.kids, number(0)
    if right.is_("binary", "+"):
        yield [], op(op(left, "+", right[0]), "+", right[1])
    if left.is_("binary", "+"):
        yield [], op(left[0], "+", op(left[1], "+", right))
    if (first := _bounds(left)) and (second := _bounds(right)) and left[0] == right[0]:
        meeting = [op(first[1], "==", second[0]), *_ascending(zero, *first, second[1], length(left[0]))]
        yield meeting, method(left[0], "subrange", first[0], second[1])
    yield [op(length(right), "==", zero)], left
    yield [op(length(left), "==", zero)], right
