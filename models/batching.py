"""Groups work by length, and splits a batch that runs out of memory."""

import gc
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

import torch

from verus_agent.models.devices import Device
from verus_agent.models.encoding import Encoded
from verus_agent.models.packing import Row, rows
from verus_agent.verus_adapter.errors import ToolError

_POOL = 4  # batches that are sorted together: more would pad less, but each would hold fewer kinds of example


class OutOfMemory(ToolError):
    """One item alone was too much."""


@dataclass
class Batcher:
    limit: int  # tokens in a batch, with padding; it shrinks to what fits
    shortest: float = 0  # an item in a batch, as a share of the longest
    shared: float = 0  # how much of an example a row must already hold, for it to join that row

    @classmethod
    def on(cls, device: Device, scale: int = 1) -> Batcher:
        """Padding and long rows cost a GPU less than another pass would, and a CPU more."""
        return cls(scale * 32_768) if device.is_gpu else cls(scale * 4096, 0.95, 0.15)

    def run[T, R](
        self, work: Callable[[list[T]], R], items: Sequence[T], size: Callable[[T], int]
    ) -> Iterator[tuple[list[int], R]]:
        """Each batch's places among the items, and its result. If `work` fails, it must have changed nothing."""
        left = sorted(range(len(items)), key=lambda place: -size(items[place]))
        while left:
            longest = size(items[left[0]])
            places = [p for p in left[: max(self.limit // longest, 1)] if size(items[p]) >= self.shortest * longest]
            try:
                result = work([items[place] for place in places])
            except RuntimeError as error:
                if not (isinstance(error, torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error)):
                    raise
            else:
                left = left[len(places) :]
                yield places, result
                continue
            gc.collect()  # only now, past the handler, has the traceback let go of the batch's tensors
            torch.cuda.empty_cache()
            if len(places) == 1:
                raise OutOfMemory(f"out of memory on one sequence of {longest} tokens; use a smaller model or prompt")
            self.limit = longest * (len(places) // 2)

    def map[T, R](
        self, work: Callable[[list[T]], Sequence[R]], items: Sequence[T], size: Callable[[T], int]
    ) -> list[R]:
        """One result for each item, in their order."""
        found = {p: r for places, results in self.run(work, items, size) for p, r in zip(places, results, strict=True)}
        return [found[place] for place in range(len(items))]

    def packed[R](
        self, work: Callable[[list[Row]], R], examples: Sequence[Encoded], width: int
    ) -> Iterator[tuple[list[int], R]]:
        """As `run`, in rows of up to `width` tokens. Each example of a row that is too much may still fit alone."""
        left = dict(enumerate(examples))
        while left:
            numbers, width = list(left), min(width, self.limit)
            made, held = zip(*rows(list(left.values()), width, self.shared), strict=True)
            try:
                for batch, result in self.run(work, made, len):
                    places = [numbers[place] for row in batch for place in held[row]]
                    for place in places:
                        del left[place]
                    yield places, result
            except OutOfMemory:
                if not width:
                    raise
                width = 0


def epoch(lengths: Sequence[int], kin: Sequence[Hashable], size: int, seed: str) -> list[list[int]]:
    """Every place once, in batches of similar lengths, in random order. Kin begin alike, and so stay together."""
    draw, groups = random.Random(seed), defaultdict(list)
    for place, key in enumerate(kin):
        groups[key].append(place)
    longest = {place: max(lengths[other] for other in group) for group in groups.values() for place in group}
    places = [place for group in draw.sample(list(groups.values()), len(groups)) for place in group]
    pools = (sorted(pool, key=longest.__getitem__) for pool in batched(places, size * _POOL, strict=False))
    batches = [list(batch) for pool in pools for batch in batched(pool, size, strict=False)]
    draw.shuffle(batches)
    return batches
