"""The reference checker: a fresh temporary crate and a Verus run for each question."""

import contextlib
from collections.abc import AsyncIterator, Collection, Sequence

from verus_agent.verus_adapter.budget import Clock
from verus_agent.verus_adapter.checker import Board, Effort, first_culprit
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.render import render
from verus_agent.verus_adapter.runner import Outcome
from verus_agent.verus_adapter.steps import Role, Step, with_declarations, without
from verus_agent.verus_adapter.survey import Survey

type Failure = tuple[Step | None, Kind]


class Plain:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    @contextlib.asynccontextmanager
    async def open(self, target: Target, steps: Sequence[Step], clock: Clock) -> AsyncIterator[Board]:
        async with self._survey.runner.jobs.one(clock):
            yield _PlainBoard(self._survey, target, steps, clock)


class _PlainBoard:
    def __init__(self, survey: Survey, target: Target, steps: Sequence[Step], clock: Clock) -> None:
        self.steps, self._survey, self._target, self._clock = steps, survey, target, clock
        self.uncompiled: dict[Step, str] = {}
        self._known: dict[frozenset[Step], tuple[bool, list[Failure]]] = {}

    async def refute(self, on: Collection[Step], among: Collection[Step]) -> dict[Step, Kind]:
        compiled, failures = await self._try(on)
        optional = [step for step in self.steps if step in on and step in among and step.role is not Role.DECREASES]
        at_stake = set(with_declarations(optional))
        blamed = {
            step: kind for step, kind in failures if step and step in at_stake and (step in among or not compiled)
        }
        if not blamed and optional and (not compiled or (None, Kind.RESOURCE_LIMIT) in failures):
            others = [step for step in on if step not in optional]
            if await self._bearable(others):
                return {await first_culprit(optional, lambda steps: self._bearable(others + steps)): Kind.OTHER}
        kept = without(optional, blamed)
        return {step: blamed.get(step, Kind.OTHER) for step in optional if step not in kept}

    async def screen(self, on: Collection[Step], among: Collection[Step]) -> dict[Step, Kind]:
        refuted: dict[Step, Kind] = {}
        while failed := await self.refute([s for s in on if s not in refuted], [s for s in among if s not in refuted]):
            refuted |= failed
        return refuted

    async def _bearable(self, on: list[Step]) -> bool:
        compiled, failures = await self._try(on)
        return compiled and (None, Kind.RESOURCE_LIMIT) not in failures

    async def obligations(self, on: Collection[Step], kinds: Collection[Kind]) -> int:
        compiled, failures = await self._try(on)
        return sum(step is None and kind in kinds for step, kind in failures) if compiled else len(self.steps)

    async def faults(self, on: Collection[Step]) -> dict[Step | None, Kind]:
        compiled, failures = await self._try(on)
        return dict(failures) if compiled else {None: Kind.OTHER}

    async def support(self, on: Collection[Step]) -> frozenset[Step] | None:
        compiled, failures = await self._try(on)
        return frozenset(on) if compiled and not failures else None

    async def is_stable(self, on: Collection[Step]) -> bool:
        """Each seed would cost a Verus run, so it tries no other."""
        return await self.support(on) is not None

    async def reasons(self, on: Collection[Step], of: Step | None, effort: Effort) -> frozenset[Step] | Kind:
        compiled, failures = await self._try(on)
        kinds = (kind for step, kind in failures if step == of or kind is Kind.RESOURCE_LIMIT)
        return next(kinds, frozenset(on)) if compiled else Kind.OTHER

    async def _try(self, on: Collection[Step]) -> tuple[bool, list[Failure]]:
        """Whether Verus got as far as the queries, and what failed in this function."""
        key, runner = frozenset(on), self._survey.runner
        if key not in self._known:
            await self._clock.admit(run=True)
            runner.meter.checks += 1
            self._clock.spent.checks += 1
            self._clock.spent.verus_runs += 1
            edits = render(self._target, [step for step in self.steps if step in key])
            patch = Patch(runner.crate.sources, [*edits, *self._survey.isolate([self._target])])
            run = await runner.try_out(patch, [self._survey.module(self._target)])
            failures = [(patch.blamed(e), e.kind) for e in run.errors]
            compiled = run.outcome in (Outcome.VERIFIED, Outcome.FAILED)
            self._known[key] = compiled and not any(kind.aborts for _, kind in failures), failures
        return self._known[key]
