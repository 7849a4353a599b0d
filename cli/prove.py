"""`verus-agent prove`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from verus_agent.agent.report import CrateReport
from verus_agent.cli.advisers import accounts
from verus_agent.cli.call import Call
from verus_agent.cli.messages import diagnostic, header, say, shown
from verus_agent.cli.outcome import describe, repair_advice, summary
from verus_agent.cli.patches import patch
from verus_agent.cli.progress import live_progress
from verus_agent.cli.request import Request
from verus_agent.cli.result import Result
from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.survey import CompileError


async def run(
    diff: bool,
    check: bool,
    output_format: str,
    page: Path | None,
    **options: Any,  # noqa: ANN401 - fields of `Request`
) -> int:
    if page:
        from verus_agent.cli.page import require_page_path, write_page

        require_page_path(page)

    def show(report: CrateReport) -> None:
        if diff:
            sys.stdout.buffer.write(patch(report))
        if output_format == "full" and not report.compiles:
            say(compile_errors(CompileError(report.elsewhere), report.crate, advises=not options["repair"]), err=True)
        elif output_format == "full":
            for text in describe(report, repaired=options["repair"]):
                say(text, err=diff)

    with live_progress() as progress:
        call = Call(Request(write=not (diff or check), keep_traces=bool(page), progress=progress, **options))
        result = await call.run(show)
    if output_format != "full":
        _show_for_tools(result, output_format, err=diff)
    for account in accounts(result.spent):
        say(account, err=True)
    if all(report.compiles for report in call.reports):
        text = summary(call.reports, result.seconds, written=call.request.write)
        say(text, err=diff or output_format not in ("full", "concise"))
    if page:
        write_page(page, call.reports)
    return result.exit_status


def _show_for_tools(result: Result, output_format: str, *, err: bool) -> None:
    from verus_agent.cli.findings import findings
    from verus_agent.cli.formats import DOCUMENTS, LINES

    if output_format in DOCUMENTS:
        sys.stdout.buffer.write(DOCUMENTS[output_format](result).encode() + b"\n")
    else:
        for finding in findings(result):
            say(LINES[output_format](finding), err=err)


def compile_errors(error: CompileError, crate: Crate, *, advises: bool = False) -> str:
    messages = []
    for found in error.diagnostics:
        target = next(map(crate.target_at, found.spans), None) if advises else None
        advice = repair_advice(target, [found]) if target else ()
        messages.append(diagnostic(replace(found, notes=(*found.notes, *advice)), crate.sources))
    return "\n".join([*messages, header("error", f"{shown(crate.root)} does not compile")])
