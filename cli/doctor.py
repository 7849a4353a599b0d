"""`verus-agent doctor`: checks each link from finding Verus to a proof on disk, and installs nothing."""

import os
import sys
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import platformdirs
import trio

from verus_agent.cli.api import prove_async
from verus_agent.cli.messages import header, say
from verus_agent.cli.runtime import ERROR, VERIFIED
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.process import execute
from verus_agent.verus_adapter.releases import release_around
from verus_agent.verus_adapter.temporary import temporary_folder
from verus_agent.verus_adapter.toolchain import PINNED_VERSION, Verus, find_verus, installed, own_verus

_PATIENCE = 300  # seconds for each check
_EXAMPLE = """\
use vstd::prelude::*;

verus! {

fn double(n: u32) -> (total: u32)
    requires
        n < 1000,
    ensures
        total == 2 * n,
{
    let mut total = 0;
    let mut i = 0;
    while i < n {
        total += 2;
        i += 1;
    }
    total
}

} // verus!
"""


class _Doubt(Exception):
    """A fault that spoils only some uses."""


@dataclass
class _Examination:
    requested: str | None
    verus: Verus = field(init=False)
    version: str = field(init=False)

    async def find(self) -> str:
        try:
            wanted = release_around(Path.cwd(), installed())
        except ToolError:  # `vstd` says so
            wanted = None
        self.verus = own_verus(self.requested) or installed().get(wanted or "") or find_verus()
        self.version = await self.verus.version()
        tested = "" if self.version == PINNED_VERSION else f" (tested: {PINNED_VERSION})"
        return f"Verus {self.version}{tested} at {self.verus.program}"

    async def solver(self) -> str:
        return f"{await _version(self.verus.z3)} at {self.verus.z3}"

    async def cargo(self) -> str:
        if not self.verus.cargo_verus.exists():
            raise _Doubt(f"{self.verus.cargo_verus} is missing, and cargo crates need it")
        try:
            return await _version(os.environ.get("CARGO", "cargo"))
        except ToolError as error:
            raise _Doubt(f"cargo crates need cargo: {error}") from None

    async def vstd(self) -> str:
        try:
            wanted = release_around(Path.cwd(), [self.version, *installed()])
        except ToolError as error:
            raise _Doubt(str(error)) from None
        if wanted not in (None, self.version):
            raise _Doubt(
                f"the vstd of the crate here was made for Verus {wanted}. "
                f"Run `verus-agent install`, and pass --verus {wanted}"
            )
        return "the vstd of the crate here matches this Verus" if wanted else ""

    async def cache(self) -> str:
        folder = platformdirs.user_cache_path("verus-agent")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with temporary_folder(folder):
                return f"the cache at {folder} is writable"
        except OSError as error:
            raise _Doubt(f"nothing can be cached or installed in {folder}: {error.strerror}") from None

    async def proof(self) -> str:
        with temporary_folder() as folder:
            example = folder / "crate" / "example.rs"  # writing a proof locks its folder, as this one is already
            example.parent.mkdir()
            example.write_text(_EXAMPLE)
            result = await prove_async(
                example, verus=str(self.verus.program), no_library=True, no_cache=True, timeout=_PATIENCE
            )
        crate = result.crates[0]
        if not (result.verified and result.written):
            errors = [error.text for error in (*crate.errors, *(e for f in crate.functions for e in f.errors))]
            raise ToolError(f"the example was not proved: {'; '.join(errors) or 'Verus passed it without a proof'}")
        if crate.warnings:
            raise _Doubt(f"the example was proved, but {'; '.join(crate.warnings)}")
        return f"proved an example in {result.seconds:.1f} s"


async def _version(program: str) -> str:
    finished = await execute([program, "--version"], env=os.environ | {"RUSTUP_AUTO_INSTALL": "0"})
    if finished.status or not finished.stdout.strip():
        raise ToolError(f"{program} does not run:\n{finished.stderr.strip()}")
    return finished.stdout.strip()


async def run(verus: str | None) -> int:
    patient = _Examination(verus)
    say(header("ok", f"verus-agent {metadata.version('verus-agent')} on Python {sys.version.split()[0]}"))
    for check in (patient.find, patient.solver, patient.cargo, patient.vstd, patient.cache, patient.proof):
        try:
            with trio.fail_after(_PATIENCE):
                if found := await check():
                    say(header("ok", found))
        except _Doubt as doubt:
            say(header("warning", str(doubt)))
        except (ToolError, OSError, trio.TooSlowError) as error:
            say(header("error", str(error) or f"the check `{check.__name__}` did not end in {_PATIENCE} s"))
            return ERROR
    return VERIFIED
