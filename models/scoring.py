"""Values of many goals at once. The start that two prompts have in common is computed once."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq

import torch

from verus_agent.models.batching import Batcher, OutOfMemory
from verus_agent.models.encoding import Tokens
from verus_agent.models.network import Network, value

_ROW = 1024  # tokens; a longer row shares more, but attention costs its square


@dataclass
class _Tree:
    """Sorted prompts as a trie in depth-first order. A token is seen by those from itself up to its `end`."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    lasts: dict[Tokens, int] = field(default_factory=dict)  # where each prompt's last token stands
    _path: list[int] = field(default_factory=list)

    def add(self, prompt: Tokens, shared: int) -> None:
        start, new = len(self.tokens), len(prompt) - shared
        for place in self._path[shared:]:
            self.ends[place] = start
        self._path[shared:] = range(start, start + new)
        self.tokens += prompt[shared:]
        self.depths += range(shared, len(prompt))
        self.ends += [1 << 30] * new
        self.lasts[prompt] = self._path[-1]


def _trees(prompts: Sequence[Tokens], row: int) -> list[_Tree]:
    trees, before = list[_Tree](), tuple[int, ...]()
    for prompt in sorted(set(prompts)):
        shared = sum(takewhile(bool, map(eq, before, prompt, strict=False)))
        if not trees or len(trees[-1].tokens) + len(prompt) - shared > row:
            trees.append(_Tree())
            shared = 0
        trees[-1].add(prompt, shared)
        before = prompt
    return trees


@torch.inference_mode()
def values(network: Network, batcher: Batcher, prompts: Sequence[Tokens]) -> list[float]:
    def score(batch: list[_Tree]) -> dict[Tokens, float]:
        tokens, inputs = network.tensor([tree.tokens for tree in batch]), {}
        lasts = {prompt: n * tokens.shape[1] + at for n, tree in enumerate(batch) for prompt, at in tree.lasts.items()}
        if len(lasts) > len(batch):
            order, ends = torch.arange(tokens.shape[1], device=tokens.device), network.tensor([t.ends for t in batch])
            sees = (order <= order[:, None]) & (order[:, None] < ends[:, None])
            inputs = {"attention_mask": network.mask(sees), "position_ids": network.tensor([t.depths for t in batch])}
        [judges] = network.tensor([list(lasts.values())])
        _, logits = network.read(judges[:0], judges, input_ids=tokens, use_cache=False, **inputs)
        return dict(zip(lasts, value(logits).tolist(), strict=True))

    def in_rows_of(row: int) -> list[float]:
        batches = batcher.run(score, _trees(prompts, row), lambda tree: len(tree.tokens))
        found = {prompt: scored for _, batch in batches for prompt, scored in batch.items()}
        return [found[prompt] for prompt in prompts]

    if network.takes_masks:
        with contextlib.suppress(OutOfMemory):  # each prompt of a row may still fit alone
            return in_rows_of(min(_ROW, network.window, batcher.limit))
    return in_rows_of(0)
