"""One thing to learn, and the split of many into those for training and those held out."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from verus_agent.models.background import contract
from verus_agent.models.prompts import Prompt
from verus_agent.verus_adapter.crate import Target


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Origin:
    file: str  # its text
    function: str  # its name and contract, which are the same before and after it is proved

    @classmethod
    def of(cls, target: Target) -> Origin:
        function = target.function
        said = function.name, function.parameter_names, contract(function, "requires", "ensures")
        return cls(digest(target.source.text), digest(*said))


@dataclass(frozen=True)
class Example:
    origin: Origin
    prompt: Prompt
    answer: str = ""  # for the proofstep objective
    bucket: int | None = None  # for the proofsize objective


def tasks(examples: Sequence[Example]) -> list[list[Example]]:
    """A task is a file. Files that have a function in common, such as a trace's and its proof's, are one task."""
    leaders: dict[str, str] = {}

    def leader(key: str) -> str:
        while (above := leaders.setdefault(key, key)) != key:
            leaders[key], key = leaders[above], above
        return key

    for origin in dict.fromkeys(example.origin for example in examples):
        first, second = sorted((leader(origin.file), leader(origin.function)))
        leaders[second] = first
    grouped = defaultdict(list)
    for example in examples:
        grouped[leader(example.origin.file)].append(example)
    return list(grouped.values())


def split(examples: Sequence[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Holds out `share` of the tasks: at least one if there are two, but never most of the examples."""
    drawn = sorted(tasks(examples), key=lambda task: digest(seed, min(example.origin.function for example in task)))
    wanted = max(round(share * len(drawn)), share > 0)
    training, held_out = list[Example](), list[Example]()
    for task in drawn:
        if wanted and 2 * (len(held_out) + len(task)) <= len(examples):
            held_out += task
            wanted -= 1
        else:
            training += task
    return training, held_out
