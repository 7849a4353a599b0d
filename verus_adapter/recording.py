"""Has cargo build a crate's dependencies, and records how it would call Verus on the crate itself."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from verus_agent.verus_adapter import shims
from verus_agent.verus_adapter.built import note_build
from verus_agent.verus_adapter.cargo import CargoTarget, cargo_program, dependencies
from verus_agent.verus_adapter.crate import Invocation, option
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.inputs import Inputs
from verus_agent.verus_adapter.process import execute
from verus_agent.verus_adapter.temporary import temporary_folder
from verus_agent.verus_adapter.toolchain import Verus, mismatch


class _Record(msgspec.Struct):
    arguments: list[str]
    cwd: str
    env: dict[str, str]


async def record(verus: Verus, target: CargoTarget, flags: Sequence[str], inputs: Inputs | None = None) -> Invocation:
    """Builds the target's dependencies, and stops short of the target itself. Tells `inputs` what the build read."""
    if not verus.cargo_verus.exists():
        raise ToolError(f"{verus.cargo_verus} is missing. It ships with Verus, and cargo crates need it")
    try:
        with temporary_folder() as folder:
            recorded, messages = await _focus(verus, target, folder)
    except OSError as error:
        raise ToolError(f"cannot work in the temporary folder: {error}") from None
    invocation = _replayable(recorded, target.root, flags)
    if inputs:
        note_build(inputs, messages, target.manifest, target.workspace, invocation)
    return replace(invocation, dependencies=await dependencies(target))


async def _focus(verus: Verus, target: CargoTarget, folder: Path) -> tuple[_Record, str]:
    recording = folder / "record.json"
    env = target.options.env | {
        "CARGO": str(shims.install("recorder", folder)),
        "VERUS_AGENT_CARGO": cargo_program(),
        "VERUS_AGENT_ROOT": str(target.root.resolve()),
        "VERUS_AGENT_RECORD": str(recording),
    }
    # Cargo calls no wrapper for a target that it holds to be fresh. With a profile of its own, this one never is.
    profile = f'--config=profile.dev.package."{target.package}".codegen-units=251'
    command = [str(verus.cargo_verus), "focus", f"--manifest-path={target.manifest}", "-p", target.package, profile]
    command += [*target.options.flags, *target.selection, "--message-format=json-render-diagnostics"]
    finished = await execute(command, cwd=target.manifest.parent, env=env)
    if not recording.exists():
        raise await mismatch(verus, finished.stderr) or ToolError(
            f"cargo cannot build what {target.root} depends on:\n{finished.stderr.strip()}"
        )
    try:
        return msgspec.json.decode(recording.read_bytes(), type=_Record), finished.stdout
    except msgspec.DecodeError:
        raise ToolError(f"cannot record cargo's call in {folder.parent}:\n{finished.stderr.strip()}") from None


def _replayable(recorded: _Record, root: Path, flags: Sequence[str]) -> Invocation:
    """Drops the root file, and whatever ties the call to cargo's own output and job server."""
    arguments, rest = [], iter(recorded.arguments)
    for argument in rest:
        if argument in ("--out-dir", "-C"):
            value = next(rest)
            arguments += [argument, value] * (argument == "-C" and not value.startswith("incremental"))
        elif not (argument.startswith(("--error-format", "--json")) or _names(recorded, argument, root)):
            arguments.append(argument)
    env = {
        key: value
        for key, value in recorded.env.items()
        if key != "CARGO_MAKEFLAGS" and not key.startswith("VERUS_AGENT_")
    }
    name = option(arguments, "--crate-name") or ""
    return Invocation(name, (*arguments, *flags), Path(recorded.cwd), env, flags=tuple(flags), by_cargo=True)


def _names(recorded: _Record, argument: str, root: Path) -> bool:
    return argument.endswith(".rs") and Path(recorded.cwd, argument).resolve() == root.resolve()
