"""Edits as values, and the map from patched text back to the original."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.steps import Step
from verus_agent.verus_adapter.syntax.source import Source, Span


@dataclass(frozen=True)
class Piece:
    text: str
    step: Step | None = None


@dataclass(frozen=True)
class Edit:
    span: Span  # empty, or over white space or a placeholder
    pieces: tuple[Piece, ...]

    @classmethod
    def insert(cls, source: Source, offset: int, *pieces: Piece) -> Edit:
        return cls(Span(source.path, offset, offset), pieces)


def mark(target: Target, attribute: str) -> Edit:
    """Puts an attribute on a function."""
    return Edit.insert(target.source, target.function.head, Piece(f"#[verifier::{attribute}] "))


@dataclass(frozen=True)
class _Segment:
    start: int
    origin: int
    inserted: bool
    step: Step | None = None


class Patch:
    """The texts of a crate's files after some edits. Edits at one offset apply in the order given."""

    def __init__(self, sources: Mapping[Path, Source], edits: Iterable[Edit] = ()) -> None:
        self.texts: dict[Path, bytes] = {}
        self._segments: dict[Path, list[_Segment]] = {}
        by_file = defaultdict(list)
        for edit in edits:
            by_file[edit.span.path].append(edit)
        for path, changes in by_file.items():
            self._apply(sources[path], sorted(changes, key=lambda edit: edit.span))

    def _apply(self, source: Source, edits: list[Edit]) -> None:
        text, segments, done = bytearray(), [], 0
        for edit in edits:
            segments.append(_Segment(len(text), done, False))
            text += source.text[done : edit.span.start]
            for piece in edit.pieces:
                segments.append(_Segment(len(text), edit.span.start, True, piece.step))
                text += piece.text.replace("\n", source.newline).encode()
            done = max(done, edit.span.end)
        segments.append(_Segment(len(text), done, False))
        self.texts[source.path], self._segments[source.path] = bytes(text + source.text[done:]), segments

    def _segment(self, path: Path, offset: int) -> _Segment:
        segments = self._segments.get(path) or [_Segment(0, 0, False)]
        return segments[max(bisect.bisect_right(segments, offset, key=lambda s: s.start) - 1, 0)]

    def step_at(self, span: Span) -> Step | None:
        return self._segment(span.path, span.start).step

    def blamed(self, error: Diagnostic) -> Step | None:
        return next(filter(None, map(self.step_at, error.spans)), None)

    def is_new(self, span: Span) -> bool:
        return self._segment(span.path, span.start).inserted

    def original(self, span: Span) -> Span:
        """Inserted text maps to the point of its insertion."""

        def back(offset: int, inside: int) -> int:
            segment = self._segment(span.path, inside)
            return segment.origin if segment.inserted else segment.origin + offset - segment.start

        start = back(span.start, span.start)
        return Span(span.path, start, max(start, back(span.end, span.end - 1)))
