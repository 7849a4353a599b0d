"""Verus's JSON diagnostics, as typed values with byte spans."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

import msgspec

from verus_agent.verus_adapter.syntax.source import Span


class Kind(Enum):
    POSTCONDITION = "postcondition"
    PRECONDITION = "precondition"
    ASSERTION = "assertion"
    INVARIANT_ON_ENTRY = "invariant on entry"
    INVARIANT_AT_END = "invariant at end of body"
    INVARIANT_AT_JUMP = "invariant at break or continue"
    TERMINATION = "termination"
    ARITHMETIC = "arithmetic"
    INDEX = "index"
    RESOURCE_LIMIT = "resource limit"
    NO_MEASURE = "missing decreases"
    COMPUTATION = "computation"
    OTHER = "other"

    @property
    def aborts(self) -> bool:
        """Whether Verus gives up on the whole module, and so hides its other errors."""
        return self in (Kind.NO_MEASURE, Kind.COMPUTATION)


_PHRASES = {
    "postcondition not satisfied": Kind.POSTCONDITION,
    "unable to prove post-condition of closure": Kind.POSTCONDITION,
    "precondition not satisfied": Kind.PRECONDITION,
    "index in bounds": Kind.INDEX,
    "assertion failed": Kind.ASSERTION,
    "bitvector assertion not satisfied": Kind.ASSERTION,
    "requires not satisfied": Kind.ASSERTION,
    "invariant not satisfied before loop": Kind.INVARIANT_ON_ENTRY,
    "invariant not satisfied at end of loop body": Kind.INVARIANT_AT_END,
    "loop invariant not satisfied": Kind.INVARIANT_AT_JUMP,
    "decreases not satisfied": Kind.TERMINATION,
    "could not prove termination": Kind.TERMINATION,
    "possible arithmetic underflow/overflow": Kind.ARITHMETIC,
    "possible division by zero": Kind.ARITHMETIC,
    "possible bit shift underflow/overflow": Kind.ARITHMETIC,
    "Resource limit (rlimit) exceeded": Kind.RESOURCE_LIMIT,
    "must have a decreases clause": Kind.NO_MEASURE,
    "simplifies to": Kind.COMPUTATION,
    "failed to simplify down to true": Kind.COMPUTATION,
}


def classify(message: str) -> Kind:
    return next((kind for phrase, kind in _PHRASES.items() if phrase in message), Kind.OTHER)


@dataclass(frozen=True)
class Label:
    span: Span
    text: str
    primary: bool
    call_sites: tuple[Span, ...] = ()  # of the macros that produced it, innermost first


@dataclass(frozen=True)
class Diagnostic:
    level: str
    message: str
    code: str
    labels: tuple[Label, ...]
    notes: tuple[str, ...] = ()

    @property
    def kind(self) -> Kind:
        return Kind.OTHER if self.code else classify(self.message)

    @property
    def spans(self) -> Iterator[Span]:
        """Where to look for the code at fault, best first.

        A postcondition's primary span may lie in a trait, so its exit comes first.
        """
        exit_first = self.kind is Kind.POSTCONDITION
        for label in sorted(self.labels, key=lambda label: label.primary == exit_first):
            yield label.span
            yield from label.call_sites

    def moved(self, move: Callable[[Span], Span]) -> Diagnostic:
        labels = (
            replace(label, span=move(label.span), call_sites=tuple(map(move, label.call_sites)))
            for label in self.labels
        )
        return replace(self, labels=tuple(labels))


class _Expansion(msgspec.Struct):
    span: _Span


class _Span(msgspec.Struct):
    file_name: str
    byte_start: int
    byte_end: int
    is_primary: bool
    label: str | None = None
    expansion: _Expansion | None = None


class _Code(msgspec.Struct):
    code: str


class _Message(msgspec.Struct):
    message: str
    level: str
    spans: list[_Span]
    code: _Code | None = None
    children: list[_Message] = []


def parse_diagnostics(stderr: str, locate: Callable[[str], Path]) -> tuple[list[Diagnostic], str]:
    """The diagnostics, and the plain text that was mixed in with them."""

    def spans(raw: _Span | None) -> Iterator[Span]:
        while raw:
            yield Span(locate(raw.file_name), raw.byte_start, raw.byte_end)
            raw = raw.expansion.span if raw.expansion else None

    found, plain = [], []
    for line in stderr.split("\n"):
        try:
            raw = msgspec.json.decode(line, type=_Message)
        except msgspec.DecodeError:
            plain.append(line)
            continue
        if raw.message.startswith("aborting due to"):
            continue
        labels = []
        for span in raw.spans:
            here, *call_sites = spans(span)
            labels.append(Label(here, span.label or "", span.is_primary, tuple(call_sites)))
        notes = tuple(f"{child.level}: {child.message}" for child in raw.children)
        found.append(Diagnostic(raw.level, raw.message, raw.code.code if raw.code else "", tuple(labels), notes))
    return found, "\n".join(plain).strip()
