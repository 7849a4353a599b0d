"""Runs Verus on a patched copy of a crate, and says in typed values what happened."""

import contextlib
import errno
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path

import msgspec
import trio

from verus_agent.verus_adapter import shims
from verus_agent.verus_adapter.budget import Jobs, Meter
from verus_agent.verus_adapter.crate import Crate, Target, option
from verus_agent.verus_adapter.diagnostics import Diagnostic, Kind, parse_diagnostics
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.process import Finished, execute
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.scratch import Scratch, scratch_copy
from verus_agent.verus_adapter.smtlog import Query, parse_log
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tokens import Lexeme, flatten
from verus_agent.verus_adapter.toolchain import Verus, mismatch
from verus_agent.verus_adapter.vir import Entry

_VIR = ("--log", "vir", "--log", "vir-option=no_span+no_type")
_UNLOGGABLE = "invalid atom"
# Loading vstd faults in memory a page at a time. Huge pages take a quarter off a small run.
_TUNING = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864"}
_HASTY = ("--no-erasure-check", "--no-lifetime", "--no-auto-recommends-check", "--cap-lints=allow")
_LIMIT = "VERUS_AGENT_RUN_TIMEOUT"
_LEAST_SECONDS, _BYTES_PER_SECOND = 600, 1000
_DISK_FULL = (f"(os error {errno.ENOSPC})", f"(os error {errno.EDQUOT})", "kind: StorageFull", "kind: QuotaExceeded")


class Outcome(Enum):
    VERIFIED = "verified"
    FAILED = "failed"
    DID_NOT_COMPILE = "did not compile"
    TIMED_OUT = "timed out"
    CRASHED = "crashed"


class _Results(msgspec.Struct, rename="kebab"):
    success: bool = False  # absent from a filtered run
    encountered_error: bool = True
    errors: int = 0
    encountered_vir_error: bool = False


class _Phase(msgspec.Struct):
    total: int = 0


class _Verification(msgspec.Struct):
    vir: _Phase = msgspec.field(default_factory=_Phase)


class _Times(msgspec.Struct):
    rust: _Phase = msgspec.field(default_factory=_Phase)
    verification: _Verification = msgspec.field(default_factory=_Verification)


class _Summary(msgspec.Struct, rename="kebab"):
    verification_results: _Results
    times_ms: _Times = msgspec.field(default_factory=_Times)

    @property
    def front_end_seconds(self) -> float:
        return (self.times_ms.rust.total + self.times_ms.verification.vir.total) / 1000


@dataclass(frozen=True)
class Run:
    """Spans are those of the patched text."""

    outcome: Outcome
    diagnostics: Sequence[Diagnostic] = ()
    output: str = ""  # what was not a diagnostic
    seconds: float = 0.0
    front_end_seconds: float = 0.0
    program: Program | None = None

    @property
    def errors(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics if found.level.startswith("error")]


@dataclass(frozen=True)
class Lowering:
    """The queries that Verus would ask. Nothing solved them, so there is no outcome to mistake for a proof."""

    complete: bool
    diagnostics: Sequence[Diagnostic]
    queries: Sequence[Query]


