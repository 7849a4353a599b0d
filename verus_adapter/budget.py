"""The one limiter on real work, and the clock and meter of each search."""

from __future__ import annotations

import contextlib
import math
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

import trio


@dataclass
class Meter:
    verus_runs: int = 0
    checks: int = 0


class Clock:
    """A time limit that stands still while its search waits for a turn."""

    def __init__(self, seconds: float) -> None:
        self.scope = trio.CancelScope(deadline=trio.current_time() + seconds)
        self._frozen: float | None = None

    @property
    def remaining(self) -> float:
        return max(self.scope.deadline - trio.current_time() if self._frozen is None else self._frozen, 0)

    def charge(self, seconds: float) -> None:
        self.scope.deadline -= seconds

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._frozen, self.scope.deadline = self.remaining, math.inf
        try:
            yield
        finally:
            self._frozen, self.scope.deadline = None, trio.current_time() + self.remaining


class Jobs:
    """Each Verus run and each solver session holds one job."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._limiter = trio.CapacityLimiter(count)

    @contextlib.asynccontextmanager
    async def one(self, clock: Clock | None = None) -> AsyncIterator[None]:
        holder = object()
        with clock.paused() if clock else contextlib.nullcontext():
            await self._limiter.acquire_on_behalf_of(holder)
        try:
            yield
        finally:
            self._limiter.release_on_behalf_of(holder)
