"""A schema is the text of a lemma that Verus has checked, with the definitions and lemmas that it rests on."""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec

from verus_agent.agent.premises.lemma import Lemma, lemma_of
from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tokens import Lexeme, ParseError, flatten


class Schema(msgspec.Struct, frozen=True, dict=True):
    text: str
    uses: tuple[tuple[str, str], ...]  # the name and the meaning of each of the crate's functions
    function: str  # in whose search it closed
    origin: str  # the state of that crate

    @cached_property
    def parsed(self) -> Function:
        return parse_function(self.text)

    @cached_property
    def lemma(self) -> Lemma:
        if (found := lemma_of(self.parsed, "crate")) is None:
            raise ParseError("expected a lemma", 0)
        return found

    @cached_property
    def meaning(self) -> str:
        return meaning(self.parsed)


def parse_function(text: str) -> Function:
    for function in Source(Path(), f"verus! {{ {text}\n}}".encode()).functions:
        return function
    raise ParseError("expected a function", 0)


def _digest(parts: Iterable[str | bytes]) -> str:
    joined = b"\0".join(part if isinstance(part, bytes) else part.encode() for part in parts)
    return hashlib.sha256(joined).hexdigest()[:16]


def meaning(function: Function) -> str:
    """What a caller can rely on: a lemma's contract, and all of any other function."""
    if lemma := lemma_of(function, "crate"):
        return _digest(map(repr, (lemma.generics, lemma.parameters, lemma.requires, lemma.ensures)))
    return _digest(token.text for token in flatten(function.tokens))


def state(crate: Crate) -> str:
    return _digest(source.text for source in crate.sources.values())


def words(function: Function) -> set[str]:
    return {token.text for token in flatten(function.tokens[2:]) if token.kind is Lexeme.WORD}
