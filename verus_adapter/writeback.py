"""Puts accepted text into the user's files, without ever losing theirs."""

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.gate import Accepted
from verus_agent.verus_adapter.temporary import opened, sweep, temporary_folder

_WAIT_SECONDS = 10  # another run holds a folder only to compare and rename


def write(crate: Crate, accepted: Accepted) -> None:
    """Writes nothing if any file of the crate has changed, since the proof was checked against all of them.

    Every new text is on disk before the first file is replaced, so a full disk changes no file.
    """
    texts, written = _by_real_path(crate, accepted.texts), list[Path]()
    path = crate.root
    try:
        with contextlib.ExitStack() as stack:
            require_unchanged(crate, accepted.texts)
            staged = {}
            for path, text in texts.items():
                if not os.access(path, os.W_OK) or not path.stat().st_mode & 0o222:
                    raise ToolError(f"{path} is read-only, so no proof was written; --diff shows it")
                staged[path] = stack.enter_context(temporary_folder(path.parent)) / "new"
                _stage(staged[path], text, like=path)
            for path in sorted({file.parent for file in (crate.root.resolve(), *texts)}):
                _lock(stack.enter_context(opened(path)), path)
            require_unchanged(crate, accepted.texts)
            for path, new in staged.items():
                new.replace(path)
                written.append(path)
    except OSError as error:
        fate = f"only {', '.join(map(str, written))} changed" if written else "no proof was written"
        raise ToolError(f"cannot write {path}: {error.strerror}, so {fate}") from None


def require_unchanged(crate: Crate, proved: Mapping[Path, bytes] = {}) -> None:
    """Raises unless each file is as it was read. Another run may already have written the same `proved` text."""
    for path, text in crate.texts.items():
        with contextlib.suppress(OSError):
            if path.read_bytes() in (text, proved.get(path)):
                continue
        raise ToolError(f"{path} changed during the search, so no proof was written; run again")


def sweep_beside(crate: Crate) -> None:
    """Removes what a run that was killed while it wrote left beside the sources."""
    for folder in {(path.resolve() if path.is_symlink() else path).parent for path in crate.sources}:
        sweep(folder)


def _by_real_path(crate: Crate, texts: Mapping[Path, bytes]) -> dict[Path, bytes]:
    """Links can give one file two places in a crate. The gate saw a copy at each, and the disk holds only one."""
    final, names = {**crate.texts, **texts}, dict[Path, Path]()
    for path, text in final.items():
        if final[other := names.setdefault(path.resolve(), path)] != text:
            raise ToolError(f"{other} and {path} are one file but need different texts, so no proof was written")
    return {real: texts[path] for real, path in names.items() if path in texts}


def _stage(new: Path, text: bytes, like: Path) -> None:
    with new.open("wb") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    was = like.stat()
    for owner in (-1, was.st_uid):  # only root may give a file away, but any member may set its group
        with contextlib.suppress(OSError):
            os.chown(new, owner, was.st_gid)
    shutil.copystat(like, new)
    os.utime(new)  # build tools must see that it is new


def _lock(descriptor: int, folder: Path) -> None:
    """Keeps another run from writing between our comparison and our renames."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
        except OSError:  # a file system without locks
            return
        else:
            return
    raise ToolError(f"another process keeps {folder} locked, so no proof was written; run again")
