"""The files that the hook is given, and its quick path: all of them are in crates that are known to verify.

That path must take less than half of one small Verus run, so this module imports little.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from verus_agent.cli.git import Index, Refusal
from verus_agent.verus_adapter.cache import Cache
from verus_agent.verus_adapter.verified import States


@dataclass(frozen=True)
class Changes:
    files: list[Path]
    roots: list[Path]
    flags: Sequence[str]
    index: Index | None  # if the working tree may hold more than the commit
    known: States | None

    @classmethod
    def of(
        cls, files: Sequence[Path], staged: bool, roots: Sequence[Path], flags: Sequence[str], no_cache: bool
    ) -> Changes:
        if staged and files:
            raise Refusal("give FILES or --staged, not both")
        index = Index.read() if staged else None
        files, roots = ([Path(os.path.normpath(path.absolute())) for path in paths] for paths in (files, roots))
        known = None if no_cache else States(Cache(), "hook", Path.cwd(), roots, flags)
        return cls(
            [file for file in (index.staged if index else files) if file.suffix == ".rs"], roots, flags, index, known
        )

    def is_staged(self, files: Iterable[str | Path]) -> bool:
        """Whether the commit holds these files as they are on disk."""
        return self.index is None or self.index.unstaged.isdisjoint(
            path for file in map(Path, files) for path in (file, file.resolve())
        )

    def are_verified(self) -> bool:
        covered: set[str] = set()
        for file in map(str, self.files):
            if file not in covered:
                state = next(self.known.holding(file), None) if self.known else None
                if state is None or not self.is_staged(state.sources):
                    return False
                covered.update(state.sources)
        return True
