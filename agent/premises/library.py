"""The lemmas of other crates. Those of vstd come from the source that ships with Verus, and are kept in a cache."""

import contextlib
import hashlib
import os
import zlib
from collections.abc import Iterable
from functools import cache

import msgspec
import platformdirs

from verus_agent.agent.premises.lemma import Lemma, lemma_of
from verus_agent.agent.premises.visibility import Visibility
from verus_agent.verus_adapter.crate import Crate, Dependency, standalone
from verus_agent.verus_adapter.temporary import replace_file
from verus_agent.verus_adapter.toolchain import Verus

_FORMAT = 4


def public_lemmas(crate: Crate, name: str) -> list[Lemma]:
    """What another crate can call, by the paths that it would use if it imports this one as `name`."""
    visibility = Visibility(crate)
    return [
        msgspec.structs.replace(lemma, path=f"{name}::{path}")
        for function in (target.function for target in crate.targets)
        if function.scope.container in ("mod", "impl") and not function.has_attribute("deprecated")
        if "cfg(test)" not in (*function.attributes, *function.scope.attributes)
        if (lemma := lemma_of(function, name)) and (path := visibility.path(function, None))
    ]


def imported_lemmas(dependencies: Iterable[Dependency]) -> list[Lemma]:
    """Not cached, since a path dependency may change between two runs."""
    return [lemma for dependency in dependencies for lemma in public_lemmas(dependency.crate, dependency.name)]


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
    with contextlib.suppress(OSError, zlib.error, msgspec.DecodeError):
        return msgspec.msgpack.decode(zlib.decompress(index.read_bytes()), type=list[Lemma])
    lemmas = public_lemmas(Crate.load(root, standalone(root, ())), "vstd")
    with contextlib.suppress(OSError):
        replace_file(index, zlib.compress(msgspec.msgpack.encode(lemmas), 0))  # for its checksum
    return lemmas
