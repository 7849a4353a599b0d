"""The record of a benchmark run, from which a stopped run resumes."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from verus_agent.verus_adapter import records
from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.errors import ToolError

FORMAT = 1


class TaskResult(msgspec.Struct, frozen=True):
    outcome: str  # "solved", "unsolved", "already verifies" or "error"; or one of `bench_strip.UNCOUNTED`
    seconds: float
    verus_runs: int = 0
    checks: int = 0
    proof_lines: int = 0
    digest: str = ""  # of the task's sources, so that an edited task is tried again
    detail: str = ""
    human_lines: int | None = None  # of the proof that was stripped
    kept: str | None = None  # the crate root that holds the new proof, under both `stripped` and `proofs`


class Conditions(msgspec.Struct, frozen=True):
    verus: str
    checker: str
    timeout: float | None
    seed: int
    flags: tuple[str, ...]
    strip: bool = False
    max_runs: int | None = None
    max_units: int | None = None
    library: bool = False
    models: str = ""


class Record(msgspec.Struct):
    format: int
    conditions: Conditions
    tasks: dict[str, TaskResult]

    def save(self, out: Path) -> None:
        out.mkdir(parents=True, exist_ok=True)
        staged = out / "record.json.new"
        staged.write_bytes(msgspec.json.format(msgspec.json.encode(self, order="deterministic")) + b"\n")
        staged.replace(out / "record.json")


def keep(crate: Crate, texts: Mapping[Path, bytes], folder: Path, destination: Path) -> None:
    """Copies the crate's files that lie under `folder`, with `texts` in place of their own."""
    for path, text in {**crate.included, **{p: source.text for p, source in crate.sources.items()}, **texts}.items():
        if path.is_relative_to(folder):
            copy = destination / path.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(text)


def resume(out: Path | None, conditions: Conditions) -> Record:
    path = out / "record.json" if out else None
    if path is None or not path.exists():
        return Record(FORMAT, conditions, {})
    record = records.load(path, Record, FORMAT)
    if record.conditions != conditions:
        raise ToolError(f"{path} was made under other conditions ({record.conditions}); choose another --out")
    return record
