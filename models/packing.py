"""Examples in the rows of a pass. The start that two of them have in common is computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq

from verus_agent.models.encoding import Encoded, Tokens


def _read(example: Encoded) -> Tokens:
    return example.prompt + example.answer[:-1]


@dataclass
class Row:
    """A trie in depth-first order. A token is seen by those from itself up to its `end`."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    examples: list[tuple[Encoded, list[int]]] = field(default_factory=list)  # and places, from the prompt's last on
    _path: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, example: Encoded) -> Row:
        (row := cls()).add(example, 0)
        return row

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def branches(self) -> bool:
        return len(self._path) < len(self.tokens)

    def add(self, example: Encoded, shared: int) -> None:
        """`shared` is how many tokens it has in common with the one before."""
        read, start = _read(example), len(self.tokens)
        for place in self._path[shared:]:
            self.ends[place] = start
        self._path[shared:] = range(start, start + len(read) - shared)
        self.tokens += read[shared:]
        self.depths += range(shared, len(read))
        self.ends += [1 << 30] * (len(read) - shared)
        self.examples.append((example, self._path[len(example.prompt) - 1 :]))


def rows(examples: Sequence[Encoded], width: int, least: float) -> Iterator[tuple[Row, list[int]]]:
    """Each with its examples' places. One joins a row if it fits, and the row has at least that share of it."""
    row, places, before = Row(), list[int](), tuple[int, ...]()
    for read, place in sorted((_read(example), place) for place, example in enumerate(examples)):
        shared = sum(takewhile(bool, map(eq, before, read, strict=False)))
        if places and (len(row) + len(read) - shared > width or shared < least * len(read)):
            yield row, places
            row, places, shared = Row(), [], 0
        row.add(examples[place], shared)
        places.append(place)
        before = read
    if places:
        yield row, places
