"""The time that a whole call may take, shared by all its crates and searches."""

import math
from dataclasses import dataclass, replace

import trio

from verus_agent.verus_adapter.budget import Budget

_GATE_RUNS = 1.5  # the time kept back for the gate, in runs as long as the first
_SHRINKING = 0.15  # the share of the searches' time that is kept for shrinking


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

    def bound(self, budget: Budget, run_seconds: float) -> Budget:
        """For searches that start now."""
        if (seconds := self.for_search(run_seconds)) == math.inf:
            return budget
        return replace(budget, until=trio.current_time() + seconds * (1 - _SHRINKING), grace=seconds * _SHRINKING)
