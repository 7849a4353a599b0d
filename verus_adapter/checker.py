"""The protocol through which a search asks about candidate steps. Its answers are advice: only the gate accepts."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from enum import IntEnum
from typing import Protocol

from verus_agent.verus_adapter.budget import Clock
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Step, without

VERUS_LIMIT = 30_000_000  # of Z3's resource units for one query, by default
SAFE_LIMIT = VERUS_LIMIT // 3
OTHER_SEEDS = (1, 2, 3)


class Effort(IntEnum):
    """In Z3's resource units.

    A false claim with quantifiers can use all that it is given, so candidates get little.
    """

    GLANCE = 250_000
    QUICK = 1_000_000
    PATIENT = 8_000_000


class Board(Protocol):
    """One function and its candidates. `on` is the steps inserted, with one measure wherever one is due.

    A step may bring obligations of its own, such as an invariant's being kept. All others are the program's.
    """

    @property
    def steps(self) -> Sequence[Step]:
        """The candidates, less any already known not to compile."""

    @property
    def uncompiled(self) -> Mapping[Step, str]:
        """The candidates that the compiler blamed, with its message."""

    async def refute(self, on: Collection[Step], among: Collection[Step]) -> dict[Step, Kind]:
        """Steps `among` that fail their own obligations, with the others assumed. Empty only if none does."""

    async def screen(self, on: Collection[Step], among: Collection[Step]) -> dict[Step, Kind]:
        """Steps `among` that are quickly seen to fail. The others may fail too."""

    async def obligations(self, on: Collection[Step], kinds: Collection[Kind]) -> int:
        """How many of the program's obligations of these kinds fail, with every step assumed."""

    async def faults(self, on: Collection[Step]) -> dict[Step | None, Kind]:
        """Checks everything at once, and stops at the first failure. Empty only if every obligation holds.

        It names the steps that may be at fault, and None for the program.
        """

    async def support(self, on: Collection[Step]) -> frozenset[Step] | None:
        """The steps that seem to carry the proof, or None if it fails.

        An answer equal to `on` means that every obligation holds. A smaller one is a guess, to be asked about.
        """

    async def is_stable(self, on: Collection[Step]) -> bool:
        """Whether the proof holds well inside Verus's limit, and not by the luck of one solver seed."""

    async def reasons(self, on: Collection[Step], of: Step | None, effort: Effort) -> frozenset[Step] | Kind:
        """The steps from which the obligations of one step, or else of the program, follow; or how they fail.

        The steps in the answer are assumed, not checked.
        """


class Checker(Protocol):
    def open(self, target: Target, steps: Sequence[Step], clock: Clock) -> AbstractAsyncContextManager[Board]: ...


async def first_culprit(steps: Sequence[Step], compiles: Callable[[list[Step]], Awaitable[bool]]) -> Step:
    """Bisects steps that together do not compile, for an error that points at none of them."""
    good, bad = 0, len(steps)
    while bad - good > 1:
        middle = (good + bad) // 2
        if await compiles(without(steps, set(steps[middle:]))):
            good = middle
        else:
            bad = middle
    return steps[good]


class Unsupported(Exception):
    """This checker cannot handle the function, though the plain one may."""
