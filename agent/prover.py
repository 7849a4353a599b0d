"""Proves a crate: survey, search every failing function at once, and put what was found to the gate."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import trio

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.report import CrateReport, FunctionReport, Progress, Status
from verus_agent.agent.search import Found, Proof, Search
from verus_agent.verus_adapter.checker import Checker
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.gate import Accepted, gate
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.plain import Plain
from verus_agent.verus_adapter.render import render
from verus_agent.verus_adapter.runner import Outcome, Runner, require_verdict
from verus_agent.verus_adapter.survey import Survey, blame, survey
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
) -> CrateReport:
    """Writes nothing. Raises `CompileError` if the crate does not compile."""
    emit(Progress("", "running Verus"))
    surveyed = await survey(runner)
    wanted = [t for t in surveyed.failing if settings.wants(t) and only in (None, t.source.path) and _editable(t)]
    seconds = settings.timeout or max(DEFAULT_SECONDS, _FRONT_END_PASSES * surveyed.first.front_end_seconds)
    checkers: list[Checker] = [Switchboard(surveyed)] if settings.checker == "switchboard" else []
    search = Search(
        Definitions(runner.crate, surveyed.program),
        [*checkers, Plain(surveyed)],
        seconds,
        settings.seed,
        lambda target, doing: emit(Progress(target.name, doing)),
    )
    found: dict[Target, Found] = {}

    async def run(target: Target) -> None:
        found[target] = await search.run(target)
        emit(Progress(target.name, ""))

    emit(Progress("", f"searching in {len(wanted)} of {len(surveyed.failing)} failing functions"))
    async with trio.open_nursery() as nursery:
        for target in wanted:
            nursery.start_soon(run, target)
    emit(Progress("", "checking with Verus"))
    options = {target: list(found[target].proofs) for target in wanted if found[target].proofs}
    accepted = await _accept(surveyed, search, options)
    partial = {target: found[target].partial for target in wanted if target not in options}
    left = await _obligations_left(surveyed, partial, seconds)
    reports = []
    for target, errors in surveyed.failing.items():
        if accepted and target in options:
            reliance = accepted.reliances[target.name]
            reports.append(FunctionReport(target, Status.PROVED, (), reliance.given, reliance.trusted))
        else:
            status = (
                Status.SKIPPED
                if target not in found
                else Status.TIMED_OUT
                if found[target].timed_out
                else Status.FAILED
            )
            reports.append(FunctionReport(target, status, left.get(target) or errors))
    emit(Progress("", ""))
    return CrateReport(runner.crate, reports, surveyed.elsewhere, accepted)


def _editable(target: Target) -> bool:
    """Another macro may repeat or rewrite its text, and text that we cannot parse we cannot add to."""
    try:
        return not target.function.scope.in_macro and bool(target.function.signature and target.function.body)
    except ParseError:
        return False


def _patch(surveyed: Survey, proofs: Mapping[Target, Proof]) -> Patch:
    return Patch(surveyed.runner.crate.sources, [e for target, proof in proofs.items() for e in render(target, proof)])


async def _accept(surveyed: Survey, search: Search, options: dict[Target, list[Proof]]) -> Accepted | None:
    """Leaves in `options` the functions that the gate accepts. A proof that it refuses gives way to a fuller one."""
    patience = max(search.seconds, _FRONT_END_PASSES * surveyed.first.seconds)
    refilled: set[Target] = set()  # their proof is a fuller one, to be shrunk again once it passes
    reshrunk: set[Target] = set()
    while options:
        patch = _patch(surveyed, {target: proofs[0] for target, proofs in options.items()})
        unproved = [target for target in surveyed.failing if target not in options]
        try:
            verdict = await gate(surveyed.runner, surveyed.program, patch.texts, unproved, patience * len(options))
        except Violation as violation:
            places = (violation.span, patch.original(violation.span))
            refused = {surveyed.runner.crate.target_at(span) for span in places}
        else:
            if isinstance(verdict, Accepted):
                due = [target for target in options if target in refilled - reshrunk]
                if not due:
                    return verdict
                for target in due:
                    options[target].insert(0, await search.reshrink(target, options[target][0]))
                reshrunk.update(due)
                continue
            if verdict.run.outcome is Outcome.CRASHED:
                require_verdict(verdict.run)
            refused = {blame(surveyed.runner, patch, error)[0] for error in verdict.errors}
        for target in [target for target in options if target in refused] or list(options):
            refilled.add(target)
            del options[target][0]
            if not options[target]:
                del options[target]
    return None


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
