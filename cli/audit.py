"""`verus-agent audit`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from verus_agent.cli.messages import diagnostic, header, say
from verus_agent.cli.prove import compile_errors
from verus_agent.cli.runtime import ERROR, OBLIGATIONS_REMAIN, VERIFIED
from verus_agent.verus_adapter.audit import audit, pair_up
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.diagnostics import Diagnostic, Label
from verus_agent.verus_adapter.gate import Rejected
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.install import present_verus
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.survey import CompileError
from verus_agent.verus_adapter.syntax.source import Source, Span


async def run(before: Path, after: Path, verus: str | None, jobs: int, flags: Sequence[str]) -> int:
    pairing = await pair_up(before, after)
    toolchain, limiter = present_verus(verus, pairing.crates), Jobs(jobs)
    trusted: list[str] = []

    def refuse(errors: Sequence[Diagnostic], reason: str) -> int:
        def move(span: Span) -> Span:
            return Span(pairing.counterpart(span.path), span.start, span.end)

        moved = [error.moved(move) for error in errors]
        paths = {span.path for error in moved for span in error.spans if span.path.is_file()}
        sources = {path: Source(path, path.read_bytes()) for path in paths}
        say("\n".join([*(diagnostic(error, sources) for error in moved), header("rejected", reason)]))
        return OBLIGATIONS_REMAIN

    try:
        pairing.check_text()
        for located in pairing.crates:
            crate = await located.open(toolchain, flags)
            verdict = await audit(Runner(toolchain, crate, limiter), pairing)
            if isinstance(verdict, Rejected):
                return refuse(verdict.errors, "the change only adds proof text, but Verus does not verify it")
            trusted += verdict.trusted
    except Violation as violation:
        error = Diagnostic("error", str(violation), "", (Label(violation.span, "", True),))
        return refuse([error], "the change is more than a proof")
    except CompileError as error:
        say(compile_errors(error, crate), err=True)
        return ERROR
    for name in dict.fromkeys(trusted):
        say(header("trusted", f"the new proof calls {name}, an axiom or admitted lemma"))
    say(header("accepted", "the change only adds proof text, and Verus verifies it"))
    return VERIFIED
