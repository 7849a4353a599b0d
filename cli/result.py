"""What `prove` came to, as plain typed data. Its JSON is the `json` output format."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from verus_agent.agent.guidance import Spent
from verus_agent.agent.refuting.counterexamples import Counterexample
from verus_agent.agent.remainder import OpenGoal
from verus_agent.agent.report import CrateReport, FunctionReport, Seconds, Status
from verus_agent.cli.messages import in_crate
from verus_agent.cli.patches import replacements
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.syntax.source import Source, Span

FORMAT = 1
type FunctionStatus = Literal["proved", "failed", "timed_out", "failed_before", "skipped", "placeholder"]
type CrateStatus = Literal["verified", "unproved", "does_not_compile", "out_of_time"]
_STATUSES: dict[Status, FunctionStatus] = {
    Status.PROVED: "proved",
    Status.FAILED: "failed",
    Status.TIMED_OUT: "timed_out",
    Status.FAILED_BEFORE: "failed_before",
    Status.SKIPPED: "skipped",
    Status.PLACEHOLDER: "placeholder",
}


class Position(msgspec.Struct, frozen=True):
    line: int  # from 1
    column: int  # from 1, in characters
    byte: int  # from 0


class Location(msgspec.Struct, frozen=True):
    """In the file as it was before the call. The end is exclusive."""

    path: str  # absolute
    start: Position
    end: Position


class Label(msgspec.Struct, frozen=True):
    location: Location
    text: str


class Message(msgspec.Struct, frozen=True):
    """An error from Verus or the compiler."""

    text: str
    code: str
    labels: list[Label]  # the main one first
    notes: list[str]


class Edit(msgspec.Struct, frozen=True):
    location: Location
    text: str


class FunctionResult(msgspec.Struct, frozen=True):
    name: str
    status: FunctionStatus
    location: Location
    errors: list[Message]
    given: list[str]
    trusted: list[str]
    invariants: list[str]
    goals: list[OpenGoal]
    drafted: bool
    cached: bool
    removed: list[str] = []  # the asserts that a repair took out
    counterexample: Counterexample | None = None
    vacuous: bool = False


class CrateResult(msgspec.Struct, frozen=True):
    root: str
    status: CrateStatus  # with the edits made
    functions: list[FunctionResult]  # those that did not verify as they stood
    errors: list[Message]  # outside those functions
    placeholders: list[Location]
    warnings: list[str]
    edits: list[Edit]
    seconds: Seconds
    cached: bool


class Result(msgspec.Struct, frozen=True):
    format: int
    exit_status: int
    verified: bool  # the files on disk
    written: bool  # whether the edits have been made
    seconds: float
    crates: list[CrateResult]
    spent: list[Spent] = []  # by each language model

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()


def result_of(reports: Sequence[CrateReport], seconds: float, *, written: bool) -> Result:
    crates = [_crate(report) for report in reports]
    unfilled = any(function.status == "placeholder" for crate in crates for function in crate.functions)
    verified = all(crate.status == "verified" and (written or not crate.edits) for crate in crates)
    status = 2 if any(not report.compiles for report in reports) else int(unfilled or not verified)
    return Result(FORMAT, status, verified, written and any(crate.edits for crate in crates), round(seconds, 3), crates)


def _location(span: Span, sources: Mapping[Path, Source]) -> Location:
    start, end = (Position(*sources[span.path].position(byte), byte) for byte in (span.start, span.end))
    return Location(str(span.path), start, end)


def _message(found: Diagnostic, sources: Mapping[Path, Source]) -> Message:
    labels = [Label(_location(span, sources), label.text) for span, label in in_crate(found, sources)]
    return Message(found.message, found.code, labels, list(found.notes))


def _function(function: FunctionReport, sources: Mapping[Path, Source]) -> FunctionResult:
    return FunctionResult(
        function.target.name,
        _STATUSES[function.status],
        _location(function.target.span, sources),
        [_message(error, sources) for error in function.errors],
        list(function.given),
        list(function.trusted),
        list(function.remainder.invariants),
        list(function.remainder.goals),
        function.drafted,
        function.cached,
        list(function.removed),
        function.counterexample,
        function.vacuous,
    )


def _crate(report: CrateReport) -> CrateResult:
    sources = report.crate.sources
    status: CrateStatus = "verified" if report.verifies else "unproved"
    return CrateResult(
        str(report.crate.root),
        "out_of_time" if report.out_of_time else status if report.compiles else "does_not_compile",
        [_function(function, sources) for function in report.functions],
        [_message(error, sources) for error in report.elsewhere],
        [_location(span, sources) for span in report.placeholders],
        list(report.warnings),
        [Edit(_location(span, sources), text) for span, text in replacements(report)],
        report.seconds,
        report.cached,
    )
