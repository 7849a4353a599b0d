"""Fills a grid of depths and complexities with checked tasks.

Each place in the grid draws again until a draft is kept. Drafts and batches follow from the seed alone, so neither
the number of jobs nor an interruption changes a byte. Only Verus's verdicts are dear, so only they are kept to resume.
"""

import itertools
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import msgspec
import trio

from verus_agent.curriculum.families.bits import bits
from verus_agent.curriculum.families.collections import collections
from verus_agent.curriculum.families.draft import Draft, Family
from verus_agent.curriculum.families.inequalities import inequalities
from verus_agent.curriculum.families.loops import loops
from verus_agent.curriculum.families.recursion import recursion
from verus_agent.curriculum.families.structures import structures
from verus_agent.curriculum.folders import claimed
from verus_agent.curriculum.grid import FORMAT, MANIFEST, Entry, Grid, Manifest
from verus_agent.curriculum.screening import Verdict, screen
from verus_agent.models.examples import digest
from verus_agent.verus_adapter import records
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.toolchain import Verus

FAMILIES: tuple[Family, ...] = (loops, collections, inequalities, bits, recursion, structures)
_BATCH = 40  # drafts in one Verus run
_MOST_DRAWS, _MOST_WAVES = 2000, 12


@dataclass(frozen=True)
class _Place:
    depth: int
    complexity: int
    number: int

    @property
    def family(self) -> Family:
        return FAMILIES[(self.number + self.depth + self.complexity) % len(FAMILIES)]

    def drafts(self, seed: int) -> Iterator[Draft]:
        draw = Random(f"{seed} {self.depth} {self.complexity} {self.number}")
        return (self.family(draw, self.depth, self.complexity) for _ in range(_MOST_DRAWS))

    def entry(self, draft: Draft) -> Entry:
        name = f"d{self.depth}_c{self.complexity}_{self.number:03}"
        return Entry(name, self.family.__name__, self.depth, self.complexity, draft.shape)

    def __str__(self) -> str:
        return f"{self.family.__name__} at depth {self.depth} and complexity {self.complexity}"


async def generate(verus: Verus, grid: Grid, out: Path, jobs: int, say: Callable[[str], None]) -> Manifest:
    begun = Manifest(FORMAT, await verus.version(), grid)
    with claimed(out, MANIFEST, begun, ("verus", "grid")) as found:
        if not found.tasks:
            filling = _Filling(verus, grid, out, Jobs(jobs), say)
            entries = await filling.run()
            found = msgspec.structs.replace(begun, dropped=dict(sorted(filling.dropped.items())), tasks=entries)
            records.save(out / MANIFEST, found)
        shutil.rmtree(out / ".verdicts", ignore_errors=True)
        return found


@dataclass
class _Filling:
    verus: Verus
    grid: Grid
    out: Path
    jobs: Jobs
    say: Callable[[str], None]
    dropped: Counter[str] = field(default_factory=Counter)
    _seen: set[str] = field(default_factory=set)
    _kept: dict[_Place, Entry] = field(default_factory=dict)

    async def run(self) -> list[Entry]:
        grid = self.grid
        places = [_Place(*at) for at in itertools.product(grid.depths, grid.complexities, range(grid.per_cell))]
        streams = {place: place.drafts(grid.seed) for place in places}
        for wave in itertools.count():
            if not (left := [place for place in places if place not in self._kept]):
                break
            if wave == _MOST_WAVES:
                raise ToolError(f"Verus kept none of {wave} drafts of {left[0]}")
            async with trio.open_nursery() as nursery:
                for family in FAMILIES:
                    drawn = [(place, self._new(place, streams[place])) for place in left if place.family is family]
                    for batch in itertools.batched(drawn, _BATCH, strict=False):
                        nursery.start_soon(self._check, batch, len(places))
        return [self._kept[place] for place in places]

    def _new(self, place: _Place, drafts: Iterator[Draft]) -> Draft:
        for draft in drafts:
            if draft.statement not in self._seen:
                self._seen.add(draft.statement)
                return draft
            self.dropped[Verdict.DUPLICATE.value] += 1
        raise ToolError(f"there are too few different tasks of {place}; lower --per-cell")

    async def _check(self, batch: Sequence[tuple[_Place, Draft]], wanted: int) -> None:
        drafts = [draft for _, draft in batch]
        known = self.out / ".verdicts" / digest(drafts)
        async with self.jobs.one():
            if not known.exists():
                records.save(known, await screen(self.verus, drafts))
        for (place, draft), verdict in zip(batch, records.load(known, list[Verdict]), strict=True):
            if verdict is not Verdict.KEPT:
                self.dropped[verdict.value] += 1
                continue
            entry = self._kept[place] = place.entry(draft)
            for path, proved in ((entry.task(self.out), False), (entry.proof(self.out), True)):
                path.parent.mkdir(exist_ok=True)
                path.write_text(draft.text(proved=proved))
        self.say(f"generated {len(self._kept):,} of {wanted:,} tasks")
