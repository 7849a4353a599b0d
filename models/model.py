"""The model as a search uses it: steps for many prompts, and values for many goals."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers import PreTrainedTokenizerBase

from verus_agent.models.batching import Batcher
from verus_agent.models.devices import Device
from verus_agent.models.encoding import Encoded, Encoder
from verus_agent.models.network import Network
from verus_agent.models.prompts import Prompt
from verus_agent.models.recipe import Recipe
from verus_agent.models.sampling import Sampler
from verus_agent.models.storage import load_base, load_trained

_UNKNOWN = 0.5  # the value of a goal that is too long to read, and an untrained head's of any
_CACHED = 8  # a token in the cache takes far less memory than one in a pass


@dataclass(frozen=True)
class Sample:
    text: str  # untrusted
    log_probability: float  # of all its tokens, at temperature 1
    tokens: int
    complete: bool  # or cut off at the limit


class ProofModel:
    """Its calls block, and take turns, so make them from a thread and with all the work at hand."""

    def __init__(self, network: Network, tokenizer: PreTrainedTokenizerBase, recipe: Recipe) -> None:
        self.network, self.recipe, self.encoder = network, recipe, Encoder(tokenizer, recipe.prompt_tokens)
        self._scoring = Batcher.on(network.device)
        self._sampling = Batcher.on(network.device, _CACHED)
        self._turn = threading.Lock()

    @classmethod
    def load(cls, folder: Path, device: Device | None = None) -> ProofModel:
        """What `verus-agent train` wrote."""
        network, tokenizer, manifest = load_trained(folder, device or Device.choose())
        return cls(network, tokenizer, manifest.recipe)

    @classmethod
    def untuned(cls, recipe: Recipe, device: Device | None = None) -> ProofModel:
        return cls(*load_base(recipe.base, device or Device.choose()), recipe)

    def sample(
        self, prompts: Sequence[Prompt], count: int, *, temperature: float = 1, seed: int = 0, max_tokens: int = 0
    ) -> list[list[Sample]]:
        """`count` answers for each prompt, likeliest first, with repeats. None for a goal beyond the model's window."""
        if count < 1 or temperature < 0 or max_tokens < 0:
            raise ValueError("`count` must be positive, and neither `temperature` nor `max_tokens` negative")
        most, end = max_tokens or self.recipe.answer_tokens, self.encoder.end
        generator = torch.Generator(self.network.device.place).manual_seed(seed)
        sampler = Sampler(self.network, end, count, most, temperature, generator)
        with self._turn:
            encoded = list(map(self.encoder.prompt, prompts))
            fitting = [prompt for prompt in encoded if len(prompt) + most <= self.network.window]
            drawn = iter(self._sampling.map(sampler.draw, fitting, sampler.size))
            return [
                [
                    Sample(self.encoder.decode(tokens), score, len(tokens), tokens[-1] == end)
                    for tokens, score in sorted(next(drawn), key=lambda answer: -answer[1])
                ]
                if len(prompt) + most <= self.network.window
                else []
                for prompt in encoded
            ]

    def values(self, prompts: Sequence[Prompt]) -> list[float]:
        """For each `Ask.PROOFSIZE` prompt, in [0, 1], how likely its goal is to have a short proof."""
        with self._turn:
            encoded = list(map(self.encoder.prompt, prompts))
            fitting = [prompt for prompt in dict.fromkeys(encoded) if len(prompt) <= self.network.window]
            table = self.network.measure(self._scoring, list(map(Encoded, fitting)))
            found = dict(zip(fitting, table[:, 2].tolist(), strict=True))
        return [found.get(prompt, _UNKNOWN) for prompt in encoded]
