"""The lemmas of vstd, read from the source that ships with Verus and kept in the user's cache."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from functools import cache
from pathlib import Path

import msgspec
import platformdirs

from verus_agent.agent.premises.lemma import Lemma, lemma_of
from verus_agent.verus_adapter.crate import Crate, standalone
from verus_agent.verus_adapter.toolchain import Verus

_FORMAT = 1


@cache
def vstd_lemmas(verus: Verus) -> list[Lemma]:
    """The cache only saves time: one that is missing, corrupt or unwritable is no fault."""
    root = verus.program.with_name("vstd") / "vstd.rs"
    if not root.is_file():
        return []
    build = f"{root} {root.stat().st_mtime_ns} {verus.program.stat().st_mtime_ns}"
    index = (
        platformdirs.user_cache_path("verus-agent")
        / f"vstd-{_FORMAT}-{hashlib.sha256(os.fsencode(build)).hexdigest()[:16]}"
    )
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.msgpack.decode(index.read_bytes(), type=list[Lemma])
    crate = Crate.load(root, standalone(root, ()))
    hidden = {
        (*item.scope.module, item.name)
        for source in crate.parsed
        for item in source.items
        if item.kind == "mod" and "pub" not in item.modifiers
    }
    public = (
        target.function
        for target in crate.targets
        if "pub" in target.function.modifiers and not target.function.has_attribute("deprecated")
        if not any(target.function.scope.module[: len(module)] == module for module in hidden)
    )
    lemmas = [lemma for function in public if (lemma := lemma_of(function, "vstd"))]
    with contextlib.suppress(OSError):
        index.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=index.parent, delete=False) as staged:
            staged.write(msgspec.msgpack.encode(lemmas))
        Path(staged.name).replace(index)
    return lemmas
