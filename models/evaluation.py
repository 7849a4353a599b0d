"""The metrics on held-out examples."""

import bisect
from collections.abc import Sequence

import torch

from verus_agent.models.batching import Batcher
from verus_agent.models.devices import Team
from verus_agent.models.encoding import Encoded
from verus_agent.models.examples import Example
from verus_agent.models.network import Network
from verus_agent.models.recipe import Metrics


def auc(scores: Sequence[float], positive: Sequence[bool]) -> float | None:
    """The chance that a positive outscores a negative, with a tie as half."""
    high, low = (sorted(s for s, p in zip(scores, positive, strict=True) if p is side) for side in (True, False))
    wins = sum(bisect.bisect_left(low, score) + bisect.bisect_right(low, score) for score in high) / 2
    return wins / len(high) / len(low) if high and low else None


def evaluate(network: Network, team: Team, held_out: Sequence[tuple[Example, Encoded]]) -> Metrics:
    encoded = [tokens for _, tokens in held_out]
    table = torch.zeros(len(encoded) + 1, 3, device=network.device.place)  # never empty: the processes meet here
    table[team.share(encoded)] = network.measure(Batcher.on(network.device), encoded[team.share(encoded)])
    steps, sizes, values = team.sum(table)[:-1].T.tolist()
    tokens = sum(len(example.answer) for example in encoded)
    goals = [(e, value) for (e, _), value in zip(held_out, values, strict=True) if e.bucket is not None]
    proved = [bool(example.bucket) for example, _ in goals]
    return Metrics(
        sum(steps) / tokens if tokens else None,
        sum(sizes) / len(goals) if goals else None,
        auc([round(value, 6) for _, value in goals], proved),
        auc([-sum(map(len, example.prompt.claims)) for example, _ in goals], proved),
    )
