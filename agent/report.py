"""What proving a crate came to, and the events on the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

from verus_agent.agent.remainder import Remainder
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.gate import Accepted
from verus_agent.verus_adapter.syntax.source import Span


@dataclass(frozen=True)
class Progress:
    function: str  # empty for the crate as a whole
    doing: str  # empty once it is done


class Status(Enum):
    PROVED = "proved"
    FAILED = "no proof found"
    TIMED_OUT = "no proof found within the budget"
    SKIPPED = "not attempted"
    PLACEHOLDER = "still holds a placeholder"  # only when filling: Verus passes it, so it has no error


@dataclass(frozen=True)
class FunctionReport:
    target: Target
    status: Status
    left: Sequence[Diagnostic] = ()  # spans are those of the original text
    given: Sequence[str] = ()
    trusted: Sequence[str] = ()
    remainder: Remainder = field(default_factory=Remainder)
    drafted: bool = False  # the accepted text holds its draft


@dataclass(frozen=True)
class CrateReport:
    crate: Crate
    functions: Sequence[FunctionReport] = ()  # those that did not verify as they stood
    elsewhere: Sequence[Diagnostic] = ()
    accepted: Accepted | None = None
    placeholders: Sequence[Span] = ()  # each `admit()` and `assume(false)`, which Verus counts as proofs
    filled: Sequence[Span] = ()  # those that the accepted text replaces, which `placeholders` then leaves out
    warnings: Sequence[str] = ()

    @property
    def verifies(self) -> bool:
        """Whether Verus has verified the exact text, with any accepted proofs in it."""
        passed = all(function.status is Status.PLACEHOLDER for function in self.functions)
        return self.accepted.exact if self.accepted else passed and not self.elsewhere
