"""What the hook asks of git. Nothing here changes the index or a file of the checkout."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import click


class Refusal(click.ClickException):
    """A tool or usage error, for the commands that are too quick to start trio."""

    exit_code = 2


def git(*arguments: str | Path, cwd: Path | None = None, stdin: bytes = b"") -> bytes:
    command = ["git", "--no-optional-locks", *arguments]
    try:
        finished = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True)
    except OSError as error:
        raise Refusal(f"cannot run git: {error.strerror}") from None
    if finished.returncode:
        raise Refusal(f"git {arguments[0]} failed: {os.fsdecode(finished.stderr).strip()}")
    return finished.stdout


def git_path(*question: str) -> Path:
    return Path(os.fsdecode(git("rev-parse", *question).removesuffix(b"\n"))).resolve()


def committed(file: Path) -> bytes:
    """Empty for a new file, and outside a checkout."""
    try:
        return git("cat-file", "blob", f"HEAD:./{os.path.relpath(file)}")
    except Refusal:
        return b""


@dataclass(frozen=True)
class Index:
    top: Path
    staged: list[Path]  # added or changed since the last commit
    unstaged: set[Path]  # these differ from the index, or are not in it

    @classmethod
    def read(cls) -> Index:
        top = git_path("--show-toplevel")
        output = git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules")
        rows = [(row[0], row[1], top / row[3:]) for row in os.fsdecode(output).split("\0") if row]
        staged = [path for index, _, path in rows if index in "AMT"]
        return cls(top, staged, {path for _, tree, path in rows if tree != " "})

    def export(self, folder: Path) -> None:
        """Puts below a folder the staged text of each Rust file, and of each file that differs on disk."""
        names = git("ls-files", "-z", cwd=self.top).split(b"\0")
        wanted = b"\0".join(
            name for name in names if name.endswith(b".rs") or self.top / os.fsdecode(name) in self.unstaged
        )
        git("checkout-index", "--force", "-z", "--stdin", f"--prefix={folder}/", cwd=self.top, stdin=wanted)
