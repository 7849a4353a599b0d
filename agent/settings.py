"""What a caller can choose about a run."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from verus_agent.agent.deadline import Deadline
from verus_agent.agent.guidance import Adviser, Prior, Ranker, Value
from verus_agent.agent.gym import is_named
from verus_agent.agent.schemas.store import Library
from verus_agent.verus_adapter.budget import Budget
from verus_agent.verus_adapter.cache import Cache
from verus_agent.verus_adapter.crate import Target

_DEFAULT_SECONDS = 30.0
_FRONT_END_PASSES = 10


def identity(target: Target) -> tuple[Path, str, int]:
    """The same in every version of the file that differs by proofs. `cfg` and traits allow namesakes."""
    namesakes = [function for function in target.source.functions if function.path == target.name]
    return target.source.path, target.name, namesakes.index(target.function)


@dataclass(frozen=True)
class Settings:
    functions: Sequence[str] = ()  # all, if empty
    timeout: float | None = None
    seed: int = 0
    checker: str = "switchboard"
    max_runs: int | None = None
    max_units: int | None = None
    library: Library | None = None
    learns: bool = True  # whether the library is added to
    traces: Path | None = None
    stripped: Mapping[str, str] = field(default_factory=dict)  # proofs by function, for the traces alone
    keep_partial: bool = False
    ranker: Ranker | None = None
    value: Value | None = None  # by default the ranker's, or else by size
    prior: Prior | None = None  # by default the ranker's, or else the tactics' own, varied by the seed
    round_size: int = 160  # new steps in one Verus run
    advisers: Sequence[Adviser] = ()
    max_expansions: int = 16  # questions to each of them, for one function
    tactics: bool = True  # without them, only the advisers propose, and loops get their measures
    within: Callable[[Target], bool] | None = None  # narrows `functions`
    first: Callable[[Target], bool] | None = None  # these are searched before the others start
    deadline: Deadline = field(default_factory=Deadline)
    keep_trace: bool = False  # in the report
    cache: Cache | None = None  # of proofs
    remembers_failures: bool = False  # and so does not repeat a search until its inputs change

    @property
    def variant(self) -> tuple[object, ...]:
        """A remembered proof stands in only for a search like its own, which also taught the same library."""
        taught = self.library.path.absolute() if self.library and self.learns else None
        guides = (
            type(self.value).__name__,
            type(self.prior).__name__,
            self.tactics,
            self.ranker and self.ranker.name,
            *(adviser.name for adviser in self.advisers),
        )
        return self.seed, self.checker, self.max_runs, self.max_units, guides, taught

    def wants(self, target: Target, only: Path | None = None) -> bool:
        """`only` is the one file of the crate that was asked for."""
        named = not self.functions or any(is_named(target, name) for name in self.functions)
        return named and only in (None, target.source.path) and (self.within is None or self.within(target))

    def budget(self, front_end_seconds: float) -> Budget:
        """A budget of work has no time limit, unless one is given too."""
        default = max(_DEFAULT_SECONDS, _FRONT_END_PASSES * front_end_seconds)
        seconds = self.timeout or (math.inf if self.max_runs or self.max_units else default)
        return Budget(seconds, self.max_runs or math.inf, self.max_units or math.inf)
