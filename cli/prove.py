"""`verus-agent prove`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import trio

from verus_agent.agent.fill import fill_crate
from verus_agent.agent.gym import is_named
from verus_agent.agent.prover import Settings, prove_crate
from verus_agent.agent.report import Progress, Status
from verus_agent.agent.schemas.store import Library
from verus_agent.cli.messages import diagnostic, header, say, shown
from verus_agent.cli.outcome import describe, summary
from verus_agent.cli.patches import patch
from verus_agent.cli.progress import live_progress
from verus_agent.cli.runtime import ERROR, OBLIGATIONS_REMAIN, VERIFIED
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.crate import Crate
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
    fill: bool,
    library: Path | None,
    no_library: bool,
    verus: str | None,
    jobs: int,
    flags: Sequence[str],
    **search: Any,  # noqa: ANN401 - fields of `Settings`
) -> int:
    started, limiter = trio.current_time(), Jobs(jobs)
    crates = await locate(path)
    store = None if no_library else Library(library) if library else Library.of_project(path)
    settings = Settings(functions, library=store, learns=not (diff or check), **search)
    _require_named(crates, functions)
    toolchain, reports = find_verus(verus), []
    for located in crates:
        try:
            with live_progress() as emit:
                if located.cargo_target:
                    emit(Progress("", f"building the dependencies of {shown(located.root)}"))
                crate = await located.open(toolchain, flags)
                report = await (fill_crate if fill else prove_crate)(
                    Runner(toolchain, crate, limiter), settings, located.only, emit
                )
        except CompileError as error:
            say(compile_errors(error, crate), err=True)
            return ERROR
        if diff:
            sys.stdout.buffer.write(patch(report))
        elif report.accepted and not check:
            write(crate, report.accepted)
        for text in describe(report):
            say(text, err=diff)
        reports.append(report)
    say(summary(reports, trio.current_time() - started, written=not (diff or check)), err=diff)
    on_disk = all(report.verifies and not (report.accepted and (diff or check)) for report in reports)
    unfilled = any(function.status is Status.PLACEHOLDER for report in reports for function in report.functions)
    return VERIFIED if on_disk and not unfilled else OBLIGATIONS_REMAIN


def compile_errors(error: CompileError, crate: Crate) -> str:
    messages = [diagnostic(found, crate.sources) for found in error.diagnostics]
    return "\n".join([*messages, header("error", f"{shown(crate.root)} does not compile")])


def _require_named(crates: Sequence[Located], functions: Sequence[str]) -> None:
    if functions:
        targets = [t for found in crates for t in found.read().targets]
        for name in functions:
            if not any(is_named(target, name) for target in targets):
                raise ToolError(f"there is no function named `{name}`")
