"""Removes steps from a proof until none can go."""

from collections.abc import Awaitable, Callable, Sequence

from verus_agent.agent.selection import houdini
from verus_agent.verus_adapter.checker import Board
from verus_agent.verus_adapter.steps import Role, Step, without

_FALLBACKS = 3


async def by_halves(steps: Sequence[Step], drops: Callable[[Sequence[Step]], Awaitable[bool]]) -> None:
    """Tries to drop them all at once, and else each half."""
    if steps and not await drops(steps) and len(steps) > 1:
        await by_halves(steps[: len(steps) // 2], drops)
        await by_halves(steps[len(steps) // 2 :], drops)


class Shrinker:
    """`history` ends with the best proof so far, so that stopping at any moment loses nothing."""

    def __init__(self, order: Sequence[Step], proof: frozenset[Step]) -> None:
        self._order = order
        self.history = [proof]

    @property
    def best(self) -> frozenset[Step]:
        return self.history[-1]

    async def run(self, board: Board) -> None:
        await self._attempt(board, self.best)
        needed: set[Step] = set()
        while left := [step for step in self._removable() if step not in needed]:
            smaller = frozenset(without(self.best, {left[0]}))
            if await self._attempt(board, smaller):
                continue
            # A step may be needed only by steps that are not needed themselves.
            rest = await houdini(board, smaller, {})
            if rest == smaller or not await self._attempt(board, rest):
                needed.add(left[0])
        for step in self._removable():
            if step in self.best and step.plainer and step.plainer in board.steps:
                await self._attempt(board, self.best - {step} | {step.plainer})
        if not await board.is_stable(self.best):
            await self._steady(board)

    async def _steady(self, board: Board) -> None:
        """Puts back as little as makes the proof stable. If no earlier one was, the smallest stays."""
        smallest = self.best

        async def drops(steps: Sequence[Step]) -> bool:
            if is_stable := await board.is_stable(smaller := frozenset(without(self.best, {*steps}))):
                self.history.append(smaller)
            return is_stable

        for earlier in dict.fromkeys([*self.history[-2::-1][:_FALLBACKS], self.history[0]]):
            if earlier != smallest and await board.is_stable(earlier):
                self.history.append(earlier)
                await by_halves([step for step in self._removable() if step not in smallest], drops)
                return

    def _removable(self) -> list[Step]:
        """The least likely first, and of equals the last written."""
        steps = [step for step in reversed(self._order) if step in self.best and step.role is not Role.DECREASES]
        return sorted(steps, key=lambda step: step.prior)

    async def _attempt(self, board: Board, steps: frozenset[Step]) -> bool:
        """Adopts the steps, or the part of them that carries the proof, if they are a proof."""
        support = await board.support(steps)
        if support is None:
            return False
        if support != steps:
            # A statement can help just by mentioning a term, which no unsat core shows.
            hinted = support | {step for step in steps if step.role is Role.STATEMENT}
            # Of a loop's hints that would each do, a core holds any, and not the one that reads best.
            support |= {step for step in steps if step.tactic == "hints"}
            for smaller in dict.fromkeys([support, hinted]):
                if smaller != steps and await self._attempt(board, smaller):
                    return True
            if await board.refute(steps, steps):
                return False
        if steps != self.best:
            self.history.append(steps)
        return True
