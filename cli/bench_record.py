"""The record of a benchmark run, from which a stopped run resumes."""

from __future__ import annotations

from pathlib import Path

import msgspec

from verus_agent.verus_adapter.errors import ToolError

FORMAT = 1


class TaskResult(msgspec.Struct, frozen=True):
    outcome: str  # "solved", "unsolved", "already verifies" or "error"
    seconds: float
    verus_runs: int = 0
    checks: int = 0
    proof_lines: int = 0
    digest: str = ""  # of the task's sources, so that an edited task is tried again
    detail: str = ""


class Conditions(msgspec.Struct, frozen=True):
    verus: str
    checker: str
    timeout: float | None
    seed: int
    flags: tuple[str, ...]


class Record(msgspec.Struct):
    format: int
    conditions: Conditions
    tasks: dict[str, TaskResult]

    def save(self, out: Path) -> None:
        out.mkdir(parents=True, exist_ok=True)
        staged = out / "record.json.new"
        staged.write_bytes(msgspec.json.format(msgspec.json.encode(self, order="deterministic")) + b"\n")
        staged.replace(out / "record.json")


class _Versioned(msgspec.Struct):
    format: int


def resume(out: Path | None, conditions: Conditions) -> Record:
    path = out / "record.json" if out else None
    if path is None or not path.exists():
        return Record(FORMAT, conditions, {})
    try:
        if (found := msgspec.json.decode(path.read_bytes(), type=_Versioned).format) > FORMAT:
            raise ToolError(f"{path} has format {found}, from a later verus-agent; this one reads {FORMAT}")
        record = msgspec.json.decode(path.read_bytes(), type=Record)
    except msgspec.DecodeError as error:
        raise ToolError(f"{path} is not a benchmark record ({error}); choose another --out") from None
    if record.conditions != conditions:
        raise ToolError(f"{path} was made under other conditions ({record.conditions}); choose another --out")
    return record
