"""Mends broken proofs, by the least that will do: edits of the failing parts, new text, or new text in their place."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import trio

from verus_agent.agent.prover import prove_crate, prove_surveyed
from verus_agent.agent.report import CrateReport, FunctionReport, Progress, Seconds, Status
from verus_agent.agent.settings import Settings, identity
from verus_agent.agent.upkeep.diagnosis import Diagnosis, diagnose
from verus_agent.agent.upkeep.renames import compiling
from verus_agent.agent.versions import Version
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.described import described
from verus_agent.verus_adapter.edits import Edit
from verus_agent.verus_adapter.gate import Accepted, gate_repair
from verus_agent.verus_adapter.guard.parts import removal
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.removed import edited_functions, lost_asserts, removed_parts
from verus_agent.verus_adapter.runner import Outcome, Runner, require_verdict
from verus_agent.verus_adapter.survey import CompileError, Survey


async def repair_crate(
    runner: Runner, settings: Settings, only: Path | None = None, emit: Callable[[Progress], None] = lambda _: None
) -> CrateReport:
    """As `prove_crate`, but proof text that fails may also go. A function that is not mended keeps its text."""
    emit(Progress("", "running Verus"))
    started, wants = trio.current_time(), partial(settings.wants, only=only)
    with trio.move_on_at(settings.deadline.end) as scope:
        start, surveyed = await compiling(runner, wants)
    seconds = trio.current_time() - started
    if scope.cancelled_caught:
        return CrateReport(runner.crate, seconds=Seconds(seconds), out_of_time=True)
    report = await _Repair(runner, settings, only, emit, start, surveyed, start).run(wants)
    emit(Progress("", ""))
    return replace(report, seconds=Seconds(seconds, trio.current_time() - started - seconds))


@dataclass
class _Repair:
    """Its functions are those of the user's text, unless they come from the survey."""

    runner: Runner
    settings: Settings
    only: Path | None
    emit: Callable[[Progress], None]
    start: Version  # the first that compiles
    surveyed: Survey  # of that
    best: Version
    mended: set[Target] = field(default_factory=set)

    async def run(self, wants: Callable[[Target], bool]) -> CrateReport:
        start, surveyed, settings = self.start, self.surveyed, self.settings
        self.emit(Progress("", "looking for proof text that fails"))
        budget = settings.deadline.bound(settings.budget(surveyed.first.front_end_seconds), surveyed.first.seconds)
        diagnoses = await diagnose(surveyed, [*filter(wants, surveyed.failing)], budget)
        mends = {start.was[target]: found.mend for target, found in diagnoses.items() if found.mend}
        rest = [start.was[target] for target in surveyed.failing if wants(target) and start.was[target] not in mends]
        report = await prove_surveyed(surveyed, self._confined(rest), self.only, self.emit)
        proved = {start.was[found.target] for found in report.functions if found.status is Status.PROVED}
        inserted = start.edited(report.accepted.texts if report.accepted else {})
        self.best = inserted.taking(mends, start.patched(edit for edits in mends.values() for edit in edits))
        self.mended = {*proved, *mends}
        await self._replace(diagnoses)
        if start.texts or self.mended != proved:
            accepted = await self._submit()
            if accepted or start.texts:
                return await self._amended(report, accepted)
        return self._moved(report)

    def _confined(self, targets: Collection[Target]) -> Settings:
        chosen = set(map(identity, targets))
        return replace(self.settings, within=lambda target: identity(target) in chosen)

    async def _replace(self, diagnoses: Mapping[Target, Diagnosis]) -> None:
        """Takes out ever more of what fails, and searches for the proof that is then missing."""
        options = {target: found.removals for target, found in diagnoses.items()}
        while options := {t: left for t, left in options.items() if left and self.start.was[t] not in self.mended}:
            going = [self.start.was[target] for target in options]
            edits: list[Edit] = [edit for target, left in options.items() for edit in removal(target, left.pop(0))]
            opened = self.best.taking(going, self.start.patched(edits))
            try:
                report = await prove_crate(self.runner.on(opened.crate), self._confined(going), self.only, self.emit)
            except CompileError:
                continue
            if report.out_of_time:
                return
            failing = {found.target for found in report.functions if found.status is not Status.PROVED}
            won = {target for target in going if opened.now[target] not in failing}
            self.best = opened.edited(report.accepted.texts if report.accepted else {}).taking(
                {*going} - won, self.best
            )
            self.mended |= won

    async def _submit(self) -> Accepted | None:
        """Gates the whole change from the user's text. A function that is refused gets its text back."""
        crate, start = self.runner.crate, self.start
        renamed = {was for was, _ in edited_functions(crate, start.texts)}
        failing = [start.was[target] for target in self.surveyed.failing]
        self.emit(Progress("", "checking with Verus"))
        while self.mended or renamed:
            unproved = [target for target in failing if target not in self.mended]
            if renamed.intersection(unproved):  # its own text does not compile, so Verus can check nothing
                return None
            try:
                verdict = await gate_repair(
                    self.runner, removed_parts(crate, self.best.texts), self.best.texts, unproved
                )
            except Violation as violation:
                faulty = {self.best.was.get(target) for target in [self.best.crate.target_at(violation.span)] if target}
            except CompileError:
                faulty = set()
            else:
                if isinstance(verdict, Accepted):
                    return verdict
                if verdict.run.outcome is Outcome.CRASHED:
                    require_verdict(verdict.run)
                faulty = {*self.best.holders(verdict.errors)}
            if not self.mended:
                break
            refused = {target for target in self.mended if target in faulty} or self.mended
            self.best, self.mended = self.best.taking(refused, start), self.mended - refused
        return None

    def _moved(self, report: CrateReport) -> CrateReport:
        """Into the user's text."""
        back, was = self.start.back, self.start.was
        return replace(
            report,
            crate=self.runner.crate,
            functions=[
                replace(found, target=was[found.target], left=[error.moved(back) for error in found.left])
                for found in report.functions
            ],
            elsewhere=[error.moved(back) for error in report.elsewhere],
            placeholders=[*map(back, report.placeholders)],
        )

    async def _amended(self, report: CrateReport, accepted: Accepted | None) -> CrateReport:
        crate = self.runner.crate
        if accepted is None:
            await described(self.runner)  # raises the errors of the user's text
            return self._moved(replace(report, accepted=None))
        report, lost = self._moved(report), list(lost_asserts(crate, accepted.texts))
        known = {function.target: function for function in report.functions}
        for target, reliance in accepted.reliances.items():
            own = [change for change in lost if (change.path, change.subject) == (target.source.path, target.name)]
            gone = [" ".join(line.text.strip() for line in change.old) for change in own]
            known[target] = FunctionReport(target, Status.PROVED, (), reliance.given, reliance.trusted, removed=gone)
        for target in (
            t for t, found in known.items() if found.status is Status.PROVED and t not in accepted.reliances
        ):
            errors = self.surveyed.failing[self.start.now[target]]
            known[target] = FunctionReport(target, Status.FAILED, [error.moved(self.start.back) for error in errors])
        return replace(report, accepted=accepted, functions=[known[t] for t in crate.targets if t in known])
