"""The time that a whole call may take, shared by all its crates and searches."""

from __future__ import annotations

import contextlib
import math
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import trio

from verus_agent.verus_adapter.budget import Clock
from verus_agent.verus_adapter.checker import Board, Checker
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.steps import Step

_GATE_RUNS = 1.5  # the time kept back for the gate, in runs as long as the first
_SHRINKING = 0.15  # the share of the searches' time in which none goes further


@dataclass
class Deadline:
    end: float = math.inf  # on trio's clock
    searching: float = math.inf  # the seconds left for searches, however long builds, surveys and the gate take

    @property
    def remaining(self) -> float:
        return max(self.end - trio.current_time(), 0)

    def for_search(self, run_seconds: float) -> float:
        """The seconds that one crate's searches may take from now."""
        return max(min(self.searching, self.remaining - _GATE_RUNS * run_seconds), 0)


class Timed:
    """A checker that runs out each search's own clock at a fixed time, so that the search keeps its best so far.

    A clock stands still while its search waits for a job, and so cannot keep a deadline by itself.
    Every clock must have a time limit.
    """

    def __init__(self, checker: Checker, seconds: float) -> None:
        self._checker, self._end = checker, trio.current_time() + seconds
        self.seconds = seconds * (1 - _SHRINKING)
        self._last_start = trio.current_time() + self.seconds

    @property
    def is_open(self) -> bool:
        return trio.current_time() < self._last_start

    @contextlib.asynccontextmanager
    async def open(self, target: Target, steps: Sequence[Step], clock: Clock) -> AsyncIterator[Board]:
        if self.is_open:
            with trio.move_on_at(self._end):
                async with self._checker.open(target, steps, clock) as board:
                    yield board
                return
        clock.charge(clock.remaining)
        await trio.sleep_forever()
