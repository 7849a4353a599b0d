"""Picks the invariants that are worth a proof of their own: Z3 cannot keep them unaided, and the program needs them."""

from collections.abc import Mapping, Sequence

from verus_agent.agent.selection import houdini
from verus_agent.verus_adapter.checker import Board
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Role, Step

_LIKELY, _MOST = 0.45, 40
# An obligation inside a loop is a goal where it stands. An invariant that implied it would only be a harder one.
_SETTLED = [Kind.POSTCONDITION]


def candidates(refuted: Mapping[Step, Kind]) -> list[Step]:
    """The likeliest first."""
    found = (step for step in refuted if step.role is Role.INVARIANT and step.prior >= _LIKELY and not step.needs)
    return sorted(found, key=lambda step: -step.prior)[:_MOST]


async def needed(board: Board, base: frozenset[Step], true: Sequence[Step]) -> tuple[list[Step], frozenset[Step]]:
    """The fewest that settle as many postconditions as all would, and the others that hold once those do."""

    async def failing(steps: Sequence[Step]) -> int:
        return await board.obligations(base.union(steps), _SETTLED)

    kept, fewest = list(true), await failing(true)
    if fewest >= await failing([]):
        return [], frozenset()
    for step in reversed(true):
        if await failing(others := [other for other in kept if other != step]) <= fewest:
            kept = others
    return kept, await houdini(board, set(true).difference(kept), {}, base.union(kept))
