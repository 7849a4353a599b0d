"""Trains the ranker with torch, on pools of lessons that are mixed at fixed ratios."""

import hashlib
import itertools
import math
import random
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn import functional

from verus_agent.agent.cues import FORMS, Cues, of_lemma, overlap
from verus_agent.agent.premises.lemma import Lemma
from verus_agent.models.ranker.lessons import Lesson
from verus_agent.models.ranker.stored import FORMAT, MANIFEST, USUAL, WEIGHTS, Manifest, Regimen, Taught
from verus_agent.models.ranker.towers import LAYERS, SLOTS, WIDTH, Towers, slot
from verus_agent.models.schedule import rate
from verus_agent.verus_adapter import records
from verus_agent.verus_adapter.temporary import replace_file

_FEWEST_STEPS, _EPOCHS = 60, 12
_PROVED, _OTHERS = 16, 16  # in a batch: goals with steps to learn, and goals for the proofsize head alone
_HARD, _RANDOM = 8, 6  # lemmas that a goal is set against
_MOVES = 48  # of those that a goal did not need


def fit(
    pools: Mapping[str, Sequence[Lesson]],
    ratios: Mapping[str, float],
    library: Sequence[Lemma],
    base: Path | None,
    out: Path,
    seed: int,
    checkpoint: Callable[[], None] = lambda: None,
    regimen: Regimen = USUAL,
) -> Manifest:
    """Starts from the ranker in `base`, if any. `checkpoint` is called at each step, and may raise to stop it."""
    fitting = _Fitting(base, library, seed, regimen)
    proved = {name: [lesson for lesson in lessons if lesson.forms or lesson.moves] for name, lessons in pools.items()}
    sized = {name: [lesson for lesson in lessons if lesson.bucket is not None] for name, lessons in pools.items()}
    count = sum(map(len, proved.values()))
    steps = min(max(_FEWEST_STEPS, _EPOCHS * count // _PROVED), regimen.steps) if count else 0
    for step in range(steps):
        checkpoint()
        batches = fitting.drawn(proved, ratios, _PROVED), fitting.drawn(sized, ratios, _OTHERS)
        fitting.step(*batches, rate(regimen.learning_rate, step, steps))
    content = save({name: weight.detach().half() for name, weight in fitting.weights.items()})
    taught = {name: _taught(lessons) for name, lessons in pools.items() if lessons}
    inherited = {f"base: {name}": pool for name, pool in Manifest.read(base).pools.items()} if base else {}
    manifest = Manifest(FORMAT, hashlib.sha256(content).hexdigest(), seed, steps, inherited | taught, regimen)
    replace_file(out / WEIGHTS, content)
    records.save(out / MANIFEST, manifest)
    return manifest


def _taught(lessons: Sequence[Lesson]) -> Taught:
    return Taught(
        len(lessons),
        sum(lesson.bucket != 0 for lesson in lessons),
        sum(len(lesson.lemmas) for lesson in lessons),
        sum(len(lesson.moves) for lesson in lessons if lesson.bucket is not None),
        sum(len(lesson.moves) for lesson in lessons if lesson.bucket is None),
    )


class _Fitting:
    def __init__(self, base: Path | None, library: Sequence[Lemma], seed: int, regimen: Regimen) -> None:
        self._draw, self._noise = random.Random(seed), torch.Generator().manual_seed(seed)
        self._library, self._described, self._dropout = library, cache(of_lemma), regimen.dropout
        start = load_file(base / WEIGHTS) if base else self._initial()
        self.weights = {name: weight.float().requires_grad_() for name, weight in start.items()}
        self._towers = Towers(self.weights, self._embed)
        self._optimizer = torch.optim.AdamW(self.weights.values(), weight_decay=regimen.decay, fused=True)

    def _initial(self) -> dict[str, Tensor]:
        """A cue that training never meets stays at zero, and so has no say."""
        weights = {"table": torch.zeros(SLOTS, WIDTH)}
        for name, (inputs, outputs) in LAYERS.items():
            weights[f"{name}.weight"] = torch.randn(inputs, outputs, generator=self._noise) / math.sqrt(inputs)
            weights[f"{name}.bias"] = torch.zeros(outputs)
        return weights

    def _embed(self, rows: Sequence[Cues]) -> Tensor:
        slots = torch.tensor([*map(slot, itertools.chain.from_iterable(rows))], dtype=torch.long)
        lengths = torch.tensor([*map(len, rows)])
        kept = (torch.rand(len(slots), generator=self._noise) > self._dropout) / (1 - self._dropout)
        shares = kept * lengths.clamp(min=1).rsqrt().repeat_interleave(lengths)
        starts = lengths.cumsum(0) - lengths
        return functional.embedding_bag(slots, self.weights["table"], starts, mode="sum", per_sample_weights=shares)

    def drawn(self, pools: Mapping[str, Sequence[Lesson]], ratios: Mapping[str, float], count: int) -> list[Lesson]:
        names = [name for name in pools if pools[name]]
        chosen = self._draw.choices(names, [ratios[name] for name in names], k=count) if names else []
        return [self._draw.choice(pools[name]) for name in chosen]

    def _some(self, population: Sequence[Lemma], most: int) -> list[Lemma]:
        return self._draw.sample(population, min(most, len(population)))

    def step(self, proved: Sequence[Lesson], sized: Sequence[Lesson], learning_rate: float) -> None:
        goals = self._towers.goals([lesson.goal for lesson in (*proved, *sized)])
        loss = self._forms(proved, goals) + self._lemmas(proved, goals) + self._moves(proved, goals)
        if sized:
            buckets = torch.tensor([lesson.bucket for lesson in sized])
            loss = loss + 0.3 * functional.cross_entropy(self._towers.sizes(goals[len(proved) :]), buckets)
        self._optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimizer.param_groups[0]["lr"] = learning_rate
        self._optimizer.step()

    def _forms(self, lessons: Sequence[Lesson], goals: Tensor) -> Tensor:
        taken = torch.tensor([[float(form in lesson.forms) for form in range(len(FORMS))] for lesson in lessons])
        return functional.binary_cross_entropy_with_logits(self._towers.forms(goals[: len(lessons)]), taken)

    def _lemmas(self, lessons: Sequence[Lesson], goals: Tensor) -> Tensor | float:
        """Against its hard negatives, the library's lemmas, and those that other goals needed."""
        called = [lemma for lesson in lessons for lemma in lesson.lemmas[:_HARD]]
        pairs = [
            (number, lemma, float(lemma in lesson.lemmas))
            for number, lesson in enumerate(lessons)
            if lesson.lemmas
            for group in (lesson.lemmas, lesson.unneeded, called, self._library)
            for lemma in self._some(group, _HARD if group is not self._library else _RANDOM)
        ]
        if not pairs:
            return 0
        owners, lemmas, labels = zip(*pairs, strict=True)
        has = [frozenset(lesson.goal) for lesson in lessons]
        overlaps = [overlap(lemma, has[owner]) for owner, lemma, _ in pairs]
        premises = self._towers.premises([*map(self._described, lemmas)])
        logits = self._towers.matches(goals[[*owners]], premises, overlaps)
        return functional.binary_cross_entropy_with_logits(logits, torch.tensor(labels), pos_weight=torch.tensor(3.0))

    def _moves(self, lessons: Sequence[Lesson], goals: Tensor) -> Tensor | float:
        """A sample of the unneeded ones stands for them all, so that the chances stay calibrated."""
        rows = []
        for number, lesson in enumerate(lessons):
            unneeded = [cues for cues, needed in lesson.moves if not needed]
            sample = self._draw.sample(unneeded, min(_MOVES, len(unneeded)))
            rows += [(number, cues, 1.0, 1.0) for cues, needed in lesson.moves if needed]
            rows += [(number, cues, 0.0, len(unneeded) / len(sample)) for cues in sample]
        if not rows:
            return 0
        owners, cues, labels, shares = zip(*rows, strict=True)
        logits, weights = self._towers.moves(goals[[*owners]], cues), torch.tensor(shares)
        return 4 * functional.binary_cross_entropy_with_logits(logits, torch.tensor(labels), weights)
