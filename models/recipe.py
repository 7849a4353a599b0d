"""The settings of a training run, and the record that a model's folder keeps of it."""

import importlib.util
import os
from pathlib import Path

import msgspec

from verus_agent.verus_adapter import records
from verus_agent.verus_adapter.errors import ToolError

FORMAT = 1  # of the folder, and of the prompts that its model has learnt to read
MANIFEST = "verus_agent.json"
_EXTRAS = {
    "model": ("torch", "transformers", "peft"),
    "curriculum": ("torch", "matplotlib"),
    "cluster": ("distributed",),
}


def require_extra(user: str, extra: str = "model") -> None:
    for package in _EXTRAS[extra]:
        if not importlib.util.find_spec(package):
            raise ToolError(f"{user} needs {package}; install verus-agent with its `{extra}` extra")


def leads() -> bool:
    """Whether this is the first of the processes that a launcher has started, or the only one."""
    return os.environ.get("RANK", "0") == "0"


class Recipe(msgspec.Struct, frozen=True):
    """What a resumed run must keep."""

    base: str
    batch_size: int = 16
    learning_rate: float = 2e-4
    rank: int = 16
    prompt_tokens: int = 768
    answer_tokens: int = 256
    held_out: float = 0.05
    max_examples: int | None = None
    seed: int = 0


class Metrics(msgspec.Struct, frozen=True):
    """On the held-out tasks. None where they have no example to measure it by."""

    step_loss: float | None = None  # for each token of an answer
    size_loss: float | None = None
    value_auc: float | None = None  # proved goals against unproved ones
    length_auc: float | None = None  # the same for a judge that prefers the shorter claim


class Manifest(msgspec.Struct, frozen=True):
    format: int
    recipe: Recipe
    data: str  # a digest of the tokens
    examples: dict[str, int]  # trained on, by kind
    held_out: int
    steps: int = 0
    before: Metrics = Metrics()
    after: Metrics = Metrics()

    @classmethod
    def parse(cls, text: str | bytes, path: Path) -> Manifest:
        return records.parse(text, path, cls, FORMAT)

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        try:
            return cls.parse((folder / MANIFEST).read_bytes(), folder / MANIFEST)
        except OSError as error:
            raise ToolError(f"{folder} holds no model from `verus-agent train`: {MANIFEST}: {error.strerror}") from None

    def table(self) -> list[tuple[str, str, str]]:
        """Each metric that was measured, before and after."""
        names = "Loss on a step's tokens", "Loss on the proof size", "AUC of the value", "AUC of the goal's length"
        rows = zip(names, msgspec.structs.astuple(self.before), msgspec.structs.astuple(self.after), strict=True)
        return [(name, f"{was:.3f}", f"{now:.3f}") for name, was, now in rows if None not in (was, now)]
