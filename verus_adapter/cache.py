"""A bounded folder of results, by key. It only saves time: an entry that cannot be read or written is a miss.

The hook's quick path imports this module, so it imports little.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
import platformdirs

FORMAT = 1
MOST_BYTES = 32 << 20
_BLOCK = 4096  # the least that a file takes on disk
_ENTRY = re.compile(r"[a-z]+-[0-9a-f]{64}\.json")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()


class Cache:
    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        home = os.environ.get("VERUS_AGENT_CACHE") or platformdirs.user_cache_path("verus-agent")
        self.folder, self._most_bytes = Path(home, f"results-{FORMAT}"), most_bytes

    def _path(self, kind: str, key: str) -> Path:
        return self.folder / f"{kind}-{key}.json"

    def get[T](self, kind: str, key: str, shape: type[T]) -> T | None:
        path = self._path(kind, key)
        with contextlib.suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
            value = msgspec.json.decode(path.read_bytes(), type=shape)
            with contextlib.suppress(OSError):
                os.utime(path)
            return value
        return None

    def put(self, kind: str, key: str, value: object) -> None:
        from verus_agent.verus_adapter.temporary import replace_file

        with contextlib.suppress(OSError, UnicodeError):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            replace_file(self._path(kind, key), msgspec.json.encode(value))

    def drop(self, kind: str, key: str) -> None:
        with contextlib.suppress(OSError):
            self._path(kind, key).unlink()

    def entries(self) -> Iterator[tuple[int, int, Path]]:
        """When each was last used, its size and its file."""
        with contextlib.suppress(OSError), os.scandir(self.folder) as found:
            for entry in found:
                with contextlib.suppress(OSError):
                    if _ENTRY.fullmatch(entry.name):
                        yield entry.stat().st_mtime_ns, max(entry.stat().st_size, _BLOCK), Path(entry)

    def trim(self) -> None:
        """Removes the entries that were used longest ago, until the rest are within the bound."""
        total = 0
        for _, size, path in sorted(self.entries(), reverse=True):
            if (total := total + size) > self._most_bytes:
                with contextlib.suppress(OSError):
                    path.unlink()

    def clear(self) -> int:
        """Raises `OSError`."""
        paths = [path for _, _, path in self.entries()]
        for path in paths:
            path.unlink(missing_ok=True)
        return len(paths)
