"""`verus-agent replay`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from verus_agent.agent.trace import Trace
from verus_agent.cli.messages import diagnostic, header, plural, say
from verus_agent.cli.runtime import OBLIGATIONS_REMAIN, VERIFIED
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.described import described
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.gate import Rejected, gate
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.install import present_verus
from verus_agent.verus_adapter.locate import Located, locate
from verus_agent.verus_adapter.runner import Runner, require_verdict
from verus_agent.verus_adapter.survey import CompileError
from verus_agent.verus_adapter.temporary import temporary_folder
from verus_agent.verus_adapter.toolchain import Verus


async def run(trace: Path, path: Path | None, verus: str | None, jobs: int) -> int:
    recorded = Trace.load(trace)
    crates = await locate(path) if path and recorded.cargo else []
    toolchain = present_verus(verus, crates)
    if not recorded.proved:
        say(header("rejected", "the trace holds no proof"))
        return OBLIGATIONS_REMAIN
    with temporary_folder() as folder:
        crate = await _unpacked(recorded, folder, crates, toolchain)
        runner, texts = (
            Runner(toolchain, crate, Jobs(jobs)),
            {folder / n: t.encode() for n, t in recorded.proved.items()},
        )
        if not texts.keys() <= crate.sources.keys():
            raise ToolError(f"cannot read the trace {trace}: it has proofs for a file outside its crate")
        try:
            program = await described(runner)
        except CompileError as failure:
            messages = "; ".join(found.message for found in failure.diagnostics)
            raise ToolError(f"the trace's crate does not compile: {messages}") from None
        unproved = [target for place, target in enumerate(crate.targets) if place in recorded.unproved]
        try:
            verdict = await gate(runner, program, texts, unproved)
        except (Violation, ValueError) as violation:
            say(header("rejected", str(violation)))
            return OBLIGATIONS_REMAIN
    if isinstance(verdict, Rejected):
        require_verdict(verdict.run)
        sources = {path.relative_to(folder): source for path, source in crate.with_texts(texts).sources.items()}
        for error in verdict.errors:
            say(diagnostic(error.moved(lambda span: replace(span, path=_within(span.path, folder))), sources))
        say(header("rejected", f"Verus does not verify the proofs, which were found with Verus {recorded.verus}"))
        return OBLIGATIONS_REMAIN
    for target, reliance in verdict.reliances.items():
        say(header("proved", target.name + f", given {', '.join(reliance.given)}" * bool(reliance.given)))
    for callee in verdict.trusted:
        say(header("trusted", f"the proofs call {callee}, an axiom or admitted lemma"))
    say(header("accepted", f"Verus verifies {plural(len(verdict.reliances), 'proof')} of the trace"))
    return VERIFIED


def _within(path: Path, folder: Path) -> Path:
    return path.relative_to(folder) if path.is_relative_to(folder) else path


async def _unpacked(trace: Trace, folder: Path, located: Sequence[Located], verus: Verus) -> Crate:
    """The sources are always the trace's own. `located` only says how cargo would call Verus on them."""
    for name, content in {**trace.included, **{name: text.encode() for name, text in trace.sources.items()}}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    if not trace.cargo:
        return await Located(folder / trace.root).open(verus, trace.flags)
    crates = [found for found in located if found.root.match(trace.root)]
    if len(crates) != 1:
        raise ToolError(f"the trace is of a cargo crate, which is needed for its dependencies; name its {trace.root}")
    return Crate.load(folder / trace.root, (await crates[0].open(verus, trace.flags)).invocation)
