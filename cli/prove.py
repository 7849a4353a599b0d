"""`verus-agent prove`."""

from __future__ import annotations

import sys
from typing import Any

from verus_agent.agent.report import CrateReport
from verus_agent.cli.api import Call
from verus_agent.cli.messages import diagnostic, header, say, shown
from verus_agent.cli.outcome import describe, summary
from verus_agent.cli.patches import patch
from verus_agent.cli.progress import live_progress
from verus_agent.cli.request import Request
from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.survey import CompileError


async def run(diff: bool, check: bool, **options: Any) -> int:  # noqa: ANN401 - fields of `Request`
    def show(report: CrateReport) -> None:
        if not report.compiles:
            return say(compile_errors(CompileError(report.elsewhere), report.crate), err=True)
        if diff:
            sys.stdout.buffer.write(patch(report))
        for text in describe(report):
            say(text, err=diff)
        return None

    with live_progress() as progress:
        call = Call(Request(write=not (diff or check), progress=progress, **options))
        result = await call.run(show)
    if all(report.compiles for report in call.reports):
        say(summary(call.reports, result.seconds, written=call.request.write), err=diff)
    return result.exit_status


def compile_errors(error: CompileError, crate: Crate) -> str:
    messages = [diagnostic(found, crate.sources) for found in error.diagnostics]
    return "\n".join([*messages, header("error", f"{shown(crate.root)} does not compile")])
