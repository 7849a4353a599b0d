"""Gets a Verus for a machine that has none: the official release, and the Rust toolchain that it runs on."""

import contextlib
import os
import re
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

import trio

from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.locate import Located
from verus_agent.verus_adapter.process import execute
from verus_agent.verus_adapter.releases import matching_release
from verus_agent.verus_adapter.temporary import temporary_folder
from verus_agent.verus_adapter.toolchain import (
    PINNED_VERSION,
    READY,
    RELEASE,
    Verus,
    installed,
    own_verus,
    releases_folder,
)

# As version.json gives it, or as the launcher asks for it. Older archives for macOS have no version.json.
_TOOLCHAIN = re.compile(r'(?:"toolchain": "|required rust toolchain )(\w[\w.-]*)')


async def obtain_verus(
    requested: str | None, crates: Sequence[Located], offline: bool, say: Callable[[str], None]
) -> Verus:
    """The user's own Verus if there is one. Else the release for these crates, which is installed unless `offline`."""
    return own_verus(requested) or installed().get(version := _wanted(crates)) or await install(version, offline, say)


def present_verus(requested: str | None, crates: Sequence[Located]) -> Verus:
    """The same choice, for work that never downloads. It starts no process."""
    if found := own_verus(requested) or installed().get(_wanted(crates)):
        return found
    raise _absent(_wanted(crates))


def _absent(version: str) -> ToolError:
    return ToolError(
        f"Verus {version} is not installed, and this run may not download it. Run `verus-agent install {version}`, "
        "or put your own Verus on PATH, set VERUS, or pass --verus"
    )


def _wanted(crates: Sequence[Located]) -> str:
    manifests = dict.fromkeys(crate.cargo_target.manifest for crate in crates if crate.cargo_target)
    releases = sorted({found for manifest in manifests if (found := matching_release(manifest, installed()))})
    if len(releases) > 1:
        raise ToolError(f"these crates need Verus {' and '.join(releases)}; take them one at a time, or pass --verus")
    return [*releases, *installed(), PINNED_VERSION][0]


async def install(version: str, offline: bool, say: Callable[[str], None]) -> Verus:
    """Does whatever is still missing. A release counts as installed only once it has run."""
    if not RELEASE.fullmatch(version):
        raise ToolError(f"`{version}` is not the name of a Verus release, such as {PINNED_VERSION}")
    folder = releases_folder() / version
    verus = Verus(folder / "verus")
    if offline and not folder.is_dir():
        raise _absent(version)
    if os.environ.get("VERUS_USE_RUSTUP") != "0" and not shutil.which("rustup"):
        raise ToolError("Verus runs through rustup, which is not on PATH. Install it from https://rustup.rs")
    try:
        async with _turn(say):
            if not folder.is_dir():
                await _download(version, folder, say)
            await _make_runnable(verus, offline, say)
            if (found := await verus.version()) != version:
                shutil.rmtree(folder)
                raise ToolError(f"the archive for Verus {version} holds Verus {found}")
            (folder / READY).touch()
    except OSError as error:
        raise ToolError(f"cannot install Verus in {folder.parent}: {error.strerror}") from None
    return verus


@contextlib.asynccontextmanager
async def _turn(say: Callable[[str], None]) -> AsyncIterator[None]:
    """One lock for all releases, since rustup cannot install twice at once either."""
    import filelock

    releases_folder().mkdir(parents=True, exist_ok=True)
    lock, waiting = filelock.FileLock(releases_folder() / "lock"), False
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            if not waiting:
                say("waiting for another installation of Verus")
            waiting = True
            await trio.sleep(0.1)
    try:
        yield
    finally:
        lock.release()


async def _download(version: str, folder: Path, say: Callable[[str], None]) -> None:
    from verus_agent.verus_adapter.download import download

    with temporary_folder(folder.parent) as staging:
        (await download(version, staging, say)).rename(folder)


async def _make_runnable(verus: Verus, offline: bool, say: Callable[[str], None]) -> None:
    probe = await verus.probe()
    if not probe.status:
        return
    (verus.program.parent / READY).unlink(missing_ok=True)
    identity = verus.program.with_name("version.json")
    needed = _TOOLCHAIN.search(probe.stderr + (identity.read_text(errors="replace") if identity.exists() else ""))
    if needed is None or os.environ.get("VERUS_USE_RUSTUP") == "0":
        raise ToolError(f"{verus.program} does not run:\n{probe.stderr.strip()}")
    if offline:
        raise ToolError(
            f"Verus needs Rust {needed[1]}, and this run may not download it. "
            f"Run `verus-agent install {verus.program.parent.name}`"
        )
    say(f"installing Rust {needed[1]} with rustup")
    finished = await execute(["rustup", "toolchain", "install", needed[1], "--profile", "minimal", "--no-self-update"])
    if finished.status:
        raise ToolError(f"rustup cannot install Rust {needed[1]}, which Verus needs:\n{finished.stderr.strip()}")
