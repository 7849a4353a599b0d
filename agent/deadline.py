"""The time that a whole call may take, shared by all its crates and searches."""

from __future__ import annotations

import contextlib
import math
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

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


@dataclass
class _Window:
    last_start: float = math.inf
    end: float = math.inf


@dataclass(frozen=True)
class Timed:
    """A checker that runs out each search's own clock at a fixed time, so that the search keeps its best so far.

    A clock stands still while its search waits for a job, and so cannot keep a deadline by itself.
    """

    _checker: Checker
    _window: _Window = field(default_factory=_Window)

    def sharing(self, checker: Checker) -> Timed:
        return Timed(checker, self._window)

    def start(self, seconds: float) -> float:
        """Gives the time limit that each clock must have, or a shorter one."""
        now, searching = trio.current_time(), seconds * (1 - _SHRINKING)
        self._window.last_start, self._window.end = now + searching, now + seconds
        return searching

    @property
    def is_open(self) -> bool:
        return trio.current_time() < self._window.last_start

    @contextlib.asynccontextmanager
    async def open(self, target: Target, steps: Sequence[Step], clock: Clock) -> AsyncIterator[Board]:
        if self.is_open:
            with trio.move_on_at(self._window.end):
                async with self._checker.open(target, steps, clock) as board:
                    yield board
                return
        clock.charge(clock.remaining)
        await trio.sleep_forever()
