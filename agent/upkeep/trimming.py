"""Finds the steps of a verified proof that can go, without making it dearer or less stable."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from verus_agent.agent.shrink import by_halves
from verus_agent.verus_adapter.budget import Clock
from verus_agent.verus_adapter.checker import OTHER_SEEDS, SAFE_LIMIT
from verus_agent.verus_adapter.replay import Replay
from verus_agent.verus_adapter.steps import Step, without

type Steps = frozenset[Step]
_PASSES = 2
_SLACK = 200_000  # units: less than a tenth of a second


@dataclass(frozen=True)
class _Trial:
    """One solver seed, and what each query may cost under it."""

    board: Replay
    limits: Sequence[int]

    @classmethod
    async def like(cls, board: Replay, proof: Steps, growth: float) -> _Trial | None:
        """None if the proof fails. No query may grow into the top two thirds of Verus's limit."""
        if (spent := await board.units(proof)) is None:
            return None
        grown = (max(units * growth, units + _SLACK) for units in spent)
        return cls(
            board, [int(max(min(most, SAFE_LIMIT), units + 1)) for most, units in zip(grown, spent, strict=True)]
        )

    async def passes(self, steps: Collection[Step]) -> bool:
        return await self.board.units(steps, self.limits) is not None


class Trimmer:
    """`history` ends with the smallest proof known to be stable. The others are for when the gate refuses it."""

    def __init__(self, board: Replay, clock: Clock) -> None:
        self._board, self._clock, self._whole = board, clock, frozenset(board.steps)
        self.history = [self._whole]
        self.replays = True  # whether the whole proof holds here as it did for Verus

    async def run(self) -> None:
        """Trims under Verus's own seed first. Only if other seeds fault the result is each cut tried under them all."""
        own, found = None, [self._whole]
        with self._clock.running():
            own = await _Trial.like(self._board, self._whole, 1.25)
            self.replays = own is not None
            if own:
                needed = await self._board.support(self._whole)
                await self._trim(found, [own], self._whole if needed is None else needed)
        if own is None or len(found) == 1:
            return
        self._clock.renew()
        with self._clock.running():
            others = [await _Trial.like(self._board.reseeded(seed), self._whole, 2) for seed in OTHER_SEEDS]
            if await _all_pass(trials := [*filter(None, others)], found[-1]):
                self.history += dict.fromkeys([found[len(found) // 2], found[-1]])
            else:  # with a new solver, since the clock may have stopped the old one in mid-answer
                trials.append(_Trial(self._board.reseeded(0), own.limits))
                await self._trim(self.history, trials, found[-1], singly=False)

    async def _trim(self, history: list[Steps], trials: Sequence[_Trial], kept: Steps, *, singly: bool = True) -> None:
        """From the end, so that a step is tried after those that may rest on it, and after those inside it."""

        async def drops(steps: Sequence[Step]) -> bool:
            smaller = frozenset(without(history[-1], set(steps)))
            if smaller != history[-1] and await _all_pass(trials, smaller):
                history.append(smaller)
            return smaller == history[-1]

        backwards = self._board.steps[::-1]
        await by_halves([step for step in backwards if step not in kept], drops)
        for _ in range(_PASSES * singly):
            for step in backwards:
                await drops([step])


async def _all_pass(trials: Sequence[_Trial], steps: Steps) -> bool:
    for trial in trials:
        if not await trial.passes(steps):
            return False
    return True
