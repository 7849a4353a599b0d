"""Asks cargo which crates Verus verifies, and how it would call Verus on each."""

from __future__ import annotations

import graphlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from verus_agent.verus_adapter import shims
from verus_agent.verus_adapter.crate import Dependency, Invocation, option
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.process import execute
from verus_agent.verus_adapter.toolchain import Verus, mismatch


class _Verus(msgspec.Struct):
    verify: bool = False
    is_vstd: bool = msgspec.field(default=False, name="is-vstd")


class _Settings(msgspec.Struct):
    verus: _Verus = msgspec.field(default_factory=_Verus)


class _Target(msgspec.Struct):
    name: str
    kind: list[str]
    src_path: str
    required_features: list[str] = msgspec.field(default=[], name="required-features")

    @property
    def is_library(self) -> bool:
        return any(kind.endswith("lib") for kind in self.kind)


class _Dependency(msgspec.Struct):
    name: str
    kind: str | None = None


class _Package(msgspec.Struct):
    id: str
    name: str
    manifest_path: str
    targets: list[_Target]
    dependencies: list[_Dependency]
    metadata: _Settings | None = None


class _Kind(msgspec.Struct):
    kind: str | None = None  # None for an ordinary dependency


class _Edge(msgspec.Struct):
    name: str
    pkg: str
    dep_kinds: list[_Kind]


class _Node(msgspec.Struct):
    id: str
    deps: list[_Edge]


class _Resolve(msgspec.Struct):
    nodes: list[_Node]


class _Metadata(msgspec.Struct):
    packages: list[_Package]
    workspace_root: str
    resolve: _Resolve | None = None


class _Record(msgspec.Struct):
    arguments: list[str]
    cwd: str
    env: dict[str, str]


@dataclass(frozen=True)
class CargoTarget:
    manifest: Path
    root: Path
    package: str
    selection: tuple[str, ...]
    imports: bool = False  # any crate but vstd


def _cargo() -> str:
    return os.environ.get("CARGO", "cargo")


async def _metadata(manifest: Path, *flags: str) -> _Metadata:
    command = [_cargo(), "metadata", *flags, "--format-version=1", f"--manifest-path={manifest}"]
    finished = await execute(command, cwd=manifest.parent)
    if finished.status:
        raise ToolError(f"cargo cannot read {manifest}:\n{finished.stderr.strip()}")
    try:
        return msgspec.json.decode(finished.stdout, type=_Metadata)
    except msgspec.ValidationError as error:
        raise ToolError(f"{manifest} has bad Verus settings: {error}") from None


async def verified_targets(manifest: Path) -> list[CargoTarget]:
    """The libraries and binaries of a package or a whole workspace, each after those that it depends on."""
    metadata = await _metadata(manifest, "--no-deps")
    whole = manifest.parent.samefile(metadata.workspace_root)
    packages = {
        package.name: package
        for package in metadata.packages
        if package.metadata and package.metadata.verus.verify
        if whole or manifest.samefile(package.manifest_path)
    }
    uses = {name: [d.name for d in package.dependencies if d.kind != "dev"] for name, package in packages.items()}
    order = [packages[name] for name in graphlib.TopologicalSorter(uses).static_order() if name in packages]
    return [target for package in order for target in _targets(package)]


def _targets(package: _Package) -> Iterator[CargoTarget]:
    imports = any(d.name != "vstd" and d.kind is None for d in package.dependencies)
    for target in sorted(package.targets, key=lambda target: "bin" in target.kind):
        if target.is_library or ("bin" in target.kind and not target.required_features):
            selection = ("--lib",) if target.is_library else ("--bin", target.name)
            yield CargoTarget(Path(package.manifest_path), Path(target.src_path), package.name, selection, imports)
            imports |= target.is_library  # a binary imports its own package's library


async def dependencies(target: CargoTarget) -> tuple[Dependency, ...]:
    """The Verus libraries that a target imports, less vstd. Cargo fetches those that it lacks, and builds nothing."""
    if not target.imports:
        return ()
    metadata = await _metadata(target.manifest)
    packages = {package.id: package for package in metadata.packages}
    own = next(package for package in metadata.packages if target.manifest.samefile(package.manifest_path))
    nodes = metadata.resolve.nodes if metadata.resolve else []
    edges = [edge for node in nodes if node.id == own.id for edge in node.deps if _Kind() in edge.dep_kinds]
    return tuple(
        Dependency(name or library.name.replace("-", "_"), library.name.replace("-", "_"), Path(library.src_path))
        for name, package in [("", own), *((edge.name, packages[edge.pkg]) for edge in edges)]
        if package.metadata and package.metadata.verus.verify and not package.metadata.verus.is_vstd
        for library in package.targets
        if library.is_library and Path(library.src_path) != target.root
    )


async def record(verus: Verus, target: CargoTarget, flags: Sequence[str]) -> Invocation:
    """Builds the target's dependencies, and stops short of the target itself."""
    if not verus.cargo_verus.exists():
        raise ToolError(f"{verus.cargo_verus} is missing. It ships with Verus, and cargo crates need it")
    with tempfile.TemporaryDirectory(prefix="verus-agent-") as folder:
        recording = Path(folder, "record.json")
        env = os.environ | {
            "CARGO": str(shims.install("recorder", Path(folder))),
            "VERUS_AGENT_CARGO": _cargo(),
            "VERUS_AGENT_ROOT": str(target.root.resolve()),
            "VERUS_AGENT_RECORD": str(recording),
        }
        # Cargo calls no wrapper for a target that it holds to be fresh. With a profile of its own, this one never is.
        profile = f'--config=profile.dev.package."{target.package}".codegen-units=251'
        command = [str(verus.cargo_verus), "focus", f"--manifest-path={target.manifest}", "-p", target.package]
        finished = await execute([*command, profile, *target.selection], cwd=target.manifest.parent, env=env)
        if not recording.exists():
            raise await mismatch(verus, finished.stderr) or ToolError(
                f"cargo cannot build what {target.root} depends on:\n{finished.stderr.strip()}"
            )
        recorded = msgspec.json.decode(recording.read_bytes(), type=_Record)
    return replace(_replayable(recorded, target.root, flags), dependencies=await dependencies(target))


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
