"""Collects all that a verdict rests on, from what the compiler and cargo say that they read."""

import os
import re
import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.flags import not_plain
from verus_agent.verus_adapter.runner import Run, Runner
from verus_agent.verus_adapter.scratch import Scratch
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.toolchain import Verus, releases_folder
from verus_agent.verus_adapter.verified import State, stamp

# Verus runs the compiler twice, and in a file the second list, without ghost code, would replace the first.
_STREAM = "/dev/stderr"
_VARIABLE = "# env-dep:"
_SECOND = 10**9


def read_dep_info(text: str) -> tuple[list[str], list[str]]:
    """The files and the variables in a list that rustc wrote for make."""
    lines = text.split("\n")
    files = [line[:-1].replace("\\ ", " ") for line in lines if line.endswith(":") and not line.startswith("#")]
    return files, [line.removeprefix(_VARIABLE).partition("=")[0] for line in lines if line.startswith(_VARIABLE)]


@dataclass
class Inputs:
    """Make one before anything is built. A file that changes later may not be the one that was read."""

    started: int = field(default_factory=time.time_ns)
    files: dict[Path, int] = field(default_factory=dict)  # each with the time by which it must have settled
    absent: set[Path] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    unknown: str = ""  # why no key can cover this crate
    heard: bool = False  # from the compiler

    def read(self, files: Iterable[Path], by: int | None = None) -> None:
        for file in files:
            self.files.setdefault(file, by or self.started)

    def may_read(self, files: Iterable[Path]) -> None:
        """Files that count if they exist."""
        for file in files:
            self.read([file]) if os.path.exists(file) else self.absent.add(file)  # noqa: PTH110 - it never raises

    def state(self, verus: Verus, crate: Crate, placeholders: Sequence[Span]) -> State | None:
        """For a crate whose text Verus has just verified. If some input cannot be known, `unknown` says which."""
        try:
            stamps = self._stamps(verus, crate)
        except (OSError, ValueError) as error:
            self.unknown = str(error)
            return None
        spans = [(str(span.path), span.start, span.end) for span in placeholders]
        state = State([*map(str, crate.texts)], [*map(str, stamps)], sorted(self.variables), "", spans)
        return msgspec.structs.replace(state, digest=state.fingerprint(crate.texts.values(), stamps.values()))

    def _stamps(self, verus: Verus, crate: Crate) -> dict[Path, tuple[int, ...] | None]:
        if flag := not_plain(crate.invocation.flags):
            raise ValueError(f"the flag {flag} may name a file")
        if not verus.program.with_name("verus-root").exists():
            raise ValueError(f"{verus.program} may run any Verus")
        if self.unknown or not self.heard:
            raise ValueError(self.unknown or "the compiler did not list what it read")
        self.read(path for path in verus.program.parent.iterdir() if path.is_file())
        self.read([Path(shutil.which(verus.z3) or verus.z3).absolute()])
        self._surroundings(crate)
        stamps = {path: stamp(str(path)) for path in sorted({*self.files, *self.absent})}
        for path, found in stamps.items():
            if not _settled(found, self.files.get(path)):
                raise ValueError(f"{path} is missing, or changed during the run")
        return stamps

    def _surroundings(self, crate: Crate) -> None:
        env = crate.invocation.env
        self.read(Path(env[name]) for name in env if re.fullmatch(r"VERUS_\w+_PATH", name))
        if "VERUS_ROOT" in env or "VARGO_TARGET_DIR" in env:
            raise ValueError("vstd comes from another folder")
        rustup = Path(env.get("RUSTUP_HOME") or Path.home() / ".rustup")
        self.may_read([releases_folder(), rustup / "settings.toml", *rustup.glob("toolchains/*/bin/rustc")])
        self.may_read(folder / "Cargo.toml" for folder in crate.root.parents)
        # A module that stands both in `a.rs` and in `a/mod.rs` does not compile.
        twins = (
            path.parent.with_name(f"{path.parent.name}.rs")
            if path.name == "mod.rs"
            else path.with_suffix("") / "mod.rs"
            for path in crate.sources
        )
        self.may_read(twin for twin in twins if twin not in crate.sources)


def _settled(found: tuple[int, ...] | None, by: int | None) -> bool:
    if found is None or by is None:
        return found is None and by is None
    coarse = found[0] % _SECOND == 0  # some file systems round times down to one or two seconds
    return found[0] + 2 * _SECOND * coarse <= by


@dataclass
class WatchingRunner(Runner):
    """Has the compiler list what it reads in each run over the whole crate."""

    inputs: Inputs = field(default_factory=Inputs)

    async def _execute(self, scratch: Scratch, flags: Sequence[str], env: Mapping[str, str] = {}, **how: Any) -> Run:  # noqa: ANN401
        invocation = self.crate.invocation
        if how["filtered"] or not_plain(invocation.flags):
            return await super()._execute(scratch, flags, env, **how)
        # With no other output to make, the compiler would stop early. Cargo has asked for its own.
        emits = [*["--emit=link"] * (not invocation.by_cargo), f"--emit=dep-info={_STREAM}"]
        listing = replace(self.crate, invocation=replace(invocation, arguments=(*invocation.arguments, *emits)))
        run = await Runner._execute(self.on(listing), scratch, flags, env, **how)
        lines = run.output.split("\n")
        rules = {line.removeprefix(_STREAM) for line in lines if line.startswith(f"{_STREAM}: ")}
        names = {name for rule in rules for name in re.split(r"(?<!\\) ", rule[2:])}
        listed = {
            line for line in lines if line[:-1] in names or line.startswith(_VARIABLE) or line.endswith((*rules,))
        }
        self.inputs.heard |= bool(rules)
        self.inputs.variables.update(read_dep_info(run.output)[1])
        files = (name.replace("\\ ", " ") for name in names)
        self.inputs.read(invocation.cwd / file for file in files if scratch.original(file) == Path(file))
        return replace(run, output="\n".join(line for line in lines if line not in listed).strip())
