"""The fast checker: one Verus run lowers every candidate behind a switch, and Z3 replays the queries."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

import trio

from verus_agent.verus_adapter.budget import Clock
from verus_agent.verus_adapter.checker import Board, Unsupported, first_culprit
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.render import render
from verus_agent.verus_adapter.replay import Replay
from verus_agent.verus_adapter.runner import Lowering
from verus_agent.verus_adapter.smtlog import Query
from verus_agent.verus_adapter.solver import SolverError
from verus_agent.verus_adapter.steps import Role, Step, without
from verus_agent.verus_adapter.survey import Survey
from verus_agent.verus_adapter.switch import declare_switch

_PATIENCE = 2


@dataclass(eq=False)
class _Request:
    target: Target
    steps: list[Step]
    switches: dict[Step, int]
    queries: list[tuple[Query, Step | None]] = field(default_factory=list)
    seconds: float = 0.0
    done: bool = False


class Switchboard:
    """Searches that ask at about the same time share one Verus run."""

    def __init__(self, survey: Survey) -> None:
        self._survey, self._runner = survey, survey.runner
        self._waiting: list[_Request] = []
        self._turn = trio.Lock()
        self._compiled: set[Step] = set()
        self._numbers = itertools.count()

    @contextlib.asynccontextmanager
    async def open(self, target: Target, steps: Sequence[Step], clock: Clock) -> AsyncIterator[Board]:
        request = _Request(target, list(steps), {step: next(self._numbers) for step in steps})
        self._waiting.append(request)
        try:
            with clock.paused():
                await self._serve(request, clock.remaining)
        finally:
            if request in self._waiting:
                self._waiting.remove(request)
        clock.charge(request.seconds)
        await trio.lowlevel.checkpoint()
        if not request.queries:
            raise Unsupported(f"Verus logged no query for {target.name}")
        switches = {step: request.switches[step] for step in request.steps}
        try:
            async with self._runner.jobs.one(clock), contextlib.AsyncExitStack() as processes:
                yield Replay(switches, request.queries, self._runner.verus.z3, self._runner.meter, processes)
        except SolverError as error:
            raise Unsupported(f"Z3 cannot replay the log: {error}") from None

    async def _serve(self, request: _Request, seconds: float) -> None:
        async with self._turn, contextlib.AsyncExitStack() as stack:
            if request.done:
                return
            await stack.enter_async_context(self._runner.jobs.one())
            batch, self._waiting = self._waiting, []
            started = trio.current_time()
            with trio.move_on_after(seconds * len(batch)):
                await self._lower_all(batch)
            for served in batch:
                served.done, served.seconds = True, (trio.current_time() - started) / len(batch)

    async def _lower_all(self, batch: list[_Request]) -> None:
        """Drops the candidates that do not compile, until the rest do."""
        for attempt in itertools.count():
            patch, lowering = await self._lower(batch)
            if lowering.complete:
                break
            errors = [error for error in lowering.diagnostics if error.level.startswith("error")]
            blamed = set(filter(None, map(patch.blamed, errors)))
            if not blamed and len(batch) > 1:
                await self._lower_all(batch[: len(batch) // 2])
                return await self._lower_all(batch[len(batch) // 2 :])
            if not blamed:
                if not await self._compiles(batch[0], []):
                    return None
                blamed = {await first_culprit(batch[0].steps, lambda steps: self._compiles(batch[0], steps))}
            # Verus names only its first error of some kinds, so a tactic that keeps erring loses its untried steps.
            erring = {step.tactic for step in blamed} if attempt >= _PATIENCE else set()
            for request in batch:
                suspect = {step for step in request.steps if step.tactic in erring and step not in self._compiled}
                request.steps = without(request.steps, blamed | {s for s in suspect if s.role is not Role.DECREASES})
        self._compiled.update(step for request in batch for step in request.steps)
        by_target = {request.target: request for request in batch}
        for query in lowering.queries:
            target = self._runner.crate.target_at(patch.original(query.span))
            if target in by_target and target:
                by_target[target].queries.append((query, patch.step_at(query.span)))
        return None

    async def _compiles(self, request: _Request, steps: list[Step]) -> bool:
        last_measures = {step.anchor: step for step in request.steps if step.role is Role.DECREASES}
        trial = _Request(request.target, [*steps, *last_measures.values()], request.switches)
        return (await self._lower([trial]))[1].complete

    async def _lower(self, batch: list[_Request]) -> tuple[Patch, Lowering]:
        crate, targets = self._runner.crate, [request.target for request in batch]
        edits = [edit for request in batch for edit in render(request.target, request.steps, request.switches)]
        edits += [*self._survey.isolate(targets), declare_switch(crate)]
        patch = Patch(crate.sources, edits)
        return patch, await self._runner.lower(patch, map(self._survey.module, targets))
