"""What operators and the methods of sequences and vectors come to on concrete values."""

import copy
import operator
from collections import Counter
from collections.abc import Callable
from typing import Any

from verus_agent.agent.logic.terms import value_of
from verus_agent.verus_adapter.syntax.tree import Node
from verus_agent.verus_adapter.ty import Ty

type Value = Any  # an int or a bool; a tuple for a `Seq` or an `Option`; a list for a vector or a string


class Unknown(Exception):
    """The text is beyond the evaluator, or has no defined value here."""


class OutOfRange(Unknown):
    """An index or a cast is, so that Verus knows nothing of the value."""


def _within(items: Value, start: int, end: int) -> Value:
    if not 0 <= start <= end <= len(items):
        raise OutOfRange
    return items[start:end]


def at(items: Value, index: int) -> Value:
    return _within(items, index, index + 1)[0]


def _swap(items: Value, first: int, second: int) -> None:
    items[first], items[second] = at(items, second), at(items, first)


def _small(value: int) -> int:
    if not 0 <= value < 128:
        raise Unknown
    return value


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
    "unwrap": lambda option: at(option, 0),
    "unwrap_or": lambda option, other: option[0] if option else other,
    "is_some": bool,
    "is_none": operator.not_,
    "to_multiset": Counter,
    "to_set": frozenset,
    "no_duplicates": lambda items: len({*items}) == len(items),
}
VECTOR_METHODS: dict[str, Callable[..., Value]] = {
    "len": len,
    "is_empty": lambda items: not items,
    "push": list.append,
    "set": lambda items, index, new: (at(items, index), operator.setitem(items, index, new))[1],
    "swap": _swap,
    "pop": lambda items: (items.pop(),) if items else (),
    "clone": copy.deepcopy,
    "unicode_len": len,
    "get_char": at,
    **dict.fromkeys(("as_slice", "as_str"), lambda items: items),
}
# Small numbers overflow no type, though they may leave an unsigned one.
NUMBER_METHODS: dict[str, Callable[..., Value]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "checked_add": lambda a, b: (_small(a + b),),
    "checked_sub": lambda a, b: (_small(a - b),),
    "checked_mul": lambda a, b: (_small(a * b),),
}


def limits(ty: str) -> tuple[float, float]:
    if ty == "char":
        return 0, 0xD7FF
    if not Ty(ty).is_integer:
        raise Unknown
    return Ty(ty).limits


def literal(text: str) -> Value:
    if text in ("true", "false"):
        return text == "true"
    if len(text) == 3 and text[0] == "'":
        return ord(text[1])
    if (value := value_of(Node("literal", text))) is None:
        raise Unknown
    return value


def spelt(value: Value, ty: Ty) -> str:
    if (ty := ty.peeled).name == "char":
        return f"'\\u{{{value:x}}}'" if not chr(value).isalnum() else f"'{chr(value)}'"
    if isinstance(value, bool | int):
        return str(value).lower()
    if ty.name == "Option":
        return f"Some({spelt(value[0], ty.args[0])})" if value else "None"
    items = [spelt(item, ty.element) for item in value]
    if ty.name in ("String", "str"):
        return '"' + "".join(item[1:-1] for item in items) + '"'
    return f"{'vec' if isinstance(value, list) else 'seq'}![{', '.join(items)}]"
