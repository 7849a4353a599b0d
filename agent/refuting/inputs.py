"""Small inputs that meet a function's preconditions."""

import contextlib
import copy
import random
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from verus_agent.agent.refuting.evaluation import Evaluator, entry
from verus_agent.agent.refuting.fitting import Drawn, Fitter
from verus_agent.agent.refuting.values import Unknown, Value, limits, literal
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.tree import Node, clauses

_INPUTS, _FUEL, _FUEL_FOR_ONE, LARGEST = 200, 60_000, 6_000, 6
_SLACKS = (3, 2, 1, 0, 0, 0)  # for each pass of fitting
_CONTAINER = re.compile(r"(Vec|Seq)<(.+)>|\[([^;]+)\]")
type Drawing = Callable[[random.Random, int, int], Value]  # a value up to some size, with no number below a floor


def inputs(evaluator: Evaluator, function: Function, haste: int = 1) -> Iterator[list[Value]]:
    """The smallest first, each with fresh fuel. The numbers in the contract, and their neighbours, are tried too.

    They grow `haste` times as fast.
    """
    specs, draw, fuel, tried = function.signature.specs, random.Random(0), _FUEL, set[str]()
    drawings = [_drawing(binder[1].text, sorted({*_notable(specs)})) for binder in function.signature.parameters]
    for turn in range(_INPUTS):
        size = min(turn * haste // 8 + haste // 2, LARGEST)
        floor = min(size, 1) if turn % 3 == 2 else -size  # many a contract asks for positive numbers
        arguments = [drawing(draw, size, floor) for drawing in drawings]
        if fuel <= 0:
            return
        evaluator.fuel = _FUEL_FOR_ONE
        if (fitted := _fitted(evaluator, function, arguments, draw)) is not None and repr(fitted) not in tried:
            tried.add(repr(fitted))
            yield fitted
        fuel -= _FUEL_FOR_ONE - evaluator.fuel


def _fitted(
    evaluator: Evaluator, function: Function, arguments: list[Value], draw: random.Random
) -> list[Value] | None:
    for slack in _SLACKS:
        if _meets(evaluator, function, arguments):
            types = (_limits(binder[1].text) for binder in function.signature.parameters)
            return copy.deepcopy(arguments) if all(map(_is_within, arguments, types, strict=True)) else None
        scope = entry(function, arguments)
        for claim in clauses(function.signature.specs, "requires"):
            Fitter(evaluator, draw, slack).fit(claim, scope)
        arguments = [scope[name] for name in function.parameter_names]
    return None


def _limits(ty: str) -> tuple[float, float]:
    """Of the numbers in a value of the type."""
    innermost = re.findall(r"\w+", ty)[-1]
    return limits({"bool": "u8", "String": "char", "str": "char"}.get(innermost, innermost))


def _is_within(value: Value, ends: tuple[float, float]) -> bool:
    return (
        all(_is_within(item, ends) for item in value)
        if isinstance(value, list | tuple)
        else ends[0] <= value <= ends[1]
    )


def _meets(evaluator: Evaluator, function: Function, arguments: Sequence[Value]) -> bool:
    with contextlib.suppress(Unknown):
        required = clauses(function.signature.specs, "requires")
        return all(evaluator.value(claim, entry(function, arguments)) for claim in required)
    return False


def _drawing(ty: str, notable: Sequence[int]) -> Drawing:
    ty = ty.removeprefix("&mut ").removeprefix("&")
    if container := _CONTAINER.fullmatch(ty):
        element = _drawing(container[2] or container[3], notable)

        def elements(draw: random.Random, size: int, floor: int) -> Value:
            made = Drawn(element(draw, size, floor) for _ in range(draw.randint(size // 2, size)))
            made.another = partial(element, draw, size, floor)
            return tuple(made) if container[1] == "Seq" else made

        return elements
    if ty in ("String", "str"):
        return _drawing("Vec<char>", notable)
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
