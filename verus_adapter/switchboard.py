"""The fast checker: one Verus run lowers every candidate behind a switch, and Z3 replays the queries."""

import contextlib
import itertools
import re
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import trio

from verus_agent.verus_adapter.budget import Clock
from verus_agent.verus_adapter.checker import Board, Unsupported, first_culprit
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.render import render, without_repeats
from verus_agent.verus_adapter.replay import Replay
from verus_agent.verus_adapter.runner import Lowering, Runner
from verus_agent.verus_adapter.smtlog import Query
from verus_agent.verus_adapter.solver import SolverError
from verus_agent.verus_adapter.steps import Role, Step, with_declarations, without
from verus_agent.verus_adapter.survey import Survey
from verus_agent.verus_adapter.switch import declare_switch
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.tree import Node

_PATIENCE, _LIKELY = 2, 0.6
_DEAR_SECONDS = 3
_LASTING = (
    "with mode",
    "is private",
    "cannot find type",
    "cannot find function",
    "not supported",
    "not visible",
    "opaque",
)


@dataclass(eq=False)
class _Request:
    target: Target
    steps: list[Step]
    switches: dict[Step, int]
    queries: list[tuple[Query, Step | None]] = field(default_factory=list)
    uncompiled: dict[Step, str] = field(default_factory=dict)
    seconds: float = 0.0
    runs: int = 0
    done: bool = False


@contextlib.asynccontextmanager
async def replaying(
    runner: Runner,
    switches: Mapping[Step, int],
    queries: Sequence[tuple[Query, Step | None]],
    clock: Clock,
    uncompiled: Mapping[Step, str] = {},
) -> AsyncIterator[Replay]:
    """Holds a job, and the solvers, while the board is in use."""
    try:
        async with runner.jobs.one(clock), contextlib.AsyncExitStack() as processes:
            yield Replay(switches, queries, runner.verus.z3, runner.meter, clock, processes, uncompiled)
    except SolverError as error:
        raise Unsupported(f"Z3 cannot replay the log: {error}") from None


