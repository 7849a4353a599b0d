"""What proving a crate came to, and the events on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from verus_agent.agent.refuting.counterexamples import Counterexample
from verus_agent.agent.remainder import Remainder
from verus_agent.agent.trace import Trace
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.diagnostics import Diagnostic, Label
from verus_agent.verus_adapter.gate import Accepted
from verus_agent.verus_adapter.syntax.source import Span


@dataclass(frozen=True)
class Progress:
    function: str  # empty for the crate as a whole
    doing: str  # empty once it is done


VACUOUS = "is proved, but vacuously: its preconditions contradict one another, or what the proof trusts"


class Status(Enum):
    PROVED = "proved"
    FAILED = "no proof found"
    TIMED_OUT = "no proof found within the budget"
    FAILED_BEFORE = "no proof found by an earlier search"  # only in the hook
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
    cached: bool = False  # its proof was remembered, and passed the gate again
    removed: Sequence[str] = ()  # the asserts that a repair took out
    counterexample: Counterexample | None = None
    vacuous: bool = False  # it is proved, but no input meets its preconditions

    @property
    def errors(self) -> Sequence[Diagnostic]:
        """The survey excuses a loop without a measure, so that may be a failure with no error from Verus."""
        if self.status in (Status.PROVED, Status.PLACEHOLDER):
            return self.left
        unmeasured = Diagnostic("error", "loop must have a decreases clause", "", (Label(self.target.span, "", True),))
        *first, last = self.left or [unmeasured]
        if self.status is Status.SKIPPED and (reason := self.target.function.unreadable):
            last = replace(last, notes=(*last.notes, f"note: verus-agent cannot read `{self.target.name}`: {reason}"))
        return [*first, last]


@dataclass(frozen=True)
class Seconds:
    """Wall time. When filling, the searches for placeholders and their gates count as `search`."""

    survey: float = 0.0
    search: float = 0.0
    gate: float = 0.0


@dataclass(frozen=True)
class CrateReport:
    crate: Crate
    functions: Sequence[FunctionReport] = ()  # those that did not verify as they stood
    elsewhere: Sequence[Diagnostic] = ()
    accepted: Accepted | None = None
    placeholders: Sequence[Span] = ()  # each `admit()` and `assume(false)`, which Verus counts as proofs
    filled: Sequence[Span] = ()  # those that the accepted text replaces, which `placeholders` then leaves out
    warnings: Sequence[str] = ()
    seconds: Seconds = Seconds()
    trace: Trace | None = None  # if `Settings.keep_trace`, and something was searched
    compiles: bool = True  # if not, `elsewhere` says why
    out_of_time: bool = False  # the deadline came before Verus had a verdict
    cached: bool = False  # Verus verified this very state before, and was not run

    @property
    def verifies(self) -> bool:
        """Whether Verus has verified the exact text, with any accepted proofs in it."""
        if self.out_of_time or not self.compiles:
            return False
        passed = all(function.status is Status.PLACEHOLDER for function in self.functions)
        return self.accepted.exact if self.accepted else passed and not self.elsewhere
