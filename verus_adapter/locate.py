"""From a path that the user names to the crates that it means."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from verus_agent.verus_adapter import cargo
from verus_agent.verus_adapter.crate import Crate, absolute, standalone
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.toolchain import Verus

_ROOTS = ("lib.rs", "main.rs", "src/lib.rs", "src/main.rs")
_PARTIAL = "would leave part of the crate unchecked"
_REFUSED_FLAGS = {
    **dict.fromkeys(("--no-verify", "--no-lifetime", "--no-erasure-check", "--verify-root"), _PARTIAL),
    **dict.fromkeys(("--verify-module", "--verify-only-module", "--verify-function"), _PARTIAL),
    **dict.fromkeys(("--export", "--out-dir", "-o", "--record"), "would write files from a scratch copy"),
    **dict.fromkeys(
        ("--log", "--log-all", "--log-dir", "--output-json", "--error-format", "--version", "--help"),
        "would change the output that verus-agent reads",
    ),
    "allow-inline-air": "is unsound",
    "-Vallow-inline-air": "is unsound",
}


@dataclass(frozen=True)
class Located:
    root: Path
    cargo_target: cargo.CargoTarget | None = None
    only: Path | None = None  # the one module file that the user named

    def read(self) -> Crate:
        """The sources alone, with nothing built."""
        return Crate.load(self.root, standalone(self.root, ()))

    async def open(self, verus: Verus, flags: Sequence[str]) -> Crate:
        """Call it when the crate's turn comes: its dependencies are built from what is on disk then."""
        for flag in flags:
            if reason := _REFUSED_FLAGS.get(flag.partition("=")[0]):
                raise ToolError(f"the Verus flag {flag} {reason}; leave it out")
        if self.cargo_target:
            return Crate.load(self.root, await cargo.record(verus, self.cargo_target, flags))
        return Crate.load(self.root, standalone(self.root, flags))


async def locate(path: Path) -> list[Located]:
    path = absolute(path)
    if not path.exists():
        raise ToolError(f"{path} does not exist")
    if path.is_dir() or path.name == "Cargo.toml":
        return await _in_folder(path if path.is_dir() else path.parent)
    if path.suffix != ".rs":
        raise ToolError(f"{path} is not a Rust file, a crate's folder or a Cargo.toml")
    for candidate in await _crates_around(path):
        if path in candidate.read().sources:
            return [Located(candidate.root, candidate.cargo_target, None if path == candidate.root else path)]
    return [Located(path)]


async def _in_folder(folder: Path) -> list[Located]:
    manifest = folder / "Cargo.toml"
    if manifest.is_file():
        if found := await _cargo_crates(manifest):
            return found
        raise ToolError(
            f"no package of {manifest} has `verify = true` under [package.metadata.verus]. "
            "Add that, or name the crate's root file to verify it without cargo"
        )
    if root := next((folder / name for name in _ROOTS if (folder / name).is_file()), None):
        return await locate(root)
    raise ToolError(f"{folder} holds no Cargo.toml, lib.rs or main.rs; name the file to prove")


async def _cargo_crates(manifest: Path) -> list[Located]:
    return [Located(target.root, target) for target in await cargo.verified_targets(manifest)]


async def _crates_around(file: Path) -> list[Located]:
    """The crates of which a file could be a part, nearest first."""
    found: list[Located] = []
    for folder in file.parents:
        found += [Located(folder / name) for name in _ROOTS[:2] if (folder / name).is_file()]
        if (manifest := folder / "Cargo.toml").is_file():
            if _verifies(manifest):
                found = await _cargo_crates(manifest) + found
            break
    return sorted(found, key=lambda crate: crate.root != file)


def _verifies(manifest: Path) -> bool:
    try:
        package = tomllib.loads(manifest.read_text(encoding="utf-8-sig")).get("package", {})
    except (OSError, ValueError) as error:
        raise ToolError(f"cannot read {manifest}: {error}") from None
    return package.get("metadata", {}).get("verus", {}).get("verify") is True