@dataclass
class Runner:
    verus: Verus
    crate: Crate
    jobs: Jobs
    meter: Meter = field(default_factory=Meter)
    focus: tuple[str, ...] = ()  # modules to which a rehearsal is confined; the gate calls no such run exact
    _loggable: bool = True

    def on(self, crate: Crate) -> Runner:
        """The same runner, for another version of the crate's text."""
        return replace(self, crate=crate)

    async def verify(self, patch: Patch, *, timeout: float = math.inf) -> Run:
        """A plain, unfiltered run with the user's flags, which also reports the program's types."""
        threads = ("--num-threads", str(self.jobs.count))
        if self._loggable:
            run = await self._run(patch, patch.texts, [*threads, *_VIR], timeout)
            if not (run.outcome is Outcome.CRASHED and _UNLOGGABLE in run.output):
                return run
            self._loggable = False
        run = await self._run(patch, patch.texts, threads, timeout)
        return replace(run, program=(await self.describe(patch)).program)

    async def describe(self, patch: Patch) -> Run:
        """Types and names only. Verus cannot log a string that holds a quote, so such strings are blanked."""
        texts = {path: patch.texts.get(path, source.text) for path, source in self.crate.sources.items()}
        blanked = {s.path: _blank_strings(Source(s.path, texts[s.path])) for s in self.crate.parsed}
        run = await self._run(patch, blanked, ["--no-verify", "--no-lifetime", *_VIR], math.inf)
        return replace(run, outcome=Outcome.FAILED) if run.outcome is Outcome.VERIFIED else run

    async def try_out(self, patch: Patch, modules: Iterable[str], functions: str = "") -> Run:
        """A quick run over some modules that reports many errors. The caller holds the job.

        `functions` is a pattern for those that matter. Verus takes one only together with a single module.
        """
        flags = [*_HASTY, *(only := _only(modules)), "--multiple-errors", "20", "--num-threads", "1"]
        flags += [f"--verify-function={functions}"] if functions and len(only) == 1 else []
        with scratch_copy(self.crate, patch.texts) as scratch:
            return await self._execute(scratch, flags, filtered=True)

    async def lower(self, patch: Patch, modules: Iterable[str]) -> Lowering:
        """The caller holds the job."""
        flags = [*_HASTY, *_only(modules), "--log", "smt", "--num-threads", str(self.jobs.count)]
        with scratch_copy(self.crate, patch.texts) as scratch:
            idle = {"VERUS_Z3_PATH": str(shims.install("idle_solver", scratch.folder))}
            run = await self._execute(scratch, flags, idle, filtered=True)
            if run.outcome is Outcome.TIMED_OUT:  # with no solver at work, no candidate is to blame
                require_verdict(run)
            # The log of a run that crashed may stop anywhere.
            logs = sorted((scratch.folder / "logs").glob("*.smt2")) if run.outcome is not Outcome.CRASHED else []
            queries = [query for log in logs for query in parse_log(log.read_text(errors="replace"), scratch.span)]
        return Lowering(run.outcome is Outcome.VERIFIED, run.diagnostics, queries)

    async def _run(self, patch: Patch, texts: Mapping[Path, bytes], flags: Sequence[str], timeout: float) -> Run:
        async with self.jobs.one():
            with scratch_copy(self.crate, texts) as scratch:
                flags = [*flags, *_only(self.focus), "--time", "--no-auto-recommends-check"]
                run = await self._execute(scratch, flags, filtered=bool(self.focus), timeout=timeout)
                if run.outcome is Outcome.CRASHED and (error := await mismatch(self.verus, run.output)):
                    raise error
                return replace(run, program=self._program(patch, scratch))

    def _program(self, patch: Patch, scratch: Scratch) -> Program | None:
        def locate(entry: Entry) -> Target | None:
            span = scratch.span(entry.file, entry.line, entry.column) if entry.file.startswith("/") else None
            return self.crate.target_at(patch.original(span)) if span and not patch.is_new(span) else None

        path = scratch.folder / "logs" / "crate.vir"
        log = path.read_text(errors="replace") if path.exists() else ""
        return Program(log, locate, self.crate.parsed) if "\n(arch_word_bits" in log[-200:] else None

    async def _execute(
        self,
        scratch: Scratch,
        flags: Sequence[str],
        env: Mapping[str, str] = {},
        *,
        filtered: bool,
        timeout: float = math.inf,
    ) -> Run:
        invocation = self.crate.invocation
        self.meter.verus_runs += 1
        ours = [*flags, "--output-json", "--error-format=json", f"--log-dir={scratch.folder / 'logs'}"]
        command = [str(self.verus.program), *invocation.arguments, *_unless_given(ours, invocation.arguments)]
        command += [f"--out-dir={scratch.folder}", str(scratch.root)]
        env = {**_TUNING, **invocation.env, "RUSTC_ICE": "0", "TMPDIR": str(scratch.folder), **env}
        started, timeout = trio.current_time(), min(timeout, _longest_run(self.crate))
        with trio.move_on_after(timeout):
            run = _read(await execute(command, cwd=invocation.cwd, env=env), scratch, filtered=filtered)
            said = [run.output, *(error.message for error in run.errors)]
            if run.outcome is not Outcome.VERIFIED and any(sign in text for text in said for sign in _DISK_FULL):
                raise ToolError(f"no space is left in {scratch.folder.parent}; free some, or set TMPDIR")
            return replace(run, seconds=trio.current_time() - started)
        return Run(Outcome.TIMED_OUT, seconds=timeout)