class Switchboard:
    """Searches that ask at about the same time share one Verus run.

    They go in lockstep with one job, so that who shares a run does not depend on timing; and on a crate whose
    every run is dear, so that each run is full.
    """

    def __init__(self, survey: Survey, *, lockstep: bool = False) -> None:
        self._survey, self._runner = survey, survey.runner
        self._lockstep = lockstep or survey.runner.jobs.count == 1 or survey.first.front_end_seconds > _DEAR_SECONDS
        self._waiting: list[_Request] = []
        self._turn = trio.Lock()
        self._compiled: set[Step] = set()
        self._refused: set[tuple[Target, Node]] = set()
        self._faulty: set[tuple[Target | None, str]] = set()
        self._places = {target: place for place, target in enumerate(survey.runner.crate.targets)}
        self._expected: set[Target] = set()
        self._arrival = trio.Event()

    def expect(self, targets: Iterable[Target]) -> None:
        """Names the searches that are about to start. Each must `leave`."""
        if self._lockstep:
            self._expected.update(targets)

    def leave(self, target: Target) -> None:
        self._expected.discard(target)
        self._arrival.set()

    @contextlib.asynccontextmanager
    async def open(self, target: Target, steps: Sequence[Step], clock: Clock) -> AsyncIterator[Board]:
        await clock.admit(run=True)
        request = _Request(target, self._sound(target, steps), {step: number for number, step in enumerate(steps)})
        request.uncompiled = dict.fromkeys(set(steps).difference(request.steps), "it did not compile before")
        self._waiting.append(request)
        self._arrival.set()
        try:
            with clock.paused():
                await self._serve(request, clock.remaining)
        finally:
            if request in self._waiting:
                self._waiting.remove(request)
        clock.charge(request.seconds)
        clock.spent.verus_runs += request.runs
        await trio.lowlevel.checkpoint()
        if not request.queries:
            raise Unsupported(f"Verus logged no query for {target.name}")
        switches = {step: request.switches[step] for step in request.steps}
        async with replaying(self._runner, switches, request.queries, clock, request.uncompiled) as board:
            yield board

    async def _serve(self, request: _Request, seconds: float) -> None:
        async with self._turn, contextlib.AsyncExitStack() as stack:
            if request.done:
                return
            while self._expected - {waiting.target for waiting in self._waiting}:
                self._arrival = trio.Event()
                await self._arrival.wait()
            await stack.enter_async_context(self._runner.jobs.one())
            batch, self._waiting = sorted(self._waiting, key=lambda waiting: self._places[waiting.target]), []
            started = trio.current_time()
            with trio.move_on_after(seconds * len(batch)):
                await self._lower_all(batch)
            for served in batch:
                served.done, served.seconds = True, (trio.current_time() - started) / len(batch)

    async def _lower_all(self, batch: list[_Request]) -> None:
        """Drops the candidates that do not compile, until the rest do."""
        strikes = Counter[tuple[_Request, str]]()
        for attempt in itertools.count():
            patch, lowering = await self._lower(batch)
            if lowering.complete:
                break
            errors = [error for error in lowering.diagnostics if error.level.startswith("error")]
            messages = {step: error.message for error in errors if (step := patch.blamed(error))}
            blamed = set(messages)
            if not blamed and len(batch) > 1:
                await self._lower_all(batch[: len(batch) // 2])
                return await self._lower_all(batch[len(batch) // 2 :])
            if not blamed:
                if not await self._compiles(batch[0], []):
                    return None
                blamed = {await first_culprit(batch[0].steps, lambda steps: self._compiles(batch[0], steps))}
            for error in errors:
                self._faulty.update(self._fault(patch, error))
            for request in batch:
                self._refused.update((request.target, step.code) for step in request.steps if step in blamed)
                request.uncompiled |= {step: messages.get(step, "") for step in request.steps if step in blamed}
                # Verus names only its first error of some kinds, and bisecting is dear, so a
                # tactic that keeps erring in a function loses its untried steps there.
                erring = {step.tactic for step in with_declarations(request.steps) if step in blamed}
                strikes.update({(request, tactic): 1 if messages else _PATIENCE for tactic in erring})
                erring = {tactic for tactic in erring if strikes[request, tactic] > _PATIENCE}
                suspect = {step for step in request.steps if step.tactic in erring and step not in self._compiled}
                if attempt > _PATIENCE:  # and its unlikely ones everywhere
                    doubted = {tactic for _, tactic in strikes}
                    suspect |= {s for s in request.steps if s.tactic in doubted and s.prior < _LIKELY} - self._compiled
                gone = blamed | {step for step in suspect if step.role is not Role.DECREASES}
                request.steps = self._sound(request.target, without(request.steps, gone))
        self._compiled.update(step for request in batch for step in request.steps)
        by_target = {request.target: request for request in batch}
        for query in lowering.queries:
            target = self._runner.crate.target_at(patch.original(query.span))
            if target in by_target and target:
                by_target[target].queries.append((query, patch.step_at(query.span)))
        return None

    def _fault(self, patch: Patch, error: Diagnostic) -> Iterator[tuple[Target | None, str]]:
        """The text that an error points at, if it would be an error anywhere in the function."""
        span = next(error.spans, None)
        if span and patch.is_new(span) and any(phrase in error.message for phrase in _LASTING):
            text = patch.texts[span.path][span.start : span.end].decode(errors="replace")
            yield self._runner.crate.target_at(patch.original(span)), " ".join(text.split())

    def _sound(self, target: Target, steps: Sequence[Step]) -> list[Step]:
        """Verus names only the first error of these kinds, so the others with the same text go unasked."""
        faults = [re.escape(text) for owner, text in self._faulty if owner == target]
        pattern = re.compile(rf"(?<!\w)(?:{'|'.join(faults)})(?!\w)")
        new = (step for step in with_declarations(steps) if step not in self._compiled)
        gone = {s for s in new if (target, s.code) in self._refused or (faults and pattern.search(show(s.code)))}
        return without(steps, gone) if gone else list(steps)

    async def _compiles(self, request: _Request, steps: list[Step]) -> bool:
        last_measures = {step.anchor: step for step in request.steps if step.role is Role.DECREASES}
        trial = _Request(request.target, [*steps, *last_measures.values()], request.switches)
        request.runs += 1
        return (await self._lower([trial]))[1].complete

    async def _lower(self, batch: list[_Request]) -> tuple[Patch, Lowering]:
        crate, targets = self._runner.crate, [request.target for request in batch]
        for request in batch:
            request.runs += 1
        edits = without_repeats((r.target, render(r.target, r.steps, r.switches)) for r in batch)
        edits += [*self._survey.isolate(targets), declare_switch(crate)]
        patch = Patch(crate.sources, edits)
        return patch, await self._runner.lower(patch, map(self._survey.module, targets))
