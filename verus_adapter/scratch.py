"""A temporary copy of a crate. Candidates are never tried anywhere else."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from verus_agent.verus_adapter.crate import Crate, absolute
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.syntax.source import Source, Span
from verus_agent.verus_adapter.temporary import temporary_folder


class Scratch:
    def __init__(self, crate: Crate, folder: Path, texts: Mapping[Path, bytes]) -> None:
        self.folder, self._crate = folder, crate
        self._texts = {**crate.texts, **texts}
        top = Path(os.path.commonpath([crate.folder, *(detours := crate.detours)]))
        for detour in detours:
            (folder / "src" / detour.relative_to(top)).mkdir(parents=True, exist_ok=True)
        copies = {path: folder / "src" / path.relative_to(top) for path in self._texts}
        if not crate.root.name.isascii():  # Verus cannot log such a name
            copies[crate.root] = copies[crate.root].with_name("verus-agent-root.rs")
        self.root = copies[crate.root]
        self._originals = {copy: path for path, copy in copies.items()}
        self._sources: dict[Path, Source] = {}
        for path, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(self._texts[path])

    def original(self, name: str) -> Path:
        """The user's file for one that Verus names. Others, such as vstd's, keep their names."""
        return self._originals.get(absolute(Path(name)), Path(name))

    def span(self, name: str, line: int, column: int) -> Span | None:
        """A position that a log gives, as an offset into the copy's text."""
        path = self.original(name)
        if path not in self._crate.sources:
            return None
        if path not in self._sources:
            self._sources[path] = Source(path, self._texts[path])
        offset = self._sources[path].offset(line, column)
        return Span(path, offset, offset + 1)


@contextlib.contextmanager
def scratch_copy(crate: Crate, texts: Mapping[Path, bytes]) -> Iterator[Scratch]:
    try:
        with temporary_folder() as folder:
            yield Scratch(crate, folder, texts)
    except OSError as error:
        raise ToolError(f"cannot work in the temporary folder: {error}") from None
