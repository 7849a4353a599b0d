"""The network, written once for numpy's arrays and torch's tensors.

The goal tower reads a goal, and predicts the form of its next step and the size of its proof. The premise tower reads
a lemma, and is scored against the goal. The last head sees both, and the cues of one move, and says whether a proof
will need it.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from verus_agent.agent.cues import FORMS, Cues
from verus_agent.models.prompts import BUCKETS

Array = Any  # numpy's or torch's, a row for each example
SLOTS, WIDTH = 1 << 15, 32
LAYERS = {  # each with its inputs and outputs
    "goal": (WIDTH, WIDTH),
    "premise": (WIDTH, WIDTH),
    "form": (WIDTH, len(FORMS)),
    "size": (WIDTH, BUCKETS),
    "match": (WIDTH, 1),
    "move.cues": (WIDTH, 2 * WIDTH),
    "move.goal": (WIDTH, 2 * WIDTH),
    "move.pair": (WIDTH, 2 * WIDTH),
    "move.form": (len(FORMS), 2 * WIDTH),
    "move": (2 * WIDTH, 1),
}


@cache
def slot(cue: str) -> int:
    """The weights hold these numbers alone, and so none of the text that they were trained on."""
    return zlib.crc32(cue.encode()) % SLOTS


@dataclass(frozen=True)
class Towers:
    weights: Mapping[str, Array]
    embed: Callable[[Sequence[Cues]], Array]  # each row's sum, over the root of its length

    def _layer(self, name: str, inputs: Array) -> Array:
        return inputs @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def _tower(self, name: str, cues: Sequence[Cues]) -> Array:
        embedded = self.embed(cues)
        return embedded + self._layer(name, embedded.clip(0))

    def goals(self, cues: Sequence[Cues]) -> Array:
        return self._tower("goal", cues)

    def premises(self, cues: Sequence[Cues]) -> Array:
        return self._tower("premise", cues)

    def forms(self, goals: Array) -> Array:
        return self._layer("form", goals)

    def sizes(self, goals: Array) -> Array:
        return self._layer("size", goals)

    def matches(self, goals: Array, premises: Array, overlaps: Sequence[Cues]) -> Array:
        return self._layer("match", goals * premises + premises + self.embed(overlaps))[:, 0]

    def moves(self, goals: Array, cues: Sequence[Cues]) -> Array:
        embedded = self.embed(cues)
        hidden = self._layer("move.cues", embedded) + self._layer("move.pair", goals * embedded)
        hidden = hidden + self._layer("move.goal", goals) + self._layer("move.form", self.forms(goals))
        return self._layer("move", hidden.clip(0))[:, 0]
