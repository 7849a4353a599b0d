"""Small edits of a claim or a statement that has stopped holding, after the ways in which code and contracts change."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from verus_agent.agent.logic.terms import changed, value_of
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.guard.parts import Part, parts_of
from verus_agent.verus_adapter.syntax.tokens import Lexeme, Token, flatten
from verus_agent.verus_adapter.syntax.tree import Node

type Splice = tuple[int, int, str]
_PAIRS, _EACH, _IN_ALL = 4, 24, 160
_NUMBER = re.compile(r"(0x[0-9a-fA-F_]+|[0-9][0-9_]*)((?:[ui](?:\d+|size)|int|nat)?)")
_RELATIONS = {"<": ("<=",), "<=": ("<",), ">": (">=",), ">=": (">",), "==": ("<=", ">=")}
_LOOSE = {"(", ")", "[", "]", ",", "<", "<=", ">", ">=", "==", "!=", "&&", "||", "==>", "{", "}", ";", "", "implies"}


def variants(target: Target, parts: Sequence[Part]) -> dict[Part, list[str]]:
    """The likeliest first. A statement with a body changes as a whole only by its numbers."""
    editor, found = _Editor(target), {}
    for part in parts:
        tokens = [token for token in editor.tokens if part.span.start <= token.start < part.span.end]
        edits = editor.renumberings(tokens)
        if not any(node.kind == "block" and any(k.kind == "statement" for k in node.kids) for node in part.node.walk()):
            edits = itertools.chain(edits, editor.shifts(tokens), _relations(part.node, tokens), _steps(tokens))
            edits = itertools.chain(edits, _weakenings(part.node))
        texts = dict.fromkeys(editor.applied(part, splices) for splices in edits)
        texts.pop(editor.applied(part, ()), None)
        found[part] = list(texts)[: min(_EACH, max(_IN_ALL // len(parts), 3))]
    return found


def _value(token: Token) -> int | None:
    return value_of(Node("literal", token.text)) if _NUMBER.fullmatch(token.text) else None


def _written(token: Token, value: int) -> Splice:
    """In the token's own style."""
    match = _NUMBER.fullmatch(token.text)
    assert match is not None
    style = "#x" if match[1].startswith("0x") else "_" * ("_" in match[1].rstrip("_"))
    return token.start, token.end, format(value, style) + match[2]


class _Editor:
    def __init__(self, target: Target) -> None:
        self._target, self.tokens = target, list(flatten(target.function.tokens))

    def applied(self, part: Part, splices: Iterable[Splice]) -> str:
        source, pieces, done = self._target.source, [], part.span.start
        for start, end, text in sorted(splices):
            pieces += [source.text[done:start].decode(), text]
            done = end
        return "".join([*pieces, source.text[done : part.span.end].decode()]).replace("\r\n", "\n")

    @cached_property
    def _pairs(self) -> dict[tuple[int, int], tuple[bool, bool]]:
        """A number of the proof and one of the program, with whether the other text has each too."""
        parts, words = parts_of(self._target), {token.text for token in self.tokens}
        inside = {token for token in self.tokens if any(p.span.start <= token.start < p.span.end for p in parts)}
        named = (item for item in self._target.source.functions if item.name in words)
        around = (t for item in named for t in flatten(item.tokens if item.mode == "spec" else item.tokens[:-1]))
        program = {value for token in (*self.tokens, *around) if token not in inside and (value := _value(token))}
        proof = {value for token in inside if (value := _value(token))}
        pairs = ((old, new) for old in sorted(proof - {1}) for new in sorted(program - {1, old}))
        return {(old, new): (old in program, new in proof) for old, new in pairs}

    def renumberings(self, tokens: Sequence[Token]) -> Iterator[list[Splice]]:
        """A bound has changed, and with it its neighbours, its multiples and its square."""
        numbers = {token: value for token in tokens if (value := _value(token)) and value > 1}
        pairs = [p for p in self._pairs if any(abs(n - p[0]) <= 1 or not n % p[0] for n in numbers.values())]
        pairs.sort(key=lambda p: (self._pairs[p], round(abs(math.log(p[0] / p[1]))), p[0] not in numbers.values()))
        for (old, new), most in itertools.product(pairs[:_PAIRS], (0, 1, 2)):
            splices = []
            for token, value in numbers.items():
                power = max(power for power in range(most + 1) if not value % old**power)
                if power or abs(value - old) <= 1:
                    splices.append(_written(token, value // old**power * new**power if power else value - old + new))
            yield splices

    def shifts(self, tokens: Sequence[Token]) -> Iterator[list[Splice]]:
        """A counter now runs one ahead or behind: everywhere, or at one place."""
        counters = {*changed(self._target.function.body)}
        texts = [token.op if token.start == 0 or not _joined(before, token) else before.op for before, token in
                 itertools.pairwise([tokens[0], *tokens])] + ["", "", ""]  # fmt: skip
        singles: list[list[Splice]] = []
        for name, sign in itertools.product(sorted(counters.intersection(texts)), "-+"):
            places = [at for at, text in enumerate(texts) if text == name and texts[at - 1] != "."]
            if any(texts[at + 1] in (".", "@", "[") for at in places):
                continue
            splices = []
            for at in places:
                if texts[at + 1 : at + 3] == ["+" if sign == "-" else "-", "1"] and texts[at + 3] in _LOOSE:
                    splices.append((tokens[at].end, tokens[at + 2].end, ""))
                elif {texts[at - 1], texts[at + 1]} <= _LOOSE:
                    splices.append((tokens[at].end, tokens[at].end, f" {sign} 1"))
                elif texts[at + 1 : at + 3] == ["as", "int"] and {texts[at - 1], texts[at + 3]} <= _LOOSE:
                    splices.append((tokens[at].end, tokens[at + 2].end, f" {sign} 1"))
                else:
                    splices.append((tokens[at].start, tokens[at].end, f"({name} {sign} 1)"))
            yield splices
            singles += ([splice] for splice in splices)
        yield from singles


def _joined(before: Token, token: Token) -> bool:
    """Whether the token is a later character of one operator."""
    return before is not token and before.kind is Lexeme.PUNCT and token.start < before.start + len(before.op)


def _relations(node: Node, tokens: Sequence[Token]) -> Iterator[list[Splice]]:
    for comparison in (part for part in node.walk() if part.kind in ("binary", "chain")):
        for left, right in itertools.pairwise(comparison.kids):
            for token in [token for token in tokens if left.end <= token.start < right.start][:1]:
                yield from ([(token.start, token.start + len(token.op), new)] for new in _RELATIONS.get(token.op, ()))


def _steps(tokens: Sequence[Token]) -> Iterator[list[Splice]]:
    for token in tokens:
        if (value := _value(token)) is not None:
            yield from ([_written(token, near)] for near in (value + 1, value - 1) if near >= 0)


def _weakenings(node: Node) -> Iterator[list[Splice]]:
    """One side of a conjunction goes."""
    for both in (part for part in node.walk() if part.is_("binary", "&&")):
        yield from ([(both[0].end, both[1].end, "")], [(both[0].start, both[1].start, "")])
