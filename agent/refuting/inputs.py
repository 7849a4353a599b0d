"""Small inputs that meet a function's preconditions."""

import contextlib
import random
import re
from collections.abc import Callable, Iterator, Sequence

from verus_agent.agent.refuting.evaluation import Evaluator, entry
from verus_agent.agent.refuting.values import Unknown, Value, limits, literal
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.tree import Node, clauses

_INPUTS, _FUEL, _FUEL_FOR_ONE, LARGEST = 200, 60_000, 6_000, 6
_CONTAINER = re.compile(r"(Vec|Seq)<(.+)>|\[([^;]+)\]")
type Drawing = Callable[[random.Random, int, int], Value]  # a value up to some size, with no number below a floor


def inputs(evaluator: Evaluator, function: Function) -> Iterator[list[Value]]:
    """The smallest first, each with fresh fuel. The numbers in the contract, and their neighbours, are tried too."""
    specs, draw, fuel, tried = function.signature.specs, random.Random(0), _FUEL, set[str]()
    drawings = [_drawing(binder[1].text, sorted({*_notable(specs)})) for binder in function.signature.parameters]
    for turn in range(_INPUTS):
        size = min(turn // 8, LARGEST)
        floor = min(size, 1) if turn % 3 == 2 else -size  # many a contract asks for positive numbers
        arguments = [drawing(draw, size, floor) for drawing in drawings]
        if fuel > 0 and repr(arguments) not in tried:
            tried.add(repr(arguments))
            evaluator.fuel = _FUEL_FOR_ONE
            if _meets(evaluator, function, arguments):
                yield arguments
            fuel -= _FUEL_FOR_ONE - evaluator.fuel


def _meets(evaluator: Evaluator, function: Function, arguments: Sequence[Value]) -> bool:
    with contextlib.suppress(Unknown):
        required = clauses(function.signature.specs, "requires")
        return all(evaluator.value(claim, entry(function, arguments)) for claim in required)
    return False


def _drawing(ty: str, notable: Sequence[int]) -> Drawing:
    ty = ty.removeprefix("&mut ").removeprefix("&")
    if container := _CONTAINER.fullmatch(ty):
        element, made = _drawing(container[2] or container[3], notable), tuple if container[1] == "Seq" else list
        return lambda draw, size, floor: made(element(draw, size, floor) for _ in range(draw.randint(0, size)))
    if ty == "bool":
        return lambda draw, *_: draw.random() < 0.5
    low, high = limits(ty)
    near = [value for value in notable if low <= value <= high] or [0]

    def number(draw: random.Random, size: int, floor: int) -> int:
        is_notable = floor < 1 and draw.random() < size / 20
        return draw.choice(near) if is_notable else draw.randint(int(max(floor, low)), size)

    return number


def _notable(specs: Node) -> Iterator[int]:
    for node in specs.walk():
        with contextlib.suppress(Unknown):
            yield from (literal(node.text) + step for step in (-1, 0, 1) if node.kind == "literal")
