"""Proves a crate: survey, search every failing function at once, and put what was found to the gate."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import trio

from verus_agent.agent.drafts import obligations_left, with_drafts
from verus_agent.agent.episode import Episode
from verus_agent.agent.guidance import Ranker
from verus_agent.agent.gym import Gym
from verus_agent.agent.memory import Memory
from verus_agent.agent.refuting.counterexamples import counterexamples
from verus_agent.agent.remainder import remainder
from verus_agent.agent.report import CrateReport, FunctionReport, Progress, Seconds, Status
from verus_agent.agent.schemas.harvest import closed_goals, whole_lemmas
from verus_agent.agent.schemas.schema import Schema
from verus_agent.agent.search import Search
from verus_agent.agent.settings import Settings
from verus_agent.agent.strategy import standard_search
from verus_agent.agent.submission import Submitted, restore, submit
from verus_agent.agent.trace import Trace
from verus_agent.agent.tracing import trace_of
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.gate import Accepted
from verus_agent.verus_adapter.plain import Plain
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.survey import Survey, placeholders, survey
from verus_agent.verus_adapter.switchboard import Switchboard


async def prove_crate(
    runner: Runner,
    settings: Settings,
    only: Path | None = None,
    emit: Callable[[Progress], None] = lambda _: None,
    original: Program | None = None,
) -> CrateReport:
    """Writes nothing to the crate. Raises `CompileError` if it does not compile. For `original`, see `Premises`."""
    emit(Progress("", "running Verus"))
    started = trio.current_time()
    with trio.move_on_at(settings.deadline.end) as scope:
        surveyed = await _survey(runner, settings.ranker)
    seconds = trio.current_time() - started
    if scope.cancelled_caught:
        return CrateReport(runner.crate, seconds=Seconds(seconds), out_of_time=True)
    report = await prove_surveyed(surveyed, settings, only, emit, original)
    emit(Progress("", ""))
    gate = trio.current_time() - started - seconds - report.seconds.search
    return replace(report, seconds=replace(report.seconds, survey=seconds, gate=gate))


async def prove_surveyed(
    surveyed: Survey,
    settings: Settings,
    only: Path | None,
    emit: Callable[[Progress], None],
    original: Program | None = None,
) -> CrateReport:
    return await _Proving(surveyed, settings, emit, original).run(only)


async def _survey(runner: Runner, ranker: Ranker | None) -> Survey:
    """The ranker loads while Verus runs."""
    try:
        async with trio.open_nursery() as nursery:
            if ranker:
                nursery.start_soon(ranker.prepare)
            return await survey(runner)
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


class _Proving:
    """All that follows one survey."""

    def __init__(
        self, surveyed: Survey, settings: Settings, emit: Callable[[Progress], None], original: Program | None
    ) -> None:
        self.surveyed, self.settings, self.emit = surveyed, settings, emit
        self.switchboard, self.warnings = Switchboard(surveyed), list[str]()
        checker = self.switchboard if settings.checker == "switchboard" else Plain(surveyed)
        self.budget = settings.budget(surveyed.first.front_end_seconds)
        self.gym = Gym(surveyed, checker, lambda target, doing: emit(Progress(target.name, doing)), original)
        self.memory = Memory(settings.cache, surveyed.runner, settings.variant) if settings.cache else None
        self.library = settings.library
        self.episodes: list[Episode] = []
        self.statuses: dict[Target, Status] = {}

    async def run(self, only: Path | None) -> CrateReport:
        settings, surveyed = self.settings, self.surveyed
        wanted = [t for t in self.gym.functions if settings.wants(t, only)]
        restored = await self._restore(wanted)
        wanted = [target for target in wanted if target not in restored.edits]
        if self.memory and settings.remembers_failures:
            self.statuses = dict.fromkeys(filter(self.memory.has_failed, wanted), Status.FAILED_BEFORE)
        wanted = [target for target in wanted if target not in self.statuses]
        began, search = trio.current_time(), self._search(wanted)
        first = [target for target in wanted if settings.first and settings.first(target)] or wanted
        for wave in (first, [target for target in wanted if target not in first]):
            if wave and trio.current_time() < search.budget.until:
                self.episodes += await search.run_all(wave, search.budget, self.switchboard)
        self.statuses |= {e.target: Status.TIMED_OUT if e.clock.expired else Status.FAILED for e in self.episodes}
        seconds = trio.current_time() - began
        settings.deadline.searching -= seconds
        submitted = await self._submit(search, restored)
        self._remember(submitted, first)
        trace = await self._trace(submitted)
        accepted, reports = await self._reports(submitted)
        return CrateReport(
            surveyed.runner.crate,
            reports,
            surveyed.elsewhere,
            accepted,
            list(placeholders(surveyed)),
            warnings=self.warnings,
            seconds=Seconds(search=seconds),
            trace=trace,
        )

    async def _restore(self, wanted: Sequence[Target]) -> Submitted:
        settings = self.settings
        is_repeatable = self.surveyed.runner.jobs.count == 1 and (settings.max_runs or settings.max_units)
        if self.memory is None or is_repeatable or settings.traces or settings.keep_trace:  # these ask for the search
            return Submitted()
        if remembered := {target: edits for target in wanted if (edits := self.memory.proof(target))}:
            self.emit(Progress("", "checking remembered proofs with Verus"))
        restored = await restore(self.surveyed, remembered, self.budget.seconds, self.settings.deadline)
        for target in remembered.keys() - restored.edits.keys():
            self.memory.forget(target)
        return restored

    def _search(self, wanted: Sequence[Target]) -> Search:
        settings, known = self.settings, list[Schema]()
        self.library = self.library if wanted else None
        try:
            known = self.library.schemas() if self.library else []
        except ToolError as error:  # no proof depends on it
            self.library = None
            self.warnings.append(str(error))
        if wanted:
            self.emit(Progress("", f"searching in {len(wanted)} of {len(self.surveyed.failing)} failing functions"))
        budget = settings.deadline.bound(self.budget, self.surveyed.first.seconds)
        return standard_search(self.gym, settings, budget, known)

    async def _submit(self, search: Search, restored: Submitted) -> Submitted:
        """The library learns while the gate runs."""
        library, learnt = self.library if self.settings.learns else None, list[Schema]()

        async def generalise() -> None:
            with trio.move_on_after(min(self.budget.seconds, self.settings.deadline.for_search(0))):
                learnt.extend(await closed_goals(self.surveyed, self.episodes))

        if self.episodes:
            self.emit(Progress("", "checking with Verus"))
        async with trio.open_nursery() as nursery:
            if library:
                nursery.start_soon(generalise)
            submitted = await submit(search, self.episodes, restored, self.settings.deadline)
        self.statuses |= dict.fromkeys(submitted.edits, Status.PROVED)
        if library:
            proved = [episode for episode in self.episodes if episode.target in submitted.proofs]
            learnt += whole_lemmas(self.surveyed, proved, submitted.accepted.texts if submitted.accepted else {})
            try:
                library.add(learnt)
            except ToolError as error:
                self.warnings.append(str(error))
        return submitted

    def _remember(self, submitted: Submitted, first: Sequence[Target]) -> None:
        """A search that ran out of time gets another turn if it started late, or shared its time with one that won."""
        if self.memory is None:
            return
        for target in submitted.proofs:
            self.memory.keep(target, submitted.edits[target])
        if self.settings.remembers_failures and not submitted.undecided:
            for target, status in self.statuses.items():
                if status is Status.FAILED or (status is Status.TIMED_OUT and target in first and not submitted.proofs):
                    self.memory.keep_failure(target)

    async def _trace(self, submitted: Submitted) -> Trace | None:
        settings = self.settings
        if not (self.episodes and (settings.traces or settings.keep_trace)):
            return None
        trace = await trace_of(
            self.surveyed, settings, self.episodes, self.statuses, submitted.proofs, submitted.accepted
        )
        if settings.traces:
            try:
                trace.save(settings.traces)
            except ToolError as error:  # the proofs matter more
                self.warnings.append(str(error))
        return trace if settings.keep_trace else None

    async def _reports(self, submitted: Submitted) -> tuple[Accepted | None, list[FunctionReport]]:
        surveyed, accepted = self.surveyed, submitted.accepted
        failed = [episode for episode in self.episodes if episode.target not in submitted.proofs]
        remainders = {episode.target: remainder(episode) for episode in failed}
        seconds = min(self.budget.seconds, self.settings.deadline.remaining)
        left = await obligations_left(surveyed, {episode.target: episode.base for episode in failed}, seconds)
        seconds = min(self.budget.seconds, self.settings.deadline.remaining)
        refuted = await counterexamples(surveyed, [episode.setting for episode in failed], seconds)
        drafted: set[Target] = set()
        if self.settings.keep_partial:
            drafts = {target: found.draft for target, found in remainders.items() if found.draft}
            accepted, drafted = await with_drafts(surveyed.runner, surveyed.program, accepted, drafts)
        reports, vacuous = [], {episode.target for episode in self.episodes if episode.is_vacuous}
        for target, errors in surveyed.failing.items():
            status = self.statuses.get(target, Status.SKIPPED)
            if accepted and status is Status.PROVED:
                reliance, remembered = accepted.reliances[target], target not in submitted.proofs
                report = FunctionReport(target, status, (), reliance.given, reliance.trusted, cached=remembered)
                reports.append(replace(report, vacuous=target in vacuous))
            elif target in remainders:
                rest = left.get(target) or errors
                report = FunctionReport(target, status, rest, (), (), remainders[target], target in drafted)
                reports.append(replace(report, counterexample=refuted.get(target)))
            else:
                reports.append(FunctionReport(target, status, errors))
        return accepted, reports
