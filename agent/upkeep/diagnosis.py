"""Finds which parts of a broken proof fail, and whether small edits of just those mend it."""

import contextlib
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import trio

from verus_agent.agent.shrink import by_halves
from verus_agent.agent.upkeep.trimming import Steps
from verus_agent.agent.upkeep.variants import variants
from verus_agent.verus_adapter.budget import Budget, Clock
from verus_agent.verus_adapter.checker import Effort, Unsupported
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.diagnostics import Diagnostic, Kind
from verus_agent.verus_adapter.edits import Edit, Piece
from verus_agent.verus_adapter.guard.parts import Part, Sort, innermost, parts_of, removal
from verus_agent.verus_adapter.replay import Replay
from verus_agent.verus_adapter.standing import Standing, lower
from verus_agent.verus_adapter.steps import Step, without
from verus_agent.verus_adapter.survey import Survey
from verus_agent.verus_adapter.syntax.tree import LOOPS


def failing_parts(target: Target, errors: Sequence[Diagnostic]) -> list[Part]:
    """Those at which Verus or the compiler points. A postcondition's exit is not to blame for it."""
    parts, found = parts_of(target), list[Part | None]()
    for error in errors if parts else ():
        spans = [span for span in error.spans if span.path == target.source.path]
        if error.kind is Kind.TERMINATION and spans:
            around = [n for n in target.function.body.walk() if n.kind in LOOPS and n.start <= spans[0].start < n.end]
            specs = around[-1][1] if around else target.function.signature.specs
            found += (p for p in parts if p.sort is Sort.MEASURE and specs.start <= p.span.start < specs.end)
        elif error.kind is not Kind.POSTCONDITION:
            found += [innermost(parts, span) for span in spans]
    return list(dict.fromkeys(filter(None, found)))


@dataclass
class Diagnosis:
    blamed: list[Part]  # by Verus
    causes: list[Part] = field(default_factory=list)  # they fail even with all the others assumed
    fallen: list[Part] = field(default_factory=list)  # those, and all that fail without them
    mend: list[Edit] = field(default_factory=list)  # after which the function holds in replay

    @property
    def removals(self) -> list[frozenset[Part]]:
        """What to take out before a search, the least first."""
        measures = [part for part in self.blamed if part.sort is Sort.MEASURE]
        blamed = [part for part in self.blamed if part.sort is not Sort.BINDING]
        options = (self.causes or blamed, [*self.causes, *measures], [*self.fallen, *measures])
        return [*filter(None, dict.fromkeys(map(frozenset, options)))]


async def diagnose(surveyed: Survey, targets: Collection[Target], budget: Budget) -> dict[Target, Diagnosis]:
    """For those with a part that fails. They share two Verus runs."""
    blamed = {target: failing_parts(target, surveyed.failing[target]) for target in targets}
    found = {target: Diagnosis(parts) for target, parts in blamed.items() if parts}

    async def each(
        standings: Sequence[Standing], work: Callable[[Standing, Replay, Diagnosis], Awaitable[None]]
    ) -> None:
        async def one(standing: Standing) -> None:
            with contextlib.suppress(Unsupported), (clock := Clock(budget)).running():
                async with standing.board(surveyed.runner, clock) as board:
                    await work(standing, board, found[standing.target])

        await lower(surveyed, standings)
        async with trio.open_nursery() as nursery:
            for standing in (standing for standing in standings if standing.queries):
                nursery.start_soon(one, standing)

    await each([*map(Standing.of, found)], _examine)
    varied = {target: variants(target, d.fallen) for target, d in found.items() if d.fallen and not d.mend}
    await each([Standing.of(target, texts) for target, texts in varied.items() if any(texts.values())], _amend)
    return found


async def _holding(board: Replay, steps: Collection[Step], refuted: dict[Step, Kind]) -> Steps:
    """As `houdini`, but the user's own steps are given longer than a guess is."""
    live, dear = frozenset(steps), set[Step]()
    while failed := await board.refute(live, live - dear):
        for step, kind in failed.items():
            is_cut_off = kind is Kind.RESOURCE_LIMIT and not step.code.text
            if is_cut_off and not isinstance(await board.reasons(live, step, Effort.PATIENT), Kind):
                dear.add(step)
            else:
                refuted[step] = kind
        live = frozenset(without(live, refuted))
    return live


async def _examine(standing: Standing, board: Replay, diagnosis: Diagnosis) -> None:
    holding = await _holding(board, board.steps, refuted := dict[Step, Kind]())
    diagnosis.fallen = [part for part, step in standing.own.items() if step in refuted]
    for part in diagnosis.fallen:
        if isinstance(await board.reasons(board.steps, standing.own[part], Effort.QUICK), Kind):
            diagnosis.causes.append(part)
    if diagnosis.fallen and await board.units(holding) is not None:
        diagnosis.mend = removal(standing.target, diagnosis.fallen)


async def _amend(standing: Standing, board: Replay, diagnosis: Diagnosis) -> None:
    """Keeps every part that some variants can save, with as few of those as will do."""
    best = await _holding(board, board.steps, {})
    if await board.units(best) is None:
        return
    saved = best.difference(standing.variants)

    async def drops(steps: Sequence[Step]) -> bool:
        nonlocal best
        if best.isdisjoint(steps):
            return True
        rest = await _holding(board, best.difference(steps), {})
        best = rest if saved <= rest and await board.units(rest) is not None else best
        return best is rest

    await by_halves(sorted((step for step in standing.variants if step in best), key=lambda step: step.prior), drops)
    chosen: dict[Part, list[str]] = {}
    for step, part in standing.variants.items():
        if step in best:
            chosen.setdefault(part, []).append(step.code.text)
    lost = [part for part, step in standing.own.items() if step not in best]
    diagnosis.mend = list(_edits(standing.target, lost, chosen))


def _edits(target: Target, lost: Collection[Part], chosen: Mapping[Part, Sequence[str]]) -> Iterator[Edit]:
    yield from removal(target, [part for part in lost if not any(other.holds(part.span) for other in chosen)])
    for part, texts in chosen.items():
        kept = [] if part in lost else [target.source.text[part.span.start : part.span.end].decode().replace("\r", "")]
        between = "," * (part.sort is Sort.CLAIM) + "\n" + target.source.indent_at(part.span.start)
        yield Edit(part.span, (Piece(between.join([*kept, *texts])),))
