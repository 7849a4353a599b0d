"""A trained ranker's folder: its weights, and a manifest of what it learnt from."""

from pathlib import Path

import msgspec

from verus_agent.verus_adapter import records
from verus_agent.verus_adapter.errors import ToolError

FORMAT = 1  # of the folder, of the network, and of the cues that it has learnt to read
MANIFEST, WEIGHTS = "ranker.json", "ranker.safetensors"


class Regimen(msgspec.Struct, frozen=True):
    """The defaults suit goals that are like those to come. For code in general, they would overfit."""

    steps: int = 1000  # at most
    learning_rate: float = 0.01
    decay: float = 0.1
    dropout: float = 0.15  # of cues


USUAL = Regimen()


class Taught(msgspec.Struct, frozen=True):
    goals: int
    proved: int
    lemma_calls: int
    moves: int
    clauses: int


class Manifest(msgspec.Struct, frozen=True):
    format: int
    weights: str  # their SHA-256
    seed: int
    steps: int
    pools: dict[str, Taught]
    regimen: Regimen = USUAL

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        if not (folder / MANIFEST).is_file():
            raise ToolError(f"{folder} holds no ranker: it has no {MANIFEST}")
        return records.load(folder / MANIFEST, cls, FORMAT)
