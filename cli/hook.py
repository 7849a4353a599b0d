"""`verus-agent hook run`, when the cache cannot answer for every file."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from verus_agent.agent.memory import text_of
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.report import CrateReport, Progress, Status
from verus_agent.agent.settings import Settings
from verus_agent.cli.call import Call
from verus_agent.cli.changed_crates import crates_of, staged_version
from verus_agent.cli.changes import Changes
from verus_agent.cli.findings import findings
from verus_agent.cli.formats import concise
from verus_agent.cli.git import Refusal, committed
from verus_agent.cli.messages import diagnostic, header, say, shown
from verus_agent.cli.progress import live_progress
from verus_agent.cli.request import Request
from verus_agent.cli.result import result_of
from verus_agent.cli.runtime import ERROR, OBLIGATIONS_REMAIN, VERIFIED
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.flags import require_plain
from verus_agent.verus_adapter.install import present_verus
from verus_agent.verus_adapter.locate import Located
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.survey import CompileError


async def run(changes: Changes, check: bool, seconds: float, skip: Sequence[str]) -> int:
    """Only the check stops a commit for what is unproved, or for a fault of the tools."""
    require_plain(changes.flags, "the hook")
    request = Request(write=not check, skip=skip, flags=changes.flags, no_cache=changes.known is None)
    if os.environ.get("PRE_COMMIT") or not sys.stderr.isatty():  # pre-commit captures even what seems a terminal
        return await _run(_Hook(Call(request), changes, seconds), check)
    with live_progress() as progress:
        return await _run(_Hook(Call(replace(request, progress=progress)), changes, seconds), check)


async def _run(hook: _Hook, check: bool) -> int:
    changes = hook.changes
    try:
        crates, shared = await crates_of(changes.files, changes.roots)
    except* ToolError as errors:
        crates, shared = [], set()
        hook.fault(errors)
    for done, located in enumerate(crates):
        try:
            await (hook.check(located) if check else hook.fill(located, len(crates) - done))
        except* (ToolError, Refusal) as errors:
            hook.fault(errors)
    if changes.known:
        for state in hook.call.states.values():
            if shared.isdisjoint(map(Path, state.sources)):  # one crate's state cannot answer for such a file
                changes.known.add(state)
    return hook.status


@cache
def _before(file: Path) -> bytes:
    return committed(file).replace(b"\r", b"")


def _is_changed(target: Target) -> bool:
    return text_of(target).replace(b"\r", b"") not in _before(target.source.path)


@dataclass
class _Hook:
    call: Call
    changes: Changes
    seconds: float  # left for searches
    status: int = VERIFIED

    def fault(self, error: BaseException) -> None:
        self.call.request.progress(Progress("", ""))
        if isinstance(error, BaseExceptionGroup):
            self.fault(error.exceptions[0])
        elif self.call.request.write:
            say(header("warning", f"no proofs were filled in: {error}"))
        else:
            say(header("error", str(error)))
            self.status = ERROR

    async def fill(self, located: Located, crates_left: int) -> None:
        """Each crate gets an equal share of the time that is left."""
        settings = replace(self.call.settings(located), first=_is_changed, remembers_failures=True)
        share = settings.deadline.searching = self.seconds / crates_left
        try:
            report = await self.call.prove(located, present_verus(None, [located]), settings)
        finally:
            self.seconds = max(self.seconds - share + settings.deadline.searching, 0)
        for finding in findings(result_of([report], 0, written=True)):
            if finding.rule != "placeholder":
                say(concise(replace(finding, level="warning" if finding.level == "error" else finding.level)))
        if any(function.status in (Status.TIMED_OUT, Status.FAILED_BEFORE) for function in report.functions):
            say(header("help", f"`verus-agent prove {shown(located.root)}` searches longer, and shows what is left"))
        if report.accepted:
            names = ", ".join(map(shown, report.accepted.texts))
            say(header("proved", f"proofs were written to {names}. Review them, `git add` them and commit again"))
            self.status = OBLIGATIONS_REMAIN
        elif report.verifies and (staged := await self._staged(located)) and not staged.verifies:
            text = f"{shown(located.root)} verifies on disk, but not as it is staged. Is a proof not yet added?"
            say(header("warning", text))

    async def check(self, located: Located) -> None:
        settings = replace(self.call.settings(located), within=lambda _: False)
        staged = await self._staged(located)
        report = staged or await self.call.prove(located, present_verus(None, [located]), settings)
        if not report.verifies:
            for error in (*(error for function in report.functions for error in function.errors), *report.elsewhere):
                say(diagnostic(error, report.crate.sources))
            fault = ("does not verify" if report.compiles else "does not compile") + " as it is staged" * bool(staged)
            say(header("error", f"{shown(located.root)} {fault}"))
            self.status = max(self.status, OBLIGATIONS_REMAIN if report.compiles else ERROR)

    async def _staged(self, located: Located) -> CrateReport | None:
        """A verdict on the text that would be committed, if that is not the text on disk."""
        if self.changes.index is None or self.changes.is_staged(located.read().texts):
            return None
        verus = present_verus(None, [located])
        if (crate := staged_version(await located.open(verus, self.changes.flags), self.changes.index)) is None:
            return None
        try:
            return await prove_crate(Runner(verus, crate, self.call.jobs), Settings(within=lambda _: False))
        except CompileError as error:
            return CrateReport(crate, elsewhere=error.diagnostics, compiles=False)
