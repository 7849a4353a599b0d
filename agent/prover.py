"""Proves a crate: survey, search every failing function at once, and put what was found to the gate."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import trio

from verus_agent.agent.deadline import Timed
from verus_agent.agent.drafts import obligations_left, with_drafts
from verus_agent.agent.episode import Episode, Proof
from verus_agent.agent.guidance import ByTactic
from verus_agent.agent.gym import Gym
from verus_agent.agent.operators import Decompose, Recombine, Repair, Share
from verus_agent.agent.remainder import remainder
from verus_agent.agent.report import CrateReport, FunctionReport, Progress, Seconds, Status
from verus_agent.agent.schemas.harvest import closed_goals, whole_lemmas
from verus_agent.agent.schemas.recall import Recall
from verus_agent.agent.schemas.schema import Schema
from verus_agent.agent.search import Search
from verus_agent.agent.settings import Settings
from verus_agent.agent.submission import submit
from verus_agent.agent.tracing import trace_of
from verus_agent.verus_adapter.checker import Checker
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.gate import Accepted
from verus_agent.verus_adapter.plain import Plain
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.survey import Survey, placeholders, survey
from verus_agent.verus_adapter.switchboard import Switchboard

__all__ = ["Settings", "prove_crate"]


async def prove_crate(
    runner: Runner,
    settings: Settings,
    only: Path | None = None,
    emit: Callable[[Progress], None] = lambda _: None,
    original: Program | None = None,
) -> CrateReport:
    """Writes nothing to the crate. Raises `CompileError` if it does not compile. For `original`, see `Premises`."""
    emit(Progress("", "running Verus"))
    started, deadline = trio.current_time(), settings.deadline
    with trio.move_on_at(deadline.end) as scope:
        surveyed = await survey(runner)
    began = trio.current_time()
    if scope.cancelled_caught:
        return CrateReport(runner.crate, seconds=Seconds(began - started), out_of_time=True)
    switchboard, warnings = Switchboard(surveyed), list[str]()
    checker: Checker = switchboard if settings.checker == "switchboard" else Plain(surveyed)
    budget, timed = settings.budget(surveyed.first.front_end_seconds), None
    if (allowed := deadline.for_search(surveyed.first.seconds)) < math.inf:
        checker = timed = Timed(checker, allowed)
        budget = replace(budget, seconds=min(budget.seconds, timed.seconds))
    gym = Gym(surveyed, checker, lambda target, doing: emit(Progress(target.name, doing)), original)
    if timed:
        gym.plain = cast(Plain, Timed(gym.plain, allowed))
    wanted = [target for target in gym.functions if settings.wants(target) and only in (None, target.source.path)]
    library, known = settings.library if wanted else None, list[Schema]()
    try:
        known = library.schemas() if library else []
    except ToolError as error:  # no proof depends on it
        library, warnings = None, [str(error)]
    operators = Share(), Decompose(), Repair(), Recombine(Recall(known, runner.crate))
    search = Search(gym, budget, operators, settings.value, settings.prior or ByTactic(settings.seed), settings.seed)
    emit(Progress("", f"searching in {len(wanted)} of {len(surveyed.failing)} failing functions"))
    episodes: list[Episode] = []
    first = [target for target in wanted if settings.first is None or settings.first(target)]
    for wave in (first, [target for target in wanted if target not in first]):
        if timed is None or timed.is_open:
            episodes += await _search_all(search, switchboard, wave, emit)
    searched = trio.current_time()
    deadline.searching -= searched - began
    emit(Progress("", "checking with Verus"))
    learnt: list[Schema] = []

    async def generalise() -> None:
        with trio.move_on_after(min(budget.seconds, deadline.for_search(0))):
            learnt.extend(await closed_goals(surveyed, episodes))

    async with trio.open_nursery() as nursery:
        if library and settings.learns:
            nursery.start_soon(generalise)
        accepted, proofs = await submit(search, episodes, deadline)
    if library and settings.learns:
        learnt += whole_lemmas(
            surveyed, [e for e in episodes if e.target in proofs], accepted.texts if accepted else {}
        )
        try:
            library.add(learnt)
        except ToolError as error:
            warnings.append(str(error))
    statuses = {
        e.target: Status.PROVED if e.target in proofs else Status.TIMED_OUT if e.clock.expired else Status.FAILED
        for e in episodes
    }
    trace = None
    if episodes and (settings.traces or settings.keep_trace):
        trace = await trace_of(surveyed, settings, episodes, statuses, proofs, accepted)
    if trace and settings.traces:
        try:
            trace.save(settings.traces)
        except ToolError as error:  # the proofs matter more
            warnings.append(str(error))
    accepted, reports = await _reports(search, settings, episodes, statuses, proofs, accepted)
    emit(Progress("", ""))
    return CrateReport(
        runner.crate,
        reports,
        surveyed.elsewhere,
        accepted,
        list(placeholders(surveyed)),
        warnings=warnings,
        seconds=Seconds(began - started, searched - began, trio.current_time() - searched),
        trace=trace if settings.keep_trace else None,
    )


async def _search_all(
    search: Search, switchboard: Switchboard, wanted: Sequence[Target], emit: Callable[[Progress], None]
) -> list[Episode]:
    episodes: dict[Target, Episode] = {}

    async def run(target: Target) -> None:
        episodes[target] = await search.run(target, search.budget)
        switchboard.leave(target)
        emit(Progress(target.name, ""))

    switchboard.expect(wanted)
    async with trio.open_nursery() as nursery:
        for target in wanted:
            nursery.start_soon(run, target)
    return [episodes[target] for target in wanted]


async def _reports(
    search: Search,
    settings: Settings,
    episodes: Sequence[Episode],
    statuses: Mapping[Target, Status],
    proofs: Mapping[Target, Proof],
    accepted: Accepted | None,
) -> tuple[Accepted | None, list[FunctionReport]]:
    surveyed: Survey = search.gym.survey
    failed = [episode for episode in episodes if episode.target not in proofs]
    remainders = {episode.target: remainder(episode) for episode in failed}
    seconds = min(search.budget.seconds, settings.deadline.remaining)
    left = await obligations_left(surveyed, {episode.target: episode.base for episode in failed}, seconds)
    drafted: set[Target] = set()
    if settings.keep_partial:
        drafts = {target: found.draft for target, found in remainders.items() if found.draft}
        accepted, drafted = await with_drafts(surveyed, accepted, drafts)
    reports = []
    for target, errors in surveyed.failing.items():
        if accepted and target in proofs:
            reliance = accepted.reliances[target]
            reports.append(FunctionReport(target, Status.PROVED, (), reliance.given, reliance.trusted))
        elif target in remainders:
            status, rest = statuses[target], left.get(target) or errors
            reports.append(FunctionReport(target, status, rest, (), (), remainders[target], target in drafted))
        else:
            reports.append(FunctionReport(target, Status.SKIPPED, errors))
    return accepted, reports
