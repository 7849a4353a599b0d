"""A trained ranker's probabilities, with numpy alone."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load

from verus_agent.agent.cues import Cues, of_lemma, overlap
from verus_agent.agent.premises.lemma import Lemma
from verus_agent.models.prompts import BUCKETS
from verus_agent.models.ranker.stored import WEIGHTS, Manifest
from verus_agent.models.ranker.towers import Array, Towers, slot
from verus_agent.verus_adapter.errors import ToolError


def _chances(logits: Array) -> list[float]:
    """Rounded, so that a machine's last digits seldom change a choice."""
    return [round(chance, 5) for chance in (1 / (1 + np.exp(-logits.clip(-30, 30)))).tolist()]


class Scores:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        try:
            content = (folder / WEIGHTS).read_bytes()
        except OSError as error:
            raise ToolError(f"cannot read {folder / WEIGHTS}: {error.strerror}") from None
        if hashlib.sha256(content).hexdigest() != manifest.weights:
            raise ToolError(f"{folder / WEIGHTS} is damaged: it does not match its manifest")
        weights = load(content)
        self._table = weights.pop("table")
        self._towers = Towers({name: array.astype(np.float32) for name, array in weights.items()}, self._embed)
        self._premises: dict[Lemma, Array] = {}

    def _embed(self, rows: Sequence[Cues]) -> Array:
        sums = [self._table[[*map(slot, row)]].sum(0, dtype=np.float32) / max(len(row), 1) ** 0.5 for row in rows]
        return np.stack(sums)

    def values(self, goals: Sequence[Cues]) -> list[float]:
        """The mean proofsize bucket, scaled to [0, 1]."""
        logits = self._towers.sizes(self._towers.goals(goals))
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return [round(value, 3) for value in (odds @ np.linspace(0, 1, BUCKETS) / odds.sum(1)).tolist()]

    def lemmas(self, goal: Cues, lemmas: Sequence[Lemma]) -> list[float]:
        if new := [lemma for lemma in lemmas if lemma not in self._premises]:
            self._premises.update(zip(new, self._towers.premises([*map(of_lemma, new)]), strict=True))
        premises, has = np.stack([self._premises[lemma] for lemma in lemmas]), frozenset(goal)
        overlaps = [overlap(lemma, has) for lemma in lemmas]
        return _chances(self._towers.matches(self._towers.goals([goal]), premises, overlaps))

    def moves(self, goal: Cues, moves: Sequence[Cues]) -> list[float]:
        """That each is needed, if the goal is proved."""
        return _chances(self._towers.moves(self._towers.goals([goal]), moves))
