"""The one limiter on real work, and the budget, clock and meter of each search."""

import contextlib
import math
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, replace

import trio


@dataclass
class Meter:
    verus_runs: int = 0
    checks: int = 0
    units: int = 0  # Z3's resource units


@dataclass(frozen=True)
class Budget:
    """What one search may spend. Runs and units are the same on every machine."""

    seconds: float = math.inf
    runs: float = math.inf
    units: float = math.inf
    until: float = math.inf  # on trio's clock: the end, however long the search has waited for jobs
    grace: float = 0.0  # how much later that is once there is a proof to shrink


_NOTHING = Budget(-math.inf, -math.inf, -math.inf)


class Clock:
    """Stops a search when its budget is spent. Time stands still while the search waits for a turn."""

    def __init__(self, budget: Budget) -> None:
        self.spent, self.elapsed, self.expired = Meter(), 0.0, False
        self._waited = 0.0  # less what it was charged for those times
        self.costs: list[int] = []  # in units and in order of size, of the checks that came to an answer
        self._budget, self._runs, self._units = budget, budget.runs, budget.units
        self._scope, self._limit, self._until = trio.CancelScope(), trio.CancelScope(), budget.until
        self._frozen: float | None = budget.seconds
        self._portion, self._reserved = trio.CancelScope(), _NOTHING

    @property
    def is_timed(self) -> bool:
        return self._budget.seconds < math.inf

    @property
    def remaining(self) -> float:
        return max(self._scope.deadline - trio.current_time() if self._frozen is None else self._frozen, 0)

    @property
    def worked(self) -> float:
        """The seconds that counted against it."""
        return self.elapsed - self._waited

    @property
    def left(self) -> Budget:
        runs, units = self._runs - self.spent.verus_runs, self._units - self.spent.units
        return replace(self._budget, seconds=self.remaining, runs=runs, units=units)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Leaves the block early, and sets `expired`, if the budget runs out in it. The outermost block counts."""
        if self._frozen is None:
            yield
            return
        self._scope, self._frozen = trio.CancelScope(deadline=trio.current_time() + self.remaining), None
        self._limit, started = trio.CancelScope(deadline=self._until), trio.current_time()
        try:
            with self._limit, self._scope:
                yield
        finally:
            self.elapsed += trio.current_time() - started
            self._frozen = self.remaining
            self.expired |= self._scope.cancelled_caught or self._limit.cancelled_caught

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        was, self._frozen, self._scope.deadline = self._frozen, self.remaining, math.inf
        started = trio.current_time()
        try:
            yield
        finally:
            self._waited += trio.current_time() - started
            self._frozen, self._scope.deadline = was, trio.current_time() + self.remaining

    @contextlib.contextmanager
    def halved(self) -> Iterator[None]:
        """Leaves the block early once half of what is left has been spent, unless there is a proof by then."""
        left, self._portion = self.left, trio.CancelScope()
        halves = (amount / 2 if amount < math.inf else -math.inf for amount in (left.seconds, left.runs, left.units))
        self._reserved = Budget(*halves)
        try:
            with self._portion:
                yield
        finally:
            self._reserved = _NOTHING

    @property
    def allowance(self) -> float:
        """The units that the next check may have, if some are being kept back."""
        return max(self.left.units - self._reserved.units, 1)

    async def admit(self, *, run: bool = False) -> None:
        """Call before each check or Verus run. One that was admitted may finish."""
        if self.spent.units >= self._units or (run and self.spent.verus_runs >= self._runs):
            self._scope.cancel()
        left, kept = self.left, self._reserved
        if left.seconds <= kept.seconds or left.units <= kept.units or (run and left.runs <= kept.runs):
            self._portion.cancel()
        await trio.lowlevel.checkpoint_if_cancelled()

    def charge(self, seconds: float) -> None:
        self._scope.deadline -= seconds
        self._waited -= seconds

    def renew(self) -> None:
        """Grants the whole budget once more."""
        self._scope.deadline += self._budget.seconds
        self._frozen = None if self._frozen is None else self._frozen + self._budget.seconds
        self._until = self._limit.deadline = self._budget.until + self._budget.grace
        self._reserved = _NOTHING
        self._runs += self._budget.runs
        self._units += self._budget.units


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
