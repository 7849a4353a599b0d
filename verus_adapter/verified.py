"""States in which Verus verified a crate, and the check that one still holds.

The hook's quick path imports this module, so it imports little.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from verus_agent.verus_adapter.cache import Cache, digest

_MOST_STATES = 32
_PREFIXES = ("CARGO", "__CARGO", "RUST", "VERUS", "VARGO", "VSTD", "LD_", "DYLD_", "Z3")
_PROGRAMS = ("verus", "z3", "cargo", "rustc", "rustup")


class State(msgspec.Struct, frozen=True):
    """The names of all that a verdict rested on, and one digest of their values, which may be secret."""

    sources: list[str]  # known by their bytes
    files: list[str]  # known by their times, as cargo knows them; some are known to be absent
    variables: list[str]
    digest: str
    placeholders: list[tuple[str, int, int]] = []

    def holds(self) -> bool:
        try:
            texts = [Path(name).read_bytes() for name in self.sources]
            return self.digest == self.fingerprint(texts, map(stamp, self.files))
        except OSError, ValueError:
            return False

    def fingerprint(self, texts: Iterable[bytes], stamps: Iterable[tuple[int, ...] | None]) -> str:
        """PATH itself is left out, since git and pre-commit both add to it."""
        steering = [name for name in os.environ if name.startswith(_PREFIXES) and not name.startswith("VERUS_AGENT_")]
        return digest(
            self.sources,
            [hashlib.sha256(text).hexdigest() for text in texts],
            self.files,
            list(stamps),
            [(name, os.environ.get(name)) for name in sorted({*steering, "HOME", *self.variables})],
            [os.path.realpath(found) if (found := shutil.which(name)) else None for name in _PROGRAMS],
            (named := os.environ.get("VERUS")) and os.path.realpath(shutil.which(named) or named),
            self.placeholders,
        )


def stamp(name: str) -> tuple[int, ...] | None:
    """Starts with the time of the file's last change of any kind, which no program can set. Raises `OSError`."""
    try:
        found = Path(name).stat()
    except FileNotFoundError, NotADirectoryError:
        return None
    return found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino


class States:
    """The latest states under one key, so that a switch back to a branch finds its own."""

    def __init__(self, cache: Cache, *key: object) -> None:
        self._cache, self._key = cache, digest(*key)
        self._states = cache.get("verified", self._key, list[State]) or []

    def holding(self, source: str) -> Iterator[State]:
        """Those of a crate with this file in it that hold now."""
        return (state for state in self._states if source in state.sources and state.holds())

    def add(self, state: State) -> None:
        self._states = [state, *(other for other in self._states if other != state)][:_MOST_STATES]
        self._cache.put("verified", self._key, self._states)
