"""What git says has changed in a working tree since a commit. Nothing here writes to the repository."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.process import execute

_QUIET = {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "GIT_NO_REPLACE_OBJECTS": "1"}


async def _git(folder: Path, *arguments: str, failure: str = "git failed") -> str:
    finished = await execute(["git", *arguments], cwd=folder, env=os.environ | _QUIET)
    if finished.status:
        raise ToolError(f"{failure}\n{finished.stderr}".strip())
    return finished.stdout


@dataclass(frozen=True)
class Baseline:
    top: Path
    commit: str

    @classmethod
    async def since(cls, revision: str, folder: Path) -> Baseline:
        """Where HEAD left `revision`, so that what others have added to a branch since is no part of the change."""
        top = await _git(folder, "rev-parse", "--show-toplevel", failure=f"{folder} is not in a git repository")
        question = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        commit = await _git(folder, *question, failure=f"git knows no commit `{revision}`")
        unrelated = f"`{revision}` and HEAD share no history. In a shallow clone, run `git fetch --unshallow`"
        base = await _git(folder, "merge-base", commit.strip(), "HEAD", failure=unrelated)
        return cls(Path(top.removesuffix("\n")).resolve(), base.strip())

    async def changed(self) -> dict[Path, str]:
        """Committed, staged, unstaged and untracked alike, each with git's letter: A, D, M or T."""
        question = ("diff", "--name-status", "-z", "--no-renames", "--ignore-submodules=none", self.commit, "--")
        fields = (await _git(self.top, *question)).split("\0")
        found = {self.top / name: letter for letter, name in zip(fields[::2], fields[1::2], strict=False)}
        for path in await self._others("--exclude-standard"):
            if not self._is_built(path):
                found[path] = "M" if path in found else "A"
        return found

    async def untracked(self, paths: Iterable[Path]) -> list[Path]:
        """Those of `paths` that git does not track, even if it ignores them."""
        inside = [str(path) for path in paths if path.is_relative_to(self.top)]
        return await self._others("--", *inside) if inside else []

    async def _others(self, *arguments: str) -> list[Path]:
        listed = await _git(self.top, "ls-files", "--others", "-z", *arguments)
        return [self.top / name for name in listed.split("\0") if name]

    @staticmethod
    def _is_built(path: Path) -> bool:
        """Whether verifying a package leaves it behind."""
        built = (part for part in (path, *path.parents) if part.name in ("target", "Cargo.lock"))
        return any(part.with_name("Cargo.toml").is_file() for part in built)

    async def text(self, path: Path) -> bytes:
        """Of a text file, as a checkout would write it."""
        name = f"{self.commit}:{path.relative_to(self.top).as_posix()}"
        return (await _git(self.top, "cat-file", "--filters", name)).encode()
