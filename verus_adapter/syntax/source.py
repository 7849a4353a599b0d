"""One source file: its bytes, its items and its positions."""

import bisect
import codecs
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from verus_agent.verus_adapter.syntax.items import Function, Item, Scope, parse_items
from verus_agent.verus_adapter.syntax.machines import imported_macros
from verus_agent.verus_adapter.syntax.tokens import ParseError, Token, TooDeep, flatten, tokenize


@dataclass(frozen=True, order=True)
class Span:
    """Bytes of a file."""

    path: Path
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    text: bytes
    module: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()  # of the modules around it
    route: Path | None = None  # the path by which rustc opens it, with any `..`

    @cached_property
    def tokens(self) -> list[Token]:
        return tokenize(self.text)

    @cached_property
    def items(self) -> tuple[Item, ...]:
        """Every item, however deeply nested, in order."""
        macros = imported_macros(self.tokens) if b"state_machines_macros" in self.text else frozenset()
        scope = Scope(self.module, attributes=self.attributes, machine_macros=macros)
        return tuple(item for top in parse_items(self.tokens, scope) for item in top.walk())

    @cached_property
    def readable_items(self) -> tuple[Item, ...]:
        """None for a file whose brackets do not balance: the compiler will say so, unless `cfg` leaves it out."""
        try:
            return self.items
        except TooDeep:
            raise
        except ParseError:
            return ()

    @cached_property
    def functions(self) -> tuple[Function, ...]:
        return tuple(item for item in self.items if isinstance(item, Function))

    def function_at(self, offset: int) -> Function | None:
        index = bisect.bisect_right(self.functions, offset, key=lambda function: function.start) - 1
        return self.functions[index] if index >= 0 and offset < self.functions[index].end else None

    def unparse(self) -> bytes:
        """The file again: each token from its own text, with the layout and comments between them."""
        parts, end = [], 0
        for token in flatten(self.tokens):
            parts += [self.text[end : token.start], token.text.encode()]
            end = token.end
        return b"".join([*parts, self.text[end:]])

    @cached_property
    def _line_starts(self) -> list[int]:
        starts, at = [len(codecs.BOM_UTF8) * self.text.startswith(codecs.BOM_UTF8)], -1
        while (at := self.text.find(b"\n", at + 1)) >= 0:
            starts.append(at + 1)
        return starts

    def line(self, number: int) -> str:
        start = self._line_starts[number - 1]
        end = self._line_starts[number] if number < len(self._line_starts) else len(self.text)
        return self.text[start:end].decode(errors="replace").rstrip("\r\n")

    def position(self, offset: int) -> tuple[int, int]:
        """Line and column, from 1 and in characters, as rustc counts them."""
        line = max(bisect.bisect_right(self._line_starts, offset), 1)
        return line, len(self.text[self._line_starts[line - 1] : offset].decode(errors="replace")) + 1

    def offset(self, line: int, column: int) -> int:
        return self._line_starts[line - 1] + len(self.line(line)[: column - 1].encode())

    def indent_at(self, offset: int) -> str:
        line = self.line(self.position(offset)[0])
        return line[: len(line) - len(line.lstrip())]

    @cached_property
    def newline(self) -> str:
        return "\r\n" if 2 * self.text.count(b"\r\n") > self.text.count(b"\n") else "\n"
