"""A folder of generated tasks, and its manifest."""

from pathlib import Path

import msgspec

from verus_agent.verus_adapter import records
from verus_agent.verus_adapter.errors import ToolError

FORMAT = 1
MANIFEST = "manifest.json"
DEPTHS, COMPLEXITIES = tuple(range(7)), tuple(range(8))


class Grid(msgspec.Struct, frozen=True):
    depths: tuple[int, ...]
    complexities: tuple[int, ...]
    per_cell: int
    seed: int


class Entry(msgspec.Struct, frozen=True):
    name: str
    family: str
    depth: int
    complexity: int
    shape: str  # the same for near-duplicates

    def task(self, folder: Path) -> Path:
        return folder / "tasks" / f"{self.name}.rs"

    def proof(self, folder: Path) -> Path:
        return folder / "proofs" / f"{self.name}.rs"


class Manifest(msgspec.Struct, frozen=True):
    format: int
    verus: str
    grid: Grid
    dropped: dict[str, int] = {}  # by reason
    tasks: list[Entry] = []  # none until the grid is whole

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        if not (folder / MANIFEST).is_file():
            raise ToolError(f"{folder} holds no tasks from `verus-agent curriculum generate`: it has no {MANIFEST}")
        if not (found := records.load(folder / MANIFEST, cls, FORMAT)).tasks:
            raise ToolError(f"the tasks in {folder} are unfinished; run their `curriculum generate` command again")
        return found
