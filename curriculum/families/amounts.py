"""Arithmetic expressions with a given number of operators."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

_BOUNDS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "*": operator.mul, "/": operator.floordiv, "%": lambda _, modulus: modulus - 1,
}  # fmt: skip


def grouped(text: str) -> str:
    """In parentheses, unless it is a name, a call or the like."""
    depth = 0
    for letter in text:
        depth += (letter in "([") - (letter in ")]")
        if letter == " " and not depth:
            return f"({text})"
    return text


@dataclass(frozen=True)
class Formula:
    """Operators that are applied in turn to one argument. None makes a number negative."""

    steps: Sequence[tuple[str, int | str]]

    @classmethod
    def drawn(cls, draw: Random, size: int, variables: Sequence[str] = ()) -> Formula:
        steps: list[tuple[str, int | str]] = []
        while len(steps) < size:
            sign = draw.choice("++**/%")
            if sign == "+" and variables and draw.random() < 0.7:
                steps.append((sign, draw.choice(variables)))
            elif not steps or steps[-1][0] != sign:
                steps.append((sign, draw.randint(2, 5) if sign in "*/" else draw.randint(7, 99)))
        return cls(steps)

    def of(self, argument: str) -> str:
        for sign, operand in self.steps:
            argument = f"{argument if sign == '+' else grouped(argument)} {sign} {operand}"
        return argument

    def bound(self, limit: int) -> int:
        """For arguments up to the limit, if it has no variables."""
        for sign, operand in self.steps:
            limit = _BOUNDS[sign](limit, int(operand))
        return limit


def amount(draw: Random, size: int, variables: Sequence[str]) -> str:
    return Formula.drawn(draw, size, variables).of(draw.choice(variables))


def lesser(complexity: int) -> int:
    """The size of a step's operand. The seed of a composition has the whole complexity."""
    return complexity // 3
