"""Groups work by length, and splits a batch that runs out of memory."""

import gc
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

import torch

from verus_agent.models.devices import Device
from verus_agent.verus_adapter.errors import ToolError

_POOL = 32  # batches that are sorted together: more would pad less, and vary less from epoch to epoch


class OutOfMemory(ToolError):
    """One item alone was too much."""


@dataclass
class Batcher:
    limit: int  # tokens in a batch, with padding; it shrinks to what fits
    shortest: float = 0  # an item in a batch, as a share of the longest

    @classmethod
    def on(cls, device: Device, scale: int = 1) -> Batcher:
        """Padding costs a GPU less than another pass would, and a CPU more."""
        return cls(scale * 32_768) if device.is_gpu else cls(scale * 4096, 0.8)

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


def epoch(lengths: Sequence[int], size: int, seed: str) -> list[list[int]]:
    """Every place once, in batches of similar lengths, in random order."""
    draw, places = random.Random(seed), list(range(len(lengths)))
    draw.shuffle(places)
    pools = (sorted(pool, key=lengths.__getitem__) for pool in batched(places, size * _POOL, strict=False))
    batches = [list(batch) for pool in pools for batch in batched(pool, size, strict=False)]
    draw.shuffle(batches)
    return batches
