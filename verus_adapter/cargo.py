"""Asks cargo which crates Verus verifies, with which features, and what they import."""

import graphlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from verus_agent.verus_adapter.crate import Dependency
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.manifest import ManifestSettings, settings_of
from verus_agent.verus_adapter.process import execute


class _Verus(msgspec.Struct):
    verify: bool = False
    is_vstd: bool = msgspec.field(default=False, name="is-vstd")


class _Settings(msgspec.Struct):
    verus: _Verus = msgspec.field(default_factory=_Verus)
    agent: dict[str, object] = msgspec.field(default={}, name="verus-agent")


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
    rename: str | None = None


class _Package(msgspec.Struct):
    id: str
    name: str
    manifest_path: str
    targets: list[_Target]
    dependencies: list[_Dependency]
    features: dict[str, list[str]] = {}
    metadata: _Settings | None = None

    @property
    def verifies(self) -> bool:
        return bool(self.metadata and self.metadata.verus.verify)

    def own_feature(self, given: str) -> str | None:
        """What `NAME` or `PACKAGE/NAME` turns on when this package is built alone."""
        owner, _, name = given.rpartition("/")
        if owner in ("", self.name):
            return name if name in self.features else None
        return given if any(owner == (d.rename or d.name) for d in self.dependencies) else None

    def enabled(self, options: CargoOptions) -> set[str]:
        pending = [*options.features, *["default"] * (not options.no_default_features)]
        pending += self.features if options.all_features else ()
        for feature in pending:  # `dependency/name` also turns on an optional dependency's own feature
            pending += {*self.features.get(feature, ()), feature.partition("/")[0]}.difference(pending)
        return set(pending)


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
    metadata: _Settings | None = None


@dataclass(frozen=True)
class CargoOptions:
    """As cargo's own flags of these names."""

    packages: tuple[str, ...] = ()
    workspace: bool = False
    exclude: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    all_features: bool = False
    no_default_features: bool = False
    locked: bool = False
    offline: bool = False

    @property
    def feature_flags(self) -> list[str]:
        named = [f"--features={','.join(self.features)}"] * bool(self.features)
        return named + ["--all-features"] * self.all_features + ["--no-default-features"] * self.no_default_features

    @property
    def flags(self) -> list[str]:
        """All but those that select packages."""
        return self.feature_flags + ["--locked"] * self.locked + ["--offline"] * self.offline

    @property
    def env(self) -> dict[str, str]:
        return os.environ | ({"RUSTUP_AUTO_INSTALL": "0"} if self.offline else {})


DEFAULT_OPTIONS = CargoOptions()


@dataclass(frozen=True)
class CargoTarget:
    manifest: Path
    root: Path
    package: str
    selection: tuple[str, ...]
    imports: bool = False  # any crate but vstd
    workspace: Path = Path()
    options: CargoOptions = DEFAULT_OPTIONS  # with the features of this package alone
    settings: ManifestSettings = field(default_factory=ManifestSettings)


def cargo_program() -> str:
    return os.environ.get("CARGO", "cargo")


async def _metadata(manifest: Path, env: Mapping[str, str], *flags: str) -> _Metadata:
    command = [cargo_program(), "metadata", *flags, "--format-version=1", f"--manifest-path={manifest}"]
    finished = await execute(command, cwd=manifest.parent, env=env)
    if finished.status:
        raise ToolError(f"cargo cannot read {manifest}:\n{finished.stderr.strip()}")
    try:
        return msgspec.json.decode(finished.stdout, type=_Metadata)
    except msgspec.ValidationError as error:
        raise ToolError(f"{manifest} has bad Verus settings: {error}") from None


async def verified_targets(manifest: Path, options: CargoOptions = DEFAULT_OPTIONS) -> list[CargoTarget]:
    """The libraries and binaries of the selected packages, each after those that it depends on."""
    metadata = await _metadata(manifest, options.env, "--no-deps")
    packages = {package.name: package for package in _selected(metadata, manifest, options)}
    given = [name for names in options.features for name in names.replace(",", " ").split()]
    for feature in given:
        if packages and not any(package.own_feature(feature) for package in packages.values()):
            raise ToolError(f"there is no feature `{feature}` in {' or '.join(packages)}")
    uses = {name: [d.name for d in package.dependencies if d.kind != "dev"] for name, package in packages.items()}
    order = [packages[name] for name in graphlib.TopologicalSorter(uses).static_order() if name in packages]
    return [target for package in order for target in _targets(package, metadata, options, given)]


def _selected(metadata: _Metadata, manifest: Path, options: CargoOptions) -> list[_Package]:
    def matching(patterns: Iterable[str]) -> Iterator[_Package]:
        for pattern in patterns:
            if not (found := [package for package in metadata.packages if fnmatchcase(package.name, pattern)]):
                raise ToolError(f"there is no package `{pattern}` in the workspace at {metadata.workspace_root}")
            yield from found

    chosen, excluded = list(matching(options.packages)), list(matching(options.exclude))
    for package in chosen:
        if package.name in options.packages and not package.verifies:
            raise ToolError(f"the package {package.name} lacks `verify = true` under [package.metadata.verus]")
    if options.workspace or (not chosen and manifest.parent.samefile(metadata.workspace_root)):
        chosen = metadata.packages
    chosen = chosen or [package for package in metadata.packages if manifest.samefile(package.manifest_path)]
    verified = [package for package in chosen if package.verifies]
    if verified and all(package in excluded for package in verified):
        raise ToolError("--exclude leaves no package to prove")
    return [package for package in verified if package not in excluded]


def _targets(package: _Package, metadata: _Metadata, options: CargoOptions, given: list[str]) -> Iterator[CargoTarget]:
    manifest, workspace = Path(package.manifest_path), Path(metadata.workspace_root)
    settings = settings_of(
        (f"[workspace.metadata.verus-agent] of {workspace / 'Cargo.toml'}", (metadata.metadata or _Settings()).agent),
        (f"[package.metadata.verus-agent] of {manifest}", (package.metadata or _Settings()).agent),
    )
    shared = (
        "features" not in (package.metadata or _Settings()).agent
    )  # the workspace's, for the members that have them
    for feature in settings.features:
        if not any(other.own_feature(feature) for other in (metadata.packages if shared else [package])):
            raise ToolError(f"the settings for {manifest} name the feature `{feature}`, which does not exist")
    if not (given or options.all_features or options.no_default_features):
        given = list(settings.features)
        options = replace(options, all_features=settings.all_features, no_default_features=settings.no_default_features)
    features = tuple(sorted(set(filter(None, map(package.own_feature, given)))))
    options = replace(options, packages=(), workspace=False, exclude=(), features=features)
    imports, enabled = any(d.name != "vstd" and d.kind is None for d in package.dependencies), package.enabled(options)
    for target in sorted(package.targets, key=lambda target: "bin" in target.kind):
        if target.is_library or ("bin" in target.kind and enabled.issuperset(target.required_features)):
            selection, root = ("--lib",) if target.is_library else ("--bin", target.name), Path(target.src_path)
            yield CargoTarget(manifest, root, package.name, selection, imports, workspace, options, settings)
            imports |= target.is_library  # a binary imports its own package's library


async def dependencies(target: CargoTarget) -> tuple[Dependency, ...]:
    """The Verus libraries that a target imports, less vstd. Cargo fetches those that it lacks, and builds nothing."""
    if not target.imports:
        return ()
    metadata = await _metadata(target.manifest, target.options.env, *target.options.flags)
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
