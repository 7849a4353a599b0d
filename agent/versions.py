"""A version of a crate's text, in which each function of the user's own text can be looked up."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.edits import Edit, Patch
from verus_agent.verus_adapter.strip import labelled
from verus_agent.verus_adapter.syntax.source import Span


class Version:
    def __init__(self, original: Crate, texts: Mapping[Path, bytes] = {}) -> None:
        self.original = original
        self.texts = {path: text for path, text in texts.items() if text != original.sources[path].text}
        self.crate = original.with_texts(self.texts)
        here = labelled(self.crate)
        self.now = {target: here[name] for name, target in labelled(original).items()}

    @cached_property
    def was(self) -> dict[Target, Target]:
        return {now: target for target, now in self.now.items()}

    def edited(self, texts: Mapping[Path, bytes]) -> Self:
        return type(self)(self.original, {**self.texts, **texts})

    def patched(self, edits: Iterable[Edit]) -> Self:
        return self.edited(Patch(self.crate.sources, edits).texts)

    def taking(self, targets: Collection[Target], other: Version) -> Self:
        """With these functions as they stand in the other version."""
        texts: dict[Path, bytes] = {}
        for target in sorted(targets, key=lambda target: target.span, reverse=True):
            ours, theirs = self.now[target], other.now[target]
            text = texts.get(ours.source.path, ours.source.text)
            new = theirs.source.text[theirs.function.start : theirs.function.end]
            texts[ours.source.path] = text[: ours.function.start] + new + text[ours.function.end :]
        return self.edited(texts)

    def holders(self, errors: Iterable[Diagnostic]) -> set[Target]:
        """The user's functions in which this version has the errors."""
        found = (self.crate.holder(error.spans) for error in errors)
        return {self.was[target] for target in found if target and target in self.was}

    def back(self, span: Span) -> Span:
        """Into the user's text. It is exact outside the text that differs."""
        shift = 0
        for target, now in self.now.items():
            was, function = target.function, now.function
            if now.source.path == span.path and function.start <= span.start:
                shift = was.start - function.start if span.start < function.end else was.end - function.end
        size = len(self.original.sources[span.path].text) if span.path in self.texts else span.end
        return Span(span.path, min(span.start + shift, size), min(span.end + shift, size))
