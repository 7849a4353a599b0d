"""Lists what differs between two versions of a source file, item by item. Layout and comments make no difference.

The list informs a reviewer and decides nothing: only the gate accepts a change.
"""

import bisect
import difflib
import itertools
import operator
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from verus_agent.verus_adapter.roles import Role, is_verified, roles, trusted
from verus_agent.verus_adapter.syntax.items import Function, Item
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tokens import Token, flatten, spell

type Action = Literal["added", "removed", "changed"]
type Key = tuple[tuple[str, ...], int]


@dataclass(frozen=True)
class Line:
    number: int
    text: str


@dataclass(frozen=True)
class Change:
    role: Role
    action: Action
    path: Path
    subject: str
    old: Sequence[Line] = ()
    new: Sequence[Line] = ()
    note: str = ""


def keyed(source: Source) -> dict[Key, Item]:
    """By what an item keeps from one version to the next. Numbered, since `cfg` allows namesakes."""
    seen, found = Counter[tuple[str, ...]](), {}
    for item in source.items:
        scope = item.scope
        name = (*scope.module, scope.owner, scope.trait, scope.self_type, item.kind, _name(item))
        seen[name] += 1
        found[name, seen[name]] = item
    return found


def _name(item: Item) -> str:
    if isinstance(item, Function):
        return item.path
    if item.kind in ("impl", "use", "global"):
        return spell(item.tokens[:-1])
    if item.kind == "assume_specification":
        return spell([token for token in item.tokens if token.text == "["][:1])[1:-1]
    if item.kind in ("attribute", "other"):
        return spell(item.tokens[:3])
    return f"{item.name}!" if item.kind == "macro" else "::".join((*item.scope.module, item.name))


class _Version:
    def __init__(self, source: Source) -> None:
        self.source, self.items = source, keyed(source)
        self._tokens = list(flatten(source.tokens))
        self._starts = [token.start for token in self._tokens]

    def own(self, key: Key) -> list[Token]:
        """An item's tokens, less those of the items inside it."""
        if (item := self.items.get(key)) is None:
            return []
        edges = [item.start, *(edge for child in item.children for edge in (child.start, child.end)), item.end]
        cuts = [bisect.bisect_left(self._starts, edge) for edge in edges]
        return [token for first, last in zip(cuts[::2], cuts[1::2], strict=True) for token in self._tokens[first:last]]

    def roles(self, key: Key) -> dict[Role, list[Token]]:
        return roles(self.source, self.items[key], self.own(key)) if key in self.items else {}

    def trusted(self, key: Key) -> list[tuple[int, int]]:
        return list(trusted(self.items[key])) if key in self.items else []

    def numbers(self, token: Token) -> range:
        return range(self.source.position(token.start)[0], self.source.position(token.end - 1)[0] + 1)

    def lines(self, numbers: Collection[int]) -> list[Line]:
        return [Line(number, self.source.line(number)) for number in sorted(numbers)]


def changes(before: Source, after: Source, honest: Collection[Item] = ()) -> Iterator[Change]:
    """`honest` holds the items of `after` that only gained proof text. Raises `ParseError`."""
    old, new = _Version(before), _Version(after)
    for key in {**new.items, **old.items}:
        was, now = old.items.get(key), new.items.get(key)
        item = now or was
        assert item is not None
        subject = _name(item) or after.path.name
        if isinstance(was, Function) and isinstance(now, Function) and is_verified(was) and not is_verified(now):
            heading = new.lines([after.position(now.head)[0]])
            yield Change(Role.TRUST, "changed", after.path, subject, (), heading, "Verus no longer reads it")
        if now in honest or _spelling(old.own(key)) == _spelling(new.own(key)):
            continue
        action: Action = "changed" if was and now else "added" if now else "removed"
        for role, (left, right) in _differing(old, new, key).items():
            if action == "changed" or role not in (Role.PROOF, Role.DOCUMENTATION):
                yield Change(role, action, after.path, subject, old.lines(left), new.lines(right))


def _differing(old: _Version, new: _Version, key: Key) -> dict[Role, tuple[set[int], set[int]]]:
    """The lines with a token that one version lacks, and the other version's lines that share a token with those."""
    found = {role: (set[int](), set[int]()) for role in Role}
    versions, trust = (old, new), (old.trusted(key), new.trusted(key))
    lost, gained = old.roles(key), new.roles(key)
    for role in {*lost, *gained}:
        sides = lost.get(role, []), gained.get(role, [])
        shared = _matches(*sides)
        for side, version in enumerate(versions):
            kept, partners = {pair[side] for pair in shared}, defaultdict[int, set[int]](set)
            for pair in shared:
                partners[version.numbers(pair[side])[0]].add(versions[1 - side].numbers(pair[1 - side])[0])
            for token in (token for token in sides[side] if token not in kept):
                is_trusted = any(start <= token.start < end for start, end in trust[side])
                lines = found[Role.TRUST if is_trusted and role is not Role.DOCUMENTATION else role]
                lines[side].update(version.numbers(token))
                lines[1 - side].update(partners[version.numbers(token)[0]])
    for role in (Role.ITEM, Role.PROOF):  # these say nothing more of a line that is listed already
        for side, graver in itertools.product((0, 1), (Role.TRUST, Role.CONTRACT)):
            found[role][side].difference_update(found[graver][side])
    return {role: lines for role, lines in found.items() if any(lines)}


def _spelling(tokens: Sequence[Token]) -> list[str]:
    return [token.op.replace("\r\n", "\n").rstrip("\r\n") for token in tokens]


def _matches(old: Sequence[Token], new: Sequence[Token]) -> list[tuple[Token, Token]]:
    """The common ends are set aside first, since matching the rest takes quadratic time."""
    was, now = _spelling(old), _spelling(new)
    head = _common(was, now)
    tail = _common(was[head:][::-1], now[head:][::-1])
    matcher = difflib.SequenceMatcher(None, was[head : len(was) - tail], now[head : len(now) - tail], autojunk=False)
    middle = [(head + first, head + second, size) for first, second, size in matcher.get_matching_blocks()]
    blocks = [(0, 0, head), *middle, (len(was) - tail, len(now) - tail, tail)]
    return [(old[first + step], new[second + step]) for first, second, size in blocks for step in range(size)]


def _common(old: Sequence[str], new: Sequence[str]) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(operator.eq, old, new, strict=False)))
