"""Puts accepted text into the user's files, without ever losing theirs."""

import os
import shutil
import tempfile
from pathlib import Path

from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.gate import Accepted


def write(crate: Crate, accepted: Accepted) -> None:
    """Writes nothing if any file of the crate has changed, since the proof was checked against all of them."""
    staged: dict[Path, Path] = {}
    path = crate.root
    try:
        for path, text in accepted.texts.items():
            real = path.resolve()
            if not os.access(real, os.W_OK) or not real.stat().st_mode & 0o222:
                raise ToolError(f"{path} is read-only, so no proof was written; --diff shows it")
            descriptor, name = tempfile.mkstemp(dir=real.parent, prefix=".verus-agent-")
            staged[real] = Path(name)
            with os.fdopen(descriptor, "wb") as file:
                file.write(text)
                file.flush()
                os.fsync(descriptor)
            shutil.copymode(real, name)
        for path, source in crate.sources.items():
            if path.read_bytes() != source.text:
                raise ToolError(f"{path} changed during the search, so no proof was written; run again")
        for path, temporary in staged.items():
            temporary.replace(path)
    except OSError as error:
        raise ToolError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for temporary in staged.values():
            temporary.unlink(missing_ok=True)
