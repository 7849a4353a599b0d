"""Our own JSON files. Each kind that users keep has a `format`, so that a later one is told from a corrupt one."""

from pathlib import Path

import msgspec

from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.temporary import replace_file


class _Versioned(msgspec.Struct):
    format: int


def parse[T](text: str | bytes, path: Path, kind: type[T], latest: int | None = None) -> T:
    try:
        if latest and (found := msgspec.json.decode(text, type=_Versioned).format) > latest:
            raise ToolError(f"{path} has format {found}, from a later verus-agent; this one reads {latest}")
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise ToolError(f"cannot read {path}: {error}") from None


def load[T](path: Path, kind: type[T], latest: int | None = None) -> T:
    try:
        return parse(path.read_bytes(), path, kind, latest)
    except OSError as error:
        raise ToolError(f"cannot read {path}: {error.strerror}") from None


def save(path: Path, record: object) -> None:
    replace_file(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n")
