"""Takes a folder for a long command: a new one, or one in which the same command began."""

import contextlib
import fcntl
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from verus_agent.verus_adapter import records
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.temporary import opened, sweep


class _Record(Protocol):
    @property
    def format(self) -> int: ...


@contextlib.contextmanager
def claimed[R: _Record](folder: Path, name: str, record: R, fixed: Sequence[str]) -> Iterator[R]:
    """Gives the record that the folder has under this name, which must agree with the new one in the fixed fields."""
    folder.mkdir(parents=True, exist_ok=True)
    with opened(folder.resolve()) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ToolError(f"another command is at work in {folder}") from None
        sweep(folder)
        if not (folder / name).exists():
            if any(folder.iterdir()):
                raise ToolError(f"{folder} holds other files; choose a new or empty folder for --out")
            records.save(folder / name, record)
        found = records.load(folder / name, type(record), record.format)
        for key in fixed:
            if (was := getattr(found, key)) != (now := getattr(record, key)):
                raise ToolError(f"{folder} began with {key} = {was}, not {now}; give the same, or choose another --out")
        yield found
