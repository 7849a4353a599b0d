"""Temporary folders that the next run removes if this one is killed, and files that are replaced in one step.

A folder is in use for as long as its maker holds a lock on it. The kernel drops that lock however the maker ends.
"""

import contextlib
import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

# Exact, so that a folder of the user's, such as an unpacked `verus-agent-main`, is never taken for ours.
_NAME = re.compile(r"\.?verus-agent-[0-9a-f]{16}\.tmp")


@contextlib.contextmanager
def opened(folder: Path) -> Iterator[int]:
    """A descriptor to lock or to sync. A link is not followed."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """In the system's temporary folder, or else hidden in `parent`. Raises `OSError`."""
    sweep(parent)
    home = parent or Path(tempfile.gettempdir()).resolve()
    while True:
        folder = home / f"{'.' if parent else ''}verus-agent-{os.urandom(8).hex()}.tmp"
        folder.mkdir(0o700)
        with contextlib.ExitStack() as stack:
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            with contextlib.suppress(OSError):  # where nothing can be locked, nothing is swept either
                fcntl.flock(stack.enter_context(opened(folder)), fcntl.LOCK_EX)
            if folder.exists():  # another run may have swept it before the lock was taken
                yield folder
                return


def sweep(parent: Path | None = None) -> None:
    """Removes the folders that this user's killed runs left there."""
    with contextlib.suppress(OSError), os.scandir(parent or tempfile.gettempdir()) as entries:
        for folder in [Path(entry) for entry in entries if _NAME.fullmatch(entry.name)]:
            with contextlib.suppress(OSError), opened(folder) as descriptor:
                if os.fstat(descriptor).st_uid == os.geteuid():
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)


def replace_file(path: Path, content: bytes) -> None:
    """For our own files. A reader sees the old content or the new, never a part. Raises `OSError`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with temporary_folder(path.parent) as folder:
        (folder / "new").write_bytes(content)
        (folder / "new").replace(path)
