"""One call of `prove`, from a request to a result. The command, the hook and the server all go through it."""

import math
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import trio

from verus_agent.agent.deadline import Deadline
from verus_agent.agent.fill import fill_crate
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.report import CrateReport, Progress
from verus_agent.agent.schemas.store import Library
from verus_agent.agent.settings import Settings, identity
from verus_agent.cli.advisers import Advisers
from verus_agent.cli.messages import shown
from verus_agent.cli.request import Request
from verus_agent.cli.result import Result, result_of
from verus_agent.cli.scope import chosen_functions, require_functions, starting_path
from verus_agent.verus_adapter import writeback
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.cache import Cache
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.flags import merged
from verus_agent.verus_adapter.inputs import Inputs, WatchingRunner
from verus_agent.verus_adapter.install import obtain_verus
from verus_agent.verus_adapter.locate import Located, locate
from verus_agent.verus_adapter.placeholders import placeholders_in
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.survey import CompileError
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.toolchain import Verus
from verus_agent.verus_adapter.verified import State, States

_RECURSION = 20_000


@dataclass
class Call:
    """`reports` holds what `result` is made from, with the crates' texts and traces."""

    request: Request
    reports: list[CrateReport] = field(default_factory=list)
    states: dict[Path, State] = field(default_factory=dict)  # by root, of the crates that the cache now knows
    started: float = field(default_factory=trio.current_time)

    def __post_init__(self) -> None:
        self.deadline = Deadline(self.started + (self.request.deadline or math.inf))
        self.jobs = Jobs(self.request.jobs or os.process_cpu_count() or 1)
        self._cache = None if self.request.no_cache else Cache()
        self.advisers = Advisers(self.request, self.request.seed, offline=self.request.offline)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION))

    @property
    def result(self) -> Result:
        result = result_of(self.reports, trio.current_time() - self.started, written=self.request.write)
        return msgspec.structs.replace(result, spent=self.advisers.spent)

    async def run(self, done: Callable[[CrateReport], None] = lambda _: None) -> Result:
        """Tells `done` of each crate, once its proofs are written. Raises `ToolError`, and never a group of them."""
        try:
            await self._run(done)
        except ExceptionGroup as group:
            first: Exception = group
            while isinstance(first, ExceptionGroup):
                first = first.exceptions[0]
            if group.split(ToolError)[1]:
                raise
            raise first from None
        return self.result

    async def _run(self, done: Callable[[CrateReport], None]) -> None:
        request = self.request
        with trio.move_on_at(self.deadline.end) as scope:
            crates = await locate(starting_path(request), request.cargo_options)
            require_functions(request, crates)
            verus = await obtain_verus(request.verus, crates, request.offline, self._say)
        if scope.cancelled_caught:
            raise ToolError("the deadline passed before Verus could start")
        for located in crates:
            done(report := await self.prove(located, verus, self.settings(located)))
            if not report.compiles:  # nor would those that depend on it
                return

    def _say(self, doing: str) -> None:
        self.request.progress(Progress("", doing))

    def settings(self, located: Located) -> Settings:
        """A budget in the request replaces the manifest's whole budget."""
        request, manifest = self.request, located.settings
        budget = request if request.timeout or request.max_runs or request.max_units else manifest
        library = Library(Path(request.library)) if request.library else Library.of_project(starting_path(request))
        settings = Settings(
            request.functions,
            budget.timeout,
            request.seed,
            request.checker,
            budget.max_runs,
            budget.max_units,
            library=None if request.no_library else library,
            learns=request.write,
            traces=Path(request.traces) if request.traces else None,
            keep_trace=request.keep_traces,
            keep_partial=request.keep_partial,
            within=chosen_functions(request, located),
            deadline=self.deadline,
            cache=self._cache,
        )
        return self.advisers.guide(settings)

    def flags(self, located: Located) -> Sequence[str]:
        """All that this crate's runs get from the manifest and the request."""
        return merged(located.settings.flags, self.request.flags)

    async def prove(self, located: Located, verus: Verus, settings: Settings) -> CrateReport:
        flags, target = self.flags(located), located.cargo_target
        features = target and (target.selection, target.options.feature_flags)
        known = States(self._cache, located.root, features, flags, verus.program) if self._cache else None
        state = next(known.holding(str(located.root)), None) if known else None
        if state and not (self.request.fill and state.placeholders):
            spans = [Span(Path(name), start, end) for name, start, end in state.placeholders]
            report = CrateReport(located.read(), placeholders=spans, cached=True)
        else:
            inputs = Inputs()
            report = await self._afresh(located, verus, settings, inputs if known else None)
            state = _state_after(report, verus, inputs) if known else None
            if known and report.verifies and not state:
                self._say(f"the verdict is not cached: {inputs.unknown}")
        self._say("")
        if self._cache and known:
            if state:
                known.add(state)
                self.states[located.root] = state
            self._cache.trim()
        writeback.sweep_beside(report.crate)
        if report.accepted and self.request.write:
            writeback.write(report.crate, report.accepted)
        elif report.verifies:
            writeback.require_unchanged(report.crate)
        self.reports.append(report)
        return report

    async def _afresh(self, located: Located, verus: Verus, settings: Settings, inputs: Inputs | None) -> CrateReport:
        request = self.request
        with trio.move_on_at(self.deadline.end) as scope:
            if located.cargo_target:
                self._say(f"building the dependencies of {shown(located.root)}")
            crate = await located.open(verus, request.flags, inputs)
        if scope.cancelled_caught:
            return CrateReport(located.read(), out_of_time=True)
        runner = WatchingRunner(verus, crate, self.jobs, inputs=inputs) if inputs else Runner(verus, crate, self.jobs)
        if request.repair:
            from verus_agent.agent.upkeep.repair import repair_crate
        work = repair_crate if request.repair else fill_crate if request.fill else prove_crate
        try:
            return await work(runner, settings, located.only, request.progress)
        except CompileError as error:
            return CrateReport(crate, elsewhere=error.diagnostics, compiles=False)


def _state_after(report: CrateReport, verus: Verus, inputs: Inputs) -> State | None:
    """Of the text with its proofs, whether or not that is written."""
    if not report.verifies:
        return None
    crate = report.crate.with_texts(report.accepted.texts) if report.accepted else report.crate
    holders = {identity(target) for span in report.placeholders if (target := report.crate.target_at(span))}
    targets = [target for target in crate.targets if identity(target) in holders] if holders else []
    return inputs.state(verus, crate, [found.span for target in targets for found in placeholders_in(target)])
