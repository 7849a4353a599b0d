"""Finds, among many candidates, some that together prove a function."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from verus_agent.verus_adapter.checker import Board
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Anchor, Role, Step, without

# Likely candidates go first, on their own: most proofs need no others, and they make the plainer proof.
_TIERS = (0.7, 0.45, 0.0)


@dataclass
class Selection:
    survivors: frozenset[Step] = frozenset()  # they hold together, whether or not they suffice
    refuted: dict[Step, Kind] = field(default_factory=dict)
    proves: bool = False


async def houdini(
    board: Board, steps: Iterable[Step], refuted: dict[Step, Kind], given: frozenset[Step] = frozenset()
) -> frozenset[Step]:
    """The largest subset in which every step meets its own obligations, with those `given` taken on trust."""
    live = frozenset(steps)
    while live and (failed := await board.refute(live | given, live)):
        refuted.update(failed)
        live = frozenset(without(live, failed))
    return live


async def select(board: Board, into: Selection) -> None:
    """Fills `into` as it goes, so that a search cut short still has its best."""
    measures: dict[Anchor, list[Step]] = defaultdict(list)
    for step in board.steps:
        if step.role is Role.DECREASES:
            measures[step.anchor].append(step)
    chosen = {anchor: options[0] for anchor, options in measures.items()}
    tried: list[Step] | None = None
    for floor in _TIERS:
        tier = [step for step in board.steps if step.prior >= floor and step.role is not Role.DECREASES]
        if tier == tried:
            continue
        tried, into.refuted = tier, {}
        into.survivors = await houdini(board, [*tier, *chosen.values()], into.refuted)
        if await board.support(into.survivors) is None:
            others = into.survivors.difference(chosen.values())
            await _choose_measures(board, others, measures, chosen)
            into.survivors = others.union(chosen.values())
        if await board.support(into.survivors) is not None:
            into.proves = True
            return


async def _choose_measures(
    board: Board, others: frozenset[Step], options: dict[Anchor, list[Step]], chosen: dict[Anchor, Step]
) -> None:
    """Each loop's termination is its own affair, so the loops can be settled one after another."""

    async def failing(choice: dict[Anchor, Step]) -> int:
        return await board.obligations(others.union(choice.values()), [Kind.TERMINATION])

    left = await failing(chosen) if chosen else 0
    for anchor, measures in options.items():
        for measure in measures:
            if left and (count := await failing(chosen | {anchor: measure})) < left:
                chosen[anchor], left = measure, count
