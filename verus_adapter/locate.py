"""From a path that the user names to the crates that it means."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from verus_agent.verus_adapter import cargo
from verus_agent.verus_adapter.cargo import DEFAULT_OPTIONS, CargoOptions
from verus_agent.verus_adapter.crate import Crate, absolute, standalone
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.flags import merged, require_whole_check
from verus_agent.verus_adapter.inputs import Inputs
from verus_agent.verus_adapter.manifest import ManifestSettings
from verus_agent.verus_adapter.recording import record
from verus_agent.verus_adapter.toolchain import Verus

_ROOTS = ("lib.rs", "main.rs", "src/lib.rs", "src/main.rs")


@dataclass(frozen=True)
class Located:
    root: Path
    cargo_target: cargo.CargoTarget | None = None
    only: Path | None = None  # the one module file that the user named

    @property
    def settings(self) -> ManifestSettings:
        return self.cargo_target.settings if self.cargo_target else ManifestSettings()

    def read(self) -> Crate:
        """The sources alone, with nothing built."""
        return Crate.load(self.root, standalone(self.root, ()))

    async def open(self, verus: Verus, flags: Sequence[str], inputs: Inputs | None = None) -> Crate:
        """Call it when the crate's turn comes: its dependencies are built from what is on disk then."""
        require_whole_check(flags := merged(self.settings.flags, flags))
        if self.cargo_target:
            return Crate.load(self.root, await record(verus, self.cargo_target, flags, inputs))
        return Crate.load(self.root, standalone(self.root, flags))


def nearest_manifest(folder: Path) -> Path | None:
    return next((found for top in (folder, *folder.parents) if (found := top / "Cargo.toml").is_file()), None)


async def locate(path: Path, options: CargoOptions = DEFAULT_OPTIONS) -> list[Located]:
    crates = await _locate(absolute(path), options)
    if replace(options, locked=False, offline=False) != DEFAULT_OPTIONS and not crates[0].cargo_target:
        raise ToolError(f"{path} is in no cargo package with `verify = true`, so it has no packages or features")
    return crates


async def tasks_in(folder: Path, skipped: Path | None = None) -> list[Located]:
    """A folder with a manifest or a crate root is one crate. Any other file is a crate of its own."""
    if folder.is_file() or any((folder / name).is_file() for name in ("Cargo.toml", *_ROOTS[:2])):
        return await locate(folder)
    found = []
    for path in sorted(folder.iterdir()):
        if path.is_dir() and path != skipped and not path.name.startswith("."):
            found += await tasks_in(path, skipped)
        elif path.suffix == ".rs":
            found.append(Located(path))
    return found


async def _locate(path: Path, options: CargoOptions) -> list[Located]:
    if not path.exists():
        raise ToolError(f"{path} does not exist")
    if path.is_dir() or path.name == "Cargo.toml":
        return await _in_folder(path if path.is_dir() else path.parent, options)
    if path.suffix != ".rs":
        raise ToolError(f"{path} is not a Rust file, a crate's folder or a Cargo.toml")
    for candidate in await crates_around(path, options):
        if path in candidate.read().sources:
            return [Located(candidate.root, candidate.cargo_target, None if path == candidate.root else path)]
    return [Located(path)]


async def _in_folder(folder: Path, options: CargoOptions) -> list[Located]:
    manifest = folder / "Cargo.toml"
    if manifest.is_file():
        if found := await _cargo_crates(manifest, options):
            return found
        raise ToolError(
            f"no package of {manifest} has `verify = true` under [package.metadata.verus]. "
            "Add that, or name the crate's root file to verify it without cargo"
        )
    if root := next((folder / name for name in _ROOTS if (folder / name).is_file()), None):
        return await _locate(root, options)
    raise ToolError(f"{folder} holds no Cargo.toml, lib.rs or main.rs; name the file to prove")


async def _cargo_crates(manifest: Path, options: CargoOptions) -> list[Located]:
    return [Located(target.root, target) for target in await cargo.verified_targets(manifest, options)]


async def crates_around(file: Path, options: CargoOptions = DEFAULT_OPTIONS) -> list[Located]:
    """The crates of which a file could be a part, nearest first."""
    found: list[Located] = []
    for folder in file.parents:
        found += [Located(folder / name) for name in _ROOTS[:2] if (folder / name).is_file()]
        if (manifest := folder / "Cargo.toml").is_file():
            if is_verified_package(manifest):
                found = await _cargo_crates(manifest, options) + found
            break
    return sorted(found, key=lambda crate: crate.root != file)


def is_verified_package(manifest: Path) -> bool:
    try:
        package = tomllib.loads(manifest.read_text(encoding="utf-8-sig")).get("package", {})
    except (OSError, ValueError) as error:
        raise ToolError(f"cannot read {manifest}: {error}") from None
    return package.get("metadata", {}).get("verus", {}).get("verify") is True
