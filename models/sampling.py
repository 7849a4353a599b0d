"""Draws several answers for each of many prompts."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import DynamicCache, GenerationConfig

from verus_agent.models.encoding import Encoded, Tokens
from verus_agent.models.network import Network
from verus_agent.models.packing import Row

type Drawn = tuple[Tokens, float]  # with its log-probability at temperature 1


@dataclass(frozen=True)
class Sampler:
    network: Network
    end: int  # the token
    count: int  # answers for each prompt
    most: int  # tokens in one
    temperature: float  # 0 takes the likeliest token
    generator: torch.Generator

    @torch.inference_mode()
    def draw(self, prompts: Sequence[Tokens]) -> list[list[Drawn]]:
        return self._sharing(prompts) if self.network.takes_masks else list(map(self._apart, prompts))

    def size(self, prompt: Tokens) -> int:
        """The most that its cache can come to."""
        return len(prompt) + self.count * self.most

    def _ended(self, tokens: list[int]) -> Tokens:
        return tuple(tokens[: tokens.index(self.end) + 1] if self.end in tokens else tokens)

    def _pick(self, logits: Tensor) -> Tensor:
        if not self.temperature:
            return logits.argmax(-1)
        race = torch.empty_like(logits).exponential_(generator=self.generator)
        return (logits / self.temperature).softmax(-1).div_(race).argmax(-1)

    def _sharing(self, prompts: Sequence[Tokens]) -> list[list[Drawn]]:
        """A prompt and all its answers are one row of the cache, so the prompt is neither computed nor stored twice.

        Each pass adds a token to every unfinished answer. The mask shows it the prompt and its own answer alone.
        """
        network, cache = self.network, DynamicCache()
        tokens, caching = network.tensor(prompts, left=True), network.caching(cache)
        real = network.tensor([[1] * len(prompt) for prompt in prompts], left=True)
        rows = torch.arange(len(prompts), device=tokens.device)[:, None]
        lengths, nothing = real.sum(1, keepdim=True), rows[:0, 0]
        logits, _ = network.read(
            (rows[:, 0] + 1) * tokens.shape[1] - 1,
            nothing,
            input_ids=tokens,
            attention_mask=real,
            position_ids=(real.cumsum(1) - 1).clamp(min=0),
            **caching,
        )
        logits = logits[:, None].repeat(1, self.count, 1)
        owners = real - 2  # of each place in the cache: -2 is padding, -1 the prompt, and the rest are answers
        answers = torch.arange(self.count, device=tokens.device).repeat(len(prompts), 1)
        going = torch.ones_like(answers, dtype=torch.bool)
        written = tokens.new_full((*answers.shape, self.most), self.end)
        scores = logits.new_zeros(answers.shape)
        for step in range(self.most):
            tokens = self._pick(logits).where(going, self.end)
            written[rows, answers, step] = tokens
            scores[rows, answers] += logits.log_softmax(-1).gather(-1, tokens[..., None])[..., 0].where(going, 0)
            going = tokens != self.end
            counts = going.sum(1).tolist()
            if not any(counts) or step == self.most - 1:
                break
            if not all(counts):
                kept = going.any(1).nonzero()[:, 0]
                cache.batch_select_indices(kept)
                rows, lengths, owners, answers, going, tokens = (
                    tensor[kept] for tensor in (rows, lengths, owners, answers, going, tokens)
                )
            if max(counts) < answers.shape[1]:
                kept = (~going).byte().argsort(dim=1, stable=True)[:, : max(counts)]
                answers, going, tokens = (tensor.gather(1, kept) for tensor in (answers, going, tokens))
            owners = torch.cat([owners, answers], 1)
            logits, _ = network.read(
                torch.arange(tokens.numel(), device=tokens.device),
                nothing,
                input_ids=tokens,
                attention_mask=network.mask((owners[:, None] == -1) | (owners[:, None] == answers[..., None])),
                position_ids=(lengths + step).expand_as(tokens),
                **caching,
            )
            logits = logits.view(*tokens.shape, -1)
        return [
            [(self._ended(answer), score) for answer, score in zip(*row, strict=True)]
            for row in zip(written.tolist(), scores.tolist(), strict=True)
        ]

    def _apart(self, prompt: Tokens) -> list[Drawn]:
        """For a model whose attention we cannot steer. It knows its own cache, so it does the generating."""
        network = self.network
        choice = {"do_sample": True, "temperature": self.temperature, "top_k": 0} if self.temperature else {}
        # It replaces the repository's own, which may hold penalties.
        network.language.generation_config = GenerationConfig(  # type: ignore[no-untyped-call]
            max_new_tokens=self.most, eos_token_id=self.end, pad_token_id=self.end, **choice
        )
        tokens = network.tensor([prompt] * self.count)
        with torch.random.fork_rng([network.device.place] * network.device.is_gpu):
            torch.manual_seed(int(tokens.new_empty(()).random_(generator=self.generator)))
            written = network.language.generate(tokens, attention_mask=torch.ones_like(tokens))
        answers = [self._ended(row[len(prompt) :]) for row in written.tolist()]
        losses = network.losses([Row.of(Encoded(prompt, answer)) for answer in answers])[0]
        return list(zip(answers, (-losses).tolist(), strict=True))
