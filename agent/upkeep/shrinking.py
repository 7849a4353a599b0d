"""Shrinks the proofs of a crate that verifies: trims every function at once, and puts the result to the gate."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import trio

from verus_agent.agent.report import FunctionReport, Progress, Status
from verus_agent.agent.settings import Settings
from verus_agent.agent.upkeep.trimming import Trimmer
from verus_agent.agent.versions import Version
from verus_agent.verus_adapter.budget import Budget, Clock
from verus_agent.verus_adapter.checker import Unsupported
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.gate import Accepted, gate_repair
from verus_agent.verus_adapter.guard.parts import Part, parts_of, unneeded_bindings, without_parts
from verus_agent.verus_adapter.runner import Outcome, Runner, require_verdict
from verus_agent.verus_adapter.standing import Standing, lower
from verus_agent.verus_adapter.survey import CompileError, Survey, survey

type Options = list[frozenset[Part]]  # what may go from one function, the most first


@dataclass
class Shrunk:
    crate: Crate
    errors: list[Diagnostic] = field(default_factory=list)  # if it does not verify as it stands
    accepted: Accepted | None = None
    kept: dict[Target, str] = field(default_factory=dict)  # why, for each function that may hold more to remove


async def shrink_crate(
    runner: Runner, settings: Settings, only: Path | None = None, emit: Callable[[Progress], None] = lambda _: None
) -> Shrunk:
    """Writes nothing. Raises `CompileError`."""
    emit(Progress("", "running Verus"))
    surveyed = await survey(runner)
    failing = (FunctionReport(target, Status.FAILED, errors) for target, errors in surveyed.failing.items())
    shrunk = Shrunk(runner.crate, [*(error for function in failing for error in function.errors), *surveyed.elsewhere])
    if shrunk.errors:
        return shrunk
    standings = [Standing.of(target) for target in _wanted(surveyed, settings, only, shrunk)]
    emit(Progress("", f"shrinking {len(standings)} functions"))
    await lower(surveyed, standings)
    budget = settings.deadline.bound(settings.budget(surveyed.first.front_end_seconds), surveyed.first.seconds)
    options: dict[Target, Options] = {}

    async def trim(standing: Standing) -> None:
        options[standing.target] = await _options(runner, standing, budget, shrunk)

    async with trio.open_nursery() as nursery:
        for standing in standings:
            nursery.start_soon(trim, standing)
    emit(Progress("", "checking with Verus"))
    shrunk.accepted = await _submit(runner, options, shrunk)
    emit(Progress("", ""))
    return shrunk


def _wanted(surveyed: Survey, settings: Settings, only: Path | None, shrunk: Shrunk) -> Iterator[Target]:
    for target in surveyed.runner.crate.targets:
        entry = surveyed.program.entry(target)
        if entry and settings.wants(target, only) and parts_of(target):
            if entry.assumptions:  # a proof that is under way would seem to need none of its steps
                shrunk.kept[target] = "it holds an assumption or a placeholder"
            else:
                yield target


async def _options(runner: Runner, standing: Standing, budget: Budget, shrunk: Shrunk) -> Options:
    """Replay cannot switch a variable off, so the gate alone says whether the unused ones can go."""
    target, clock = standing.target, Clock(budget)
    try:
        async with standing.board(runner, clock) as board:
            await (trimmer := Trimmer(board, clock)).run()
        if not (standing.queries and trimmer.replays):
            raise Unsupported
    except Unsupported:
        shrunk.kept[target] = "its proof cannot be replayed in parts"
        return []
    if clock.expired:
        shrunk.kept[target] = "the time ran out; a larger --timeout may remove more"
    gone = [{part for part, step in standing.own.items() if step not in proof} for proof in trimmer.history]
    options = [{*gone[-1], *unneeded_bindings(target, gone[-1])}, *gone[-1:-3:-1]]
    return [*filter(None, dict.fromkeys(map(frozenset, options)))]


async def _submit(runner: Runner, options: Mapping[Target, Options], shrunk: Shrunk) -> Accepted | None:
    """A function on which Verus disagrees with the replay falls back to its next option."""
    crate = runner.crate
    while options := {target: left for target, left in options.items() if left}:
        going = [part for left in options.values() for part in left[0]]
        texts = without_parts(crate, going, comments_stay=False)
        try:
            verdict = await gate_repair(runner, going, texts)
        except CompileError as error:
            faulty = Version(crate, without_parts(crate, going)).holders(error.diagnostics)
        else:
            if isinstance(verdict, Accepted):
                return verdict
            if verdict.run.outcome in (Outcome.CRASHED, Outcome.TIMED_OUT):
                require_verdict(verdict.run)
            faulty = Version(crate, texts).holders(verdict.errors)
        for target in faulty.intersection(options) or options:
            del options[target][0]
            if not options[target]:
                shrunk.kept[target] = "Verus does not accept the shorter proof"
    return None
