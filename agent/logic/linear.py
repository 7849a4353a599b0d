"""Sums of terms with integer coefficients."""

from dataclasses import dataclass, field

from verus_agent.agent.logic.terms import number, op, value_of
from verus_agent.verus_adapter.syntax.tree import Node


@dataclass(frozen=True)
class Linear:
    terms: dict[Node, int] = field(default_factory=dict)
    constant: int = 0

    @classmethod
    def of(cls, node: Node) -> Linear:
        if (value := value_of(node)) is not None:
            return cls({}, value)
        if node.is_("unary", "-"):
            return cls.of(node[0]) * -1
        if node.is_("binary", "+", "-", "*"):
            left, right = cls.of(node[0]), cls.of(node[1])
            if node.text != "*":
                return left + right if node.text == "+" else left - right
            if not left.terms or not right.terms:
                return left * right.constant if left.terms else right * left.constant
        return cls({node: 1})

    def __add__(self, other: Linear) -> Linear:
        total = {term: self.terms.get(term, 0) + other.terms.get(term, 0) for term in self.terms | other.terms}
        return Linear({term: n for term, n in total.items() if n}, self.constant + other.constant)

    def __sub__(self, other: Linear) -> Linear:
        return self + other * -1

    def __mul__(self, factor: int) -> Linear:
        return Linear({term: n * factor for term, n in self.terms.items() if factor}, self.constant * factor)

    def node(self) -> Node:
        """What is added comes first, so that the result reads `n - i` rather than `-i + n`."""
        parts = [(n, term if abs(n) == 1 else op(number(abs(n)), "*", term)) for term, n in self.terms.items()]
        parts += [(self.constant, number(abs(self.constant)))] * bool(self.constant)
        if not parts:
            return number(0)
        order = sorted(parts, key=lambda part: part[0] < 0 or not self._leads(part[1]))
        sign, total = order[0] if order[0][0] > 0 else max(parts, key=lambda part: part[0] > 0)
        order.remove((sign, total))
        total = total if sign > 0 else Node("unary", "-", (total,))
        for n, term in sorted(order, key=lambda part: (value_of(part[1]) is not None, part[0] < 0)):
            total = op(total, "+" if n > 0 else "-", term)
        return total

    @staticmethod
    def _leads(term: Node) -> bool:
        return value_of(term) is None

    def solve(self, term: Node) -> Node | None:
        """The value of `term` that makes the sum zero."""
        coefficient = self.terms.get(term, 0)
        rest = self - Linear({term: coefficient})
        if abs(coefficient) != 1 or any(term in other for other in rest.terms):
            return None
        return (rest * -coefficient).node()


def plus(node: Node, amount: Node | int) -> Node:
    return (Linear.of(node) + (Linear({}, amount) if isinstance(amount, int) else Linear.of(amount))).node()


def minus(node: Node, amount: Node) -> Node:
    return (Linear.of(node) - Linear.of(amount)).node()


def times(left: Node, right: Node) -> Node:
    is_constant = value_of(left) is not None or value_of(right) is not None
    product = op(left, "*", right)
    return Linear.of(product).node() if is_constant else product


def difference(left: Node, right: Node) -> int | None:
    """`left - right`, if that is a constant."""
    gap = Linear.of(left) - Linear.of(right)
    return None if gap.terms else gap.constant
