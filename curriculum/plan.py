"""Which tasks a run searches in each round, and which it holds out. It follows from the configuration alone."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from random import Random

from verus_agent.agent.settings import Settings
from verus_agent.curriculum.grid import Entry
from verus_agent.curriculum.record import Config
from verus_agent.models.examples import digest
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.locate import Located

_EASY = 1, 5  # the depth and complexity of the cell whose witnesses are shown
_ROUND_SIZES = (80, 160, 320)


@dataclass(frozen=True)
class Planned:
    name: str
    task: Located
    settings: Settings
    entry: Entry | None = None  # None for a curated task
    witness: Path | None = None  # for the search to follow


def _interleaved(entries: Sequence[Entry], draw: Random) -> list[Entry]:
    """Shuffled, and so that any stretch has about as many of each family and depth."""
    strata = defaultdict(list)
    for entry in draw.sample(entries, len(entries)):
        strata[entry.family, entry.depth].append(entry)
    return [entry for row in itertools.zip_longest(*strata.values()) for entry in row if entry]


@dataclass(frozen=True)
class Plan:
    config: Config
    folder: Path
    entries: Sequence[Entry]
    curated: Sequence[Located]

    @cached_property
    def held_out(self) -> list[Entry]:
        config = self.config
        deep = [entry for entry in self.entries if entry.depth in config.test_depths]
        if len(deep) < config.test:
            raise ToolError(f"{self.folder} has {len(deep)} tasks at the depths of --test-depth; lower --test")
        return _interleaved(deep, Random(f"{config.seed} test"))[: config.test]

    @cached_property
    def _training(self) -> list[Entry]:
        shapes = {entry.shape for entry in self.held_out}
        if not (unlike := [entry for entry in self.entries if entry.shape not in shapes]):
            raise ToolError(f"every task in {self.folder} is held out, or like one that is; lower --test")
        return _interleaved(unlike, Random(f"{self.config.seed} training"))

    @cached_property
    def shown(self) -> list[Entry]:
        """The tasks whose witnesses the learner sees: those of the one cell that is nearest to the easy one."""
        cells = {(entry.depth, entry.complexity) for entry in self._training}
        easy = min(sorted(cells), key=lambda cell: [abs(own - wanted) for own, wanted in zip(cell, _EASY, strict=True)])
        return [entry for entry in self._training if (entry.depth, entry.complexity) == easy]

    @property
    def _budget(self) -> Settings:
        config = self.config
        return Settings(
            timeout=config.timeout,
            max_runs=config.max_runs,
            max_units=config.max_units,
            max_expansions=config.max_expansions,
        )

    def test(self) -> list[Planned]:
        """With the parameters of plain `prove`."""
        return [Planned(entry.name, Located(entry.task(self.folder)), self._budget, entry) for entry in self.held_out]

    def round(self, number: int) -> Iterator[Planned]:
        """Each round takes the next tasks, and each attempt has parameters of its own. Round 0 follows witnesses."""
        if not number:
            for entry in self.shown[: self.config.per_round]:
                yield Planned(
                    entry.name, Located(entry.task(self.folder)), self._budget, entry, entry.proof(self.folder)
                )
            return

        def varied(name: str) -> Settings:
            draw = Random(f"{self.config.seed} {number} {name}")
            return replace(self._budget, seed=draw.randrange(1, 2**31), round_size=draw.choice(_ROUND_SIZES))

        for place, task in enumerate(self.curated):
            for attempt in range(1, self.config.attempts + 1):
                name = f"curated_{place:03}_{digest(task.root)[:8]}_{attempt}"
                yield Planned(name, task, varied(name))
        count = min(self.config.per_round, len(self._training))
        for entry in itertools.islice(itertools.cycle(self._training), (number - 1) * count, number * count):
            yield Planned(entry.name, Located(entry.task(self.folder)), varied(entry.name), entry)
