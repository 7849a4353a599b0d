"""Remembers each function's proof, and for the hook each failed search. A remembered proof is only a candidate."""

import importlib.metadata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec

from verus_agent.verus_adapter.cache import Cache, digest
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.edits import Edit, Piece
from verus_agent.verus_adapter.render import outermost
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.verified import stamp


class _Proof(msgspec.Struct):
    helpers: list[str]  # lemmas, which stand before the function or its `impl`
    edits: list[tuple[int, int, str]]  # from the function's start


def text_of(target: Target) -> bytes:
    return target.source.text[target.function.start : target.function.end]


def is_helper(target: Target, edit: Edit) -> bool:
    """Whether an edit is a lemma of its own. A remembered edit has no step to say so."""
    return edit.span.start <= target.function.start and any("fn " in piece.text for piece in edit.pieces)


@dataclass(frozen=True)
class Memory:
    """For one crate. A proof is found again by its function's text, whatever else has changed: the gate decides."""

    cache: Cache
    runner: Runner
    variant: tuple[object, ...]  # the choices that promise one proof rather than another

    def _key(self, target: Target, *more: object) -> str:
        return digest(self.runner.crate.root, target.name, text_of(target), self.variant, *more)

    def proof(self, target: Target) -> list[Edit]:
        found = self.cache.get("proof", self._key(target), _Proof) or _Proof([], [])
        path, base, text = target.source.path, target.function.start, text_of(target)
        if not all(0 <= start <= end <= len(text) and not text[start:end].strip() for start, end, _ in found.edits):
            return []  # the guard compares tokens, and would not miss a comment
        helpers = [Edit.insert(target.source, outermost(target).start, Piece(lemma)) for lemma in found.helpers]
        return helpers + [Edit(Span(path, base + start, base + end), (Piece(new),)) for start, end, new in found.edits]

    def keep(self, target: Target, edits: Sequence[Edit]) -> None:
        base, proof = target.function.start, _Proof([], [])
        for edit in edits:
            text = "".join(piece.text for piece in edit.pieces)
            if is_helper(target, edit):
                proof.helpers.append(text)
            else:
                proof.edits.append((edit.span.start - base, edit.span.end - base, text))
        self.cache.put("proof", self._key(target), proof)

    def forget(self, target: Target) -> None:
        self.cache.drop("proof", self._key(target))

    def has_failed(self, target: Target) -> bool:
        return bool(self.cache.get("failed", self._key(target, self._surroundings), bool))

    def keep_failure(self, target: Target) -> None:
        self.cache.put("failed", self._key(target, self._surroundings), True)

    @cached_property
    def _surroundings(self) -> str:
        """What a search sees beside its own function. A stale answer here only spares a search."""
        crate, verus = self.runner.crate, self.runner.verus.program
        crates = [crate, *(dependency.crate for dependency in crate.invocation.dependencies)]
        return digest(
            [(b"".join(_outline(each)), list(each.included.values())) for each in crates],
            crate.invocation.arguments,
            verus,
            stamp(str(verus)),
            importlib.metadata.version("verus-agent"),
        )


def _outline(crate: Crate) -> Iterator[bytes]:
    """The text without the bodies that no other function can look into."""
    for source in crate.parsed:
        done = 0
        for function in source.functions:
            if function.mode != "spec" and function.has_body and not function.has_attribute("allow_in_spec"):
                yield source.text[done : function.tokens[-1].start]
                done = function.end
        yield source.text[done:]
