"""Finds the user's Verus, and the programs that ship beside it."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec
import trio

from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.process import Finished, execute

PINNED_VERSION = "0.2026.07.12.0b42f4c"
RELEASES = "https://github.com/verus-lang/verus/releases"
RELEASE = re.compile(r"0\.[0-9]{4}\.[0-9]{2}\.[0-9]{2}\.[0-9a-f]{7,40}")
READY = ".verus-agent-ready"  # marks a release of ours that has run
_LAYOUT = 1
_PATIENCE = 60


class _Identity(msgspec.Struct):
    version: str


class _VersionOutput(msgspec.Struct):
    verus: _Identity


@dataclass(frozen=True)
class Verus:
    program: Path

    @property
    def z3(self) -> str:
        """The solver that the launcher would choose."""
        shipped = self.program.with_name("z3")
        return os.environ.get("VERUS_Z3_PATH") or (str(shipped) if shipped.exists() else "z3")

    @property
    def cargo_verus(self) -> Path:
        return self.program.with_name("cargo-verus")

    async def probe(self) -> Finished:
        """Asks for its identity, which takes the launcher, rustup and the compiler's library."""
        with trio.move_on_after(_PATIENCE):
            command = [str(self.program), "--version", "--output-json"]
            return await execute(command, env=os.environ | {"RUSTUP_AUTO_INSTALL": "0"})
        raise ToolError(f"{self.program} did not give its version in {_PATIENCE} s")

    async def version(self) -> str:
        finished = await self.probe()
        try:
            return msgspec.json.decode(finished.stdout, type=_VersionOutput).verus.version
        except msgspec.DecodeError:
            raise ToolError(f"{self.program} does not work as Verus:\n{finished.stderr.strip()}") from None


def own_verus(requested: str | None = None) -> Verus | None:
    """Looks at `--verus`, then `VERUS`, then PATH. A folder stands for the `verus` inside it."""
    named = requested or os.environ.get("VERUS")
    candidate = str(Path(named, "verus")) if named and Path(named).is_dir() else named
    if found := shutil.which(candidate or "verus"):
        return Verus(Path(found).resolve())
    if not named:
        return None
    if RELEASE.fullmatch(named):
        if release := installed().get(named):
            return release
        raise ToolError(f"Verus {named} is not installed. Run `verus-agent install {named}`")
    raise ToolError(f"{'--verus' if requested else 'VERUS'} names {named}, which is not a program")


def releases_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("verus-agent").resolve() / f"releases-{_LAYOUT}"


def installed() -> dict[str, Verus]:
    """The releases that we have installed: the pinned one, then the newest first."""
    names = [marker.parent.name for marker in releases_folder().glob(f"*/{READY}")]
    names.sort(key=lambda name: (name == PINNED_VERSION, name), reverse=True)
    return {name: Verus(releases_folder() / name / "verus") for name in names}


def find_verus(requested: str | None = None) -> Verus:
    """For work that has no cargo crate to match. Downloads nothing."""
    if found := own_verus(requested) or next(iter(installed().values()), None):
        return found
    raise ToolError(
        f"Verus is not on PATH. Download it from {RELEASES} with `verus-agent install`, "
        "or put your own on PATH, set VERUS, or pass --verus"
    )


async def mismatch(verus: Verus, output: str) -> ToolError | None:
    """Names the cause when `output` shows that a crate's vstd was not made for this Verus."""
    signs = ("unexpected verus diagnostic item", "could not compile `vstd`", "could not compile `verus_")
    if not any(sign in output for sign in signs):
        return None
    version = await verus.version()
    return ToolError(
        f"the crate's vstd does not match Verus {version}. Pin vstd in Cargo.toml to the version made for "
        "that release (vstd's version holds the release's date), or run `verus-agent install` in the crate's "
        "folder and pass --verus with the release that it names"
    )
