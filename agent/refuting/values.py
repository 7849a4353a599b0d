"""What operators and the methods of sequences and vectors come to on concrete values."""

import operator
import re
from collections.abc import Callable
from typing import Any

from verus_agent.agent.logic.terms import value_of
from verus_agent.verus_adapter.syntax.tree import Node

type Value = Any  # an int or a bool; a tuple for a `Seq` or a Rust tuple; a list for a vector


class Unknown(Exception):
    """The text is beyond the evaluator, or has no defined value here."""


def _within(items: Value, start: int, end: int) -> Value:
    if not 0 <= start <= end <= len(items):
        raise Unknown
    return items[start:end]


def at(items: Value, index: int) -> Value:
    return _within(items, index, index + 1)[0]


def _natural(compute: Callable[[int, int], int]) -> Callable[[int, int], int]:
    """Specs and code divide negative numbers differently, and what bits do depends on a type."""

    def checked(left: int, right: int) -> int:
        if left < 0 or right < 0:
            raise Unknown
        return compute(left, right)

    return checked


OPERATORS: dict[str, Callable[[Value, Value], Value]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "/": _natural(operator.floordiv), "%": _natural(operator.mod),
    "&": _natural(operator.and_), "|": _natural(operator.or_), "^": _natural(operator.xor),
    ">>": _natural(operator.rshift),
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    **dict.fromkeys(("==", "===", "=~=", "=~~=", "<==>"), operator.eq),
    **dict.fromkeys(("!=", "!==", "!~="), operator.ne),
}  # fmt: skip
METHODS: dict[str, Callable[..., Value]] = {
    "len": len,
    "is_empty": lambda items: not items,
    "index": at,
    "first": lambda items: at(items, 0),
    "last": lambda items: at(items, len(items) - 1),
    "contains": operator.contains,
    "subrange": _within,
    "take": lambda items, count: _within(items, 0, count),
    "skip": lambda items, count: _within(items, count, len(items)),
    "drop_first": lambda items: _within(items, 1, len(items)),
    "drop_last": lambda items: _within(items, 0, len(items) - 1),
    "push": lambda items, new: (*items, new),
    "add": operator.add,
    "update": lambda items, index, new: (*_within(items, 0, index), new, *_within(items, index + 1, len(items))),
    "reverse": lambda items: items[::-1],
    "no_duplicates": lambda items: len({*items}) == len(items),
}
VECTOR_METHODS: dict[str, Callable[..., Value]] = {
    "len": len,
    "is_empty": lambda items: not items,
    "push": list.append,
    "set": lambda items, index, new: (at(items, index), operator.setitem(items, index, new))[1],
    "clone": list,
    "as_slice": lambda items: items,
}


def limits(ty: str) -> tuple[float, float]:
    """Of an integer type. A word is taken to have 64 bits."""
    if found := re.fullmatch(r"([ui])(\d+|size)", ty):
        bits = 64 if found[2] == "size" else int(found[2])
        return (0, 2**bits - 1) if found[1] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    if ty not in ("int", "nat"):
        raise Unknown
    return 0 if ty == "nat" else float("-inf"), float("inf")


def literal(text: str) -> Value:
    if text in ("true", "false"):
        return text == "true"
    if (value := value_of(Node("literal", text))) is None:
        raise Unknown
    return value


def spelt(value: Value) -> str:
    if isinstance(value, bool | int):
        return str(value).lower()
    return f"{'vec' if isinstance(value, list) else 'seq'}![{', '.join(map(spelt, value))}]"