def _longest_run(crate: Crate) -> float:
    """After so many seconds, Verus is taken to hang."""
    if not (given := os.environ.get(_LIMIT)):
        return _LEAST_SECONDS + sum(len(source.text) for source in crate.sources.values()) / _BYTES_PER_SECOND
    with contextlib.suppress(ValueError):
        if float(given) > 0:
            return float(given)
    raise ToolError(f"{_LIMIT} must be a positive number of seconds, not `{given}`")


def _only(modules: Iterable[str]) -> list[str]:
    return [f"--verify-only-module={module}" if module else "--verify-root" for module in sorted(set(modules))]


def _unless_given(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """Verus refuses an option that is given twice, and the user's value wins."""
    kept, rest = [], iter(ours)
    for flag in rest:
        value = [next(rest)] if flag in ("--num-threads", "--multiple-errors") else []
        if option(theirs, flag.partition("=")[0]) is None:
            kept += [flag, *value]
    return kept


def _read(finished: Finished, scratch: Scratch, *, filtered: bool = False) -> Run:
    diagnostics, output = parse_diagnostics(finished.stderr, scratch.original)
    run = Run(Outcome.CRASHED, diagnostics, output)
    try:
        summary = msgspec.json.decode(finished.stdout[max(finished.stdout.find("{\n"), 0) :], type=_Summary)
    except msgspec.DecodeError:
        summary = _Summary(_Results())
    results = summary.verification_results
    if finished.status < 0:
        return replace(run, output=f"{output}\nit was ended by signal {-finished.status}".strip())
    if "panicked at" in output or (finished.status and not run.errors):
        return run
    if not run.errors:
        passed = not results.encountered_error if filtered else results.success
        outcome = Outcome.VERIFIED if passed else Outcome.CRASHED
    else:
        # A custom message can stand for any obligation, but only if some query failed.
        custom = results.errors > 0 and not results.encountered_vir_error
        proof_errors = all(e.kind is not Kind.OTHER or (custom and not e.code) for e in run.errors)
        outcome = Outcome.FAILED if proof_errors else Outcome.DID_NOT_COMPILE
    return replace(run, outcome=outcome, front_end_seconds=summary.front_end_seconds)


def _blank_strings(source: Source) -> bytes:
    text = bytearray(source.text)
    for token in flatten(source.tokens):
        if token.kind is Lexeme.LITERAL and '"' in token.text and token.text[-1] != "'":
            start, end = text.index(b'"', token.start) + 1, text.rindex(b'"', 0, token.end)
            if any(byte in b'"\\' or byte < 32 for byte in text[start:end]):
                text[start:end] = bytes(byte if byte in b"\r\n" or byte > 127 else 95 for byte in text[start:end])
    return bytes(text)


def require_verdict(run: Run) -> None:
    """Raises unless Verus got as far as saying something about the code."""
    if run.outcome is Outcome.TIMED_OUT:
        raise ToolError(f"Verus did not finish in {run.seconds:.0f} s; if it needs longer, set {_LIMIT}")
    if run.outcome is Outcome.CRASHED:
        said = "\n".join([*(error.message for error in run.errors), run.output]).strip()
        raise ToolError(f"Verus stopped without a result:\n{said[-3000:]}")
