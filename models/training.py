"""A training run: from examples and a base model to a model's folder."""

import contextlib
import itertools
import math
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from msgspec.structs import replace

from verus_agent.models import checkpoints, storage
from verus_agent.models.batching import epoch
from verus_agent.models.devices import Device, Team, joined
from verus_agent.models.encoding import Encoded, Encoder
from verus_agent.models.evaluation import evaluate
from verus_agent.models.examples import Example, digest, split
from verus_agent.models.learner import Learner
from verus_agent.models.recipe import FORMAT, Manifest, Recipe
from verus_agent.models.schedule import rate
from verus_agent.verus_adapter.errors import ToolError

_MOST_HELD_OUT = 1000


@dataclass(frozen=True)
class Stepped:
    step: int
    steps: int
    loss: float
    tokens: int
    seconds: float


class Training:
    def __init__(
        self,
        examples: Sequence[Example],
        recipe: Recipe,
        out: Path,
        device: Device,
        *,
        checkpointing: bool = True,
        start: Path | None = None,
    ) -> None:
        """Loads the base model, and writes nothing. `start` is a run with the same recipe, whose weights it takes."""
        checkpoints.resumable(out, recipe)  # before a download that may be long
        self._recipe, self._out, self._start = recipe, out, start
        self.network, tokenizer = storage.load_base(recipe.base, device)
        if recipe.prompt_tokens + recipe.answer_tokens > self.network.window:
            raise ToolError(
                f"{recipe.base} reads {self.network.window} tokens; lower --prompt-tokens or --answer-tokens"
            )
        self._encoder, self.too_long = Encoder(tokenizer, recipe.prompt_tokens), 0
        training, held_out = split(examples, recipe.held_out, recipe.seed)
        drawn = self._drawn(training, recipe.max_examples)
        self._held_out = self._drawn(held_out, min(recipe.max_examples or _MOST_HELD_OUT, _MOST_HELD_OUT))
        self._examples = [encoded for _, encoded in drawn]
        self._kin = [example.origin.function for example, _ in drawn]
        if not drawn:
            raise ToolError("every example is too long; raise --prompt-tokens or --answer-tokens")
        kinds = Counter(example.prompt.ask.name.lower() for example, _ in drawn)
        data = digest(*(digest(encoded) for _, encoded in (*drawn, *self._held_out)))
        self.manifest = Manifest(FORMAT, recipe, data, dict(sorted(kinds.items())), len(self._held_out))
        with storage.failing_as(f"cannot add an adapter to {recipe.base}"):
            self.network.adapt(recipe.rank, recipe.seed, checkpointing=checkpointing)

    def _drawn(self, examples: Sequence[Example], most: int | None) -> list[tuple[Example, Encoded]]:
        """Function by function, in an order that their files' names and order do not change, and with no repeats.

        A goal or an answer is never cut to fit.
        """
        recipe, drawn = self._recipe, dict[Encoded, Example]()
        for example in sorted(examples, key=lambda e: (digest(recipe.seed, e.origin.function), digest(e))):
            if len(drawn) == most:
                break
            encoded = self._encoder.example(example)
            if len(encoded.prompt) <= recipe.prompt_tokens and len(encoded.answer) <= recipe.answer_tokens:
                drawn.setdefault(encoded, example)
            else:
                self.too_long += 1
        return [(example, encoded) for encoded, example in drawn.items()]

    def run(
        self,
        steps: int | None = None,
        save_every: int = 100,
        report: Callable[[Stepped], None] = lambda _: None,
        stopping: Callable[[], bool] = lambda: False,
    ) -> bool:
        """One epoch, unless `steps` says otherwise. False if it was told to stop, and left only a checkpoint."""
        steps = steps or math.ceil(len(self._examples) / self._recipe.batch_size)
        with (
            joined(self.network.device) as team,
            contextlib.nullcontext() if team.rank else checkpoints.held(self._out),
        ):
            learner = Learner(self.network, team, self._examples, self._recipe.batch_size)
            self._begin(learner, team, steps)
            lengths, size, seed = list(map(len, self._examples)), self._recipe.batch_size, self._recipe.seed
            epochs = (epoch(lengths, self._kin, size, f"{seed} {number}") for number in itertools.count())
            for step, places in itertools.islice(
                enumerate(itertools.chain.from_iterable(epochs)), self.manifest.steps, steps
            ):
                started, batch = time.perf_counter(), [self._examples[place] for place in places]
                torch.manual_seed(random.Random(f"{seed} {step} {team.rank}").getrandbits(63))  # for any dropout
                loss = learner.step(batch, rate(self._recipe.learning_rate, step, steps))
                self.manifest = replace(self.manifest, steps=step + 1)
                report(Stepped(step + 1, steps, loss, sum(map(len, batch)), time.perf_counter() - started))
                stops = bool(team.sum(torch.tensor(float(stopping()), device=self.network.device.place)))
                if not team.rank and (stops or step + 1 == steps or (step + 1) % save_every == 0):
                    checkpoints.save(learner, self.manifest, self._out)
                if stops:
                    return False
            self.manifest = replace(self.manifest, after=evaluate(self.network, team, self._held_out))
            if not team.rank:
                storage.save(self.network, self.manifest, self._out)
        return True

    def _begin(self, learner: Learner, team: Team, steps: int) -> None:
        if (earlier := checkpoints.resumable(self._out, self._recipe)) is None:
            if self._start:
                checkpoints.restore(learner, self._start, with_optimizer=False)
            self.manifest = replace(self.manifest, before=evaluate(self.network, team, self._held_out))
        elif earlier.data != self.manifest.data:
            raise ToolError(f"the run in {self._out} began with other data; give the same, or choose another --out")
        elif earlier.steps > steps:
            raise ToolError(f"the run in {self._out} is already at step {earlier.steps}; give at least as many --steps")
        else:
            checkpoints.restore(learner, self._out)
            self.manifest = earlier
