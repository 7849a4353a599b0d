"""Finds the traces and source files that a user names, and reads their examples."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from verus_agent.agent.trace import Trace
from verus_agent.models import searched, written
from verus_agent.models.examples import Example
from verus_agent.verus_adapter.crate import Crate, absolute, standalone
from verus_agent.verus_adapter.errors import ToolError

_TRACE, _RUST = ".json.gz", ".rs"


def read(paths: Sequence[Path]) -> list[Example]:
    """Each example once, whatever the order of the paths."""
    found = list(searched.examples(map(Trace.load, traces(paths))))
    for crate in crates(paths):
        found += written.examples(crate.sources.values())
    return list(dict.fromkeys(found))


def traces(paths: Sequence[Path]) -> list[Path]:
    return _having(_TRACE, paths)


def _having(ending: str, paths: Sequence[Path]) -> list[Path]:
    return sorted({file for path in paths for file in _files(absolute(path)) if file.name.endswith(ending)})


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise ToolError(f"{path} does not exist")
    if path.name.endswith((_TRACE, _RUST)) and path.is_file():
        return [path]
    if not path.is_dir() and path.name != "Cargo.toml":
        raise ToolError(f"{path} is not a trace ({_TRACE}), a Rust file or a folder of them")
    found: list[Path] = []
    for folder, inner, names in os.walk(path if path.is_dir() else path.parent):
        inner[:] = [name for name in inner if not (name[0] == "." or Path(folder, name, "CACHEDIR.TAG").exists())]
        found += [Path(folder, name) for name in names if name.endswith((_TRACE, _RUST)) and name[0] != "."]
    if not found:
        raise ToolError(f"{path} holds no trace ({_TRACE}) and no Rust file")
    return found


def crates(paths: Sequence[Path]) -> Iterator[Crate]:
    """A file that no other has as a module is the root of a crate."""
    files = _having(_RUST, paths)
    modules = {module for file in files for module in _load(file).sources if module != file}
    return (_load(file) for file in files if file not in modules)


def _load(root: Path) -> Crate:
    return Crate.load(root, standalone(root, ()))
