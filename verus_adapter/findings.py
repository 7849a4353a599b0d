"""What an audit came to."""

from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from verus_agent.verus_adapter.changes import Change
from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.diagnostics import Diagnostic, Label
from verus_agent.verus_adapter.gate import Accepted, Rejected
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.survey import CompileError
from verus_agent.verus_adapter.syntax.source import Source


class Verdict(Enum):
    """From best to worst."""

    UNCHANGED = "nothing has changed"
    ACCEPTED = "the change only adds proof text, and Verus verifies it"
    UNVERIFIED = "the change only adds proof text, but Verus does not verify it"
    MORE_THAN_PROOF = "the change is more than a proof"
    BROKEN = "the old version does not compile"


@dataclass
class Findings:
    """The verdict only ever gets worse."""

    verdict: Verdict = Verdict.UNCHANGED
    changes: list[Change] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)
    trusted: list[str] = field(default_factory=list)  # axioms and admitted lemmas that new proofs call
    verified: list[Path] = field(default_factory=list)  # the roots of the crates whose new version Verus verifies
    notes: list[str] = field(default_factory=list)
    repair: bool = False  # whether proof text may also go
    _old: dict[Path, Source] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        return self.verdict.value.replace("only adds", "only touches") if self.repair else self.verdict.value

    def lower(self, verdict: Verdict) -> None:
        self.verdict = max(self.verdict, verdict, key=list(Verdict).index)

    def add(self, root: Path, outcome: Accepted | Rejected) -> None:
        if isinstance(outcome, Rejected):
            self.errors += outcome.errors
            return self.lower(Verdict.UNVERIFIED)
        self.trusted = list(dict.fromkeys([*self.trusted, *outcome.trusted]))
        self.verified.append(root)
        return self.lower(Verdict.ACCEPTED)

    def refuse(self, violation: Violation) -> None:
        self.errors.append(Diagnostic("error", str(violation), "", (Label(violation.span, "", True),)))
        self.lower(Verdict.MORE_THAN_PROOF)

    def broken(self, old: Crate, error: CompileError) -> None:
        self.errors, self._old = list(error.diagnostics), dict(old.sources)
        self.lower(Verdict.BROKEN)

    @property
    def sources(self) -> dict[Path, Source]:
        """The texts that the errors point into. vstd's own files have relative names."""
        paths = {span.path for error in self.errors for span in error.spans if span.path.is_absolute()}
        return self._old or {path: Source(path, path.read_bytes()) for path in paths if path.is_file()}
