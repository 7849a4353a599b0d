"""Proves a crate: survey, search every failing function at once, and put what was found to the gate."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import trio

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.premises.index import Premises
from verus_agent.agent.report import CrateReport, FunctionReport, Progress, Status
from verus_agent.agent.search import Found, Proof, Search
from verus_agent.agent.submission import submit
from verus_agent.verus_adapter.checker import Checker
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.plain import Plain
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.render import render
from verus_agent.verus_adapter.runner import Outcome, Runner
from verus_agent.verus_adapter.survey import Survey, blame, placeholders, survey
from verus_agent.verus_adapter.switchboard import Switchboard
from verus_agent.verus_adapter.syntax.tokens import ParseError

DEFAULT_SECONDS = 30.0
_FRONT_END_PASSES = 10


@dataclass(frozen=True)
class Settings:
    functions: Sequence[str] = ()  # all, if empty
    timeout: float | None = None
    seed: int = 0
    checker: str = "switchboard"

    def wants(self, target: Target) -> bool:
        return not self.functions or any(is_named(target, name) for name in self.functions)


def is_named(target: Target, name: str) -> bool:
    return f"::{target.name}".endswith("::" + name.removeprefix("crate::"))


async def prove_crate(
    runner: Runner,
    settings: Settings,
    only: Path | None = None,
    emit: Callable[[Progress], None] = lambda _: None,
    original: Program | None = None,
) -> CrateReport:
    """Writes nothing. Raises `CompileError` if the crate does not compile. For `original`, see `Premises`."""
    emit(Progress("", "running Verus"))
    surveyed = await survey(runner)
    wanted = [t for t in surveyed.failing if settings.wants(t) and only in (None, t.source.path) and _editable(t)]
    seconds = settings.timeout or max(DEFAULT_SECONDS, _FRONT_END_PASSES * surveyed.first.front_end_seconds)
    checkers: list[Checker] = [Switchboard(surveyed)] if settings.checker == "switchboard" else []
    definitions = Definitions(runner.crate, surveyed.program)
    search = Search(
        surveyed,
        definitions,
        Premises(runner.crate, list(surveyed.failing), definitions, runner.verus, original),
        [*checkers, Plain(surveyed)],
        seconds,
        settings.seed,
        lambda target, doing: emit(Progress(target.name, doing)),
    )
    found: dict[Target, Found] = {}

    async def run(target: Target) -> None:
        found[target] = await search.run(target, seconds)
        emit(Progress(target.name, ""))

    emit(Progress("", f"searching in {len(wanted)} of {len(surveyed.failing)} failing functions"))
    async with trio.open_nursery() as nursery:
        for target in wanted:
            nursery.start_soon(run, target)
    emit(Progress("", "checking with Verus"))
    accepted, proved = await submit(search, {target: found[target] for target in wanted})
    partial = {target: found[target].partial for target in wanted if target not in proved}
    left = await _obligations_left(surveyed, partial, seconds)
    reports = []
    for target, errors in surveyed.failing.items():
        if accepted and target in proved:
            reliance = accepted.reliances[target]
            reports.append(FunctionReport(target, Status.PROVED, (), reliance.given, reliance.trusted))
        elif target not in found:
            reports.append(FunctionReport(target, Status.SKIPPED, errors))
        else:
            status = Status.TIMED_OUT if found[target].timed_out else Status.FAILED
            reports.append(FunctionReport(target, status, left.get(target) or errors))
    emit(Progress("", ""))
    return CrateReport(runner.crate, reports, surveyed.elsewhere, accepted, list(placeholders(surveyed)))


def _editable(target: Target) -> bool:
    """Another macro may repeat or rewrite its text, and text that we cannot parse we cannot add to."""
    try:
        return not target.function.scope.in_macro and bool(target.function.signature and target.function.body)
    except ParseError:
        return False


async def _obligations_left(
    surveyed: Survey, partial: Mapping[Target, Proof], seconds: float
) -> dict[Target, list[Diagnostic]]:
    """What still fails with each function's best steps in place, which says more than what failed at first."""
    partial = {target: steps for target, steps in partial.items() if steps}
    left: dict[Target, list[Diagnostic]] = {}
    if partial:
        runner = surveyed.runner
        edits = [edit for target, steps in partial.items() for edit in render(target, steps)]
        patch = Patch(runner.crate.sources, edits + surveyed.isolate(partial))
        with trio.move_on_after(seconds):
            async with runner.jobs.one():
                run = await runner.try_out(patch, map(surveyed.module, partial))
            for error in run.errors if run.outcome is Outcome.FAILED else ():
                target, moved = blame(runner, patch, error)
                if target and not patch.blamed(error):
                    left.setdefault(target, []).append(moved)
    return left
