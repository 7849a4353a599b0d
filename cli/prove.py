"""`verus-agent prove`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import trio

from verus_agent.agent.gym import is_named
from verus_agent.agent.prover import Settings, prove_crate
from verus_agent.agent.report import CrateReport, FunctionReport, Progress, Status
from verus_agent.cli.messages import diagnostic, header, place, plural, say, shown
from verus_agent.cli.patches import lines_added, patch
from verus_agent.cli.progress import live_progress
from verus_agent.cli.runtime import ERROR, OBLIGATIONS_REMAIN, VERIFIED
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.diagnostics import Diagnostic, Label
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.locate import Located, locate
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.survey import CompileError
from verus_agent.verus_adapter.toolchain import find_verus
from verus_agent.verus_adapter.writeback import write


async def run(
    path: Path,
    functions: Sequence[str],
    diff: bool,
    check: bool,
    timeout: float | None,
    seed: int,
    checker: str,
    verus: str | None,
    jobs: int,
    flags: Sequence[str],
) -> int:
    started, settings, limiter = trio.current_time(), Settings(functions, timeout, seed, checker), Jobs(jobs)
    crates = await locate(path)
    _require_named(crates, functions)
    toolchain, reports = find_verus(verus), []
    for located in crates:
        try:
            with live_progress() as emit:
                if located.cargo_target:
                    emit(Progress("", f"building the dependencies of {shown(located.root)}"))
                crate = await located.open(toolchain, flags)
                report = await prove_crate(Runner(toolchain, crate, limiter), settings, located.only, emit)
        except CompileError as error:
            say(compile_errors(error, crate), err=True)
            return ERROR
        if diff:
            sys.stdout.buffer.write(patch(report))
        elif report.accepted and not check:
            write(crate, report.accepted)
        for text in _describe(report):
            say(text, err=diff)
        reports.append(report)
    say(_summary(reports, trio.current_time() - started, written=not (diff or check)), err=diff)
    on_disk = all(report.verifies and not (report.accepted and (diff or check)) for report in reports)
    return VERIFIED if on_disk else OBLIGATIONS_REMAIN


def compile_errors(error: CompileError, crate: Crate) -> str:
    messages = [diagnostic(found, crate.sources) for found in error.diagnostics]
    return "\n".join([*messages, header("error", f"{shown(crate.root)} does not compile")])


def _require_named(crates: Sequence[Located], functions: Sequence[str]) -> None:
    if functions:
        targets = [t for found in crates for t in found.read().targets]
        for name in functions:
            if not any(is_named(target, name) for target in targets):
                raise ToolError(f"there is no function named `{name}`")


def _describe(report: CrateReport) -> list[str]:
    sources = report.crate.sources
    texts = [
        header("warning", f"a placeholder stands for a proof at {place(span, sources)}") for span in report.placeholders
    ]
    for function in report.functions:
        if function.status is Status.PROVED:
            given = f", given {', '.join(function.given)}" if function.given else ""
            texts.append(
                header("proved", f"{function.target.name}{given}") + f"  {place(function.target.span, sources)}"
            )
            texts += [f"  it calls {name}, which is trusted without proof" for name in function.trusted]
    for function in report.functions:
        if function.status is not Status.PROVED:
            texts += [diagnostic(found, sources) for found in _failures(function)]
    return texts + [diagnostic(found, sources) for found in report.elsewhere]


def _failures(function: FunctionReport) -> list[Diagnostic]:
    name = function.target.name
    unmeasured = Diagnostic("error", "loop must have a decreases clause", "", (Label(function.target.span, "", True),))
    *first, last = function.left or [unmeasured]
    notes = [f"note: {function.status.value} for `{name}`, which is unchanged"]
    notes += ["help: a larger --timeout gives the search longer"] * (function.status is Status.TIMED_OUT)
    return [*first, replace(last, notes=(*last.notes, *notes))]


def _summary(reports: Sequence[CrateReport], seconds: float, *, written: bool) -> str:
    functions = [function for report in reports for function in report.functions]
    proved = sum(function.status is Status.PROVED for function in functions)
    parts = []
    if proved:
        lines = plural(sum(map(lines_added, reports)), "line")
        parts.append(f"{plural(proved, 'function')} proved ({lines} {'added' if written else 'to add'})")
    if proved < len(functions):
        parts.append(f"{plural(len(functions) - proved, 'function')} unproved")
    elif all(report.verifies for report in reports):
        parts.append("everything verifies" if written or not proved else "nothing written")
    else:
        parts.append("obligations remain")
    return f"{'; '.join(parts)} in {seconds:.1f} s"
