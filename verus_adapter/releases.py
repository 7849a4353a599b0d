"""Which official release of Verus a crate's vstd was made for."""

import datetime
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.toolchain import RELEASE, RELEASES

# A release is named for its commit, and vstd for the time of its upload, so neither name gives the other. Each vstd
# is paired with the tagged release whose vstd, builtin and macro sources differ from it in the fewest files.
_RELEASE_OF = {
    "2025-08-12-1837": "0.2025.08.23.bb6fd4e",
    "2025-11-05-1950": "0.2025.11.07.a99b6c7",
    "2025-11-09-0048": "0.2025.11.07.a99b6c7",
    "2025-11-10-1957": "0.2025.11.15.db81a74",
    "2025-11-16-0050": "0.2025.11.15.db81a74",
    "2025-11-23-0053": "0.2025.11.23.41c5885",
    "2025-11-24-2240": "0.2025.11.23.41c5885",
    "2025-11-30-0053": "0.2025.11.30.840fa61",
    "2025-12-07-0054": "0.2025.12.05.d3fefb4",
    "2025-12-14-0054": "0.2025.12.14.a321fbe",
    "2025-12-28-0056": "0.2025.12.23.ab8296c",
    "2026-01-04-0057": "0.2026.01.02.6f52890",
    "2026-01-11-0057": "0.2026.01.10.531beb1",
    "2026-01-25-0057": "0.2026.01.23.1650a05",
    "2026-02-08-0120": "0.2026.02.06.4a2b93e",
    "2026-02-15-0106": "0.2026.02.15.61aa1bf",
    "2026-02-22-0103": "0.2026.02.22.2c9a6a0",
    "2026-02-24-1505": "0.2026.02.22.2c9a6a0",
    "2026-03-01-0109": "0.2026.03.01.25809cb",
    "2026-03-08-0103": "0.2026.03.08.23dc6e7",
    "2026-03-15-0111": "0.2026.03.14.0ac935a",
    "2026-03-17-2326": "0.2026.03.17.a96bad0",
    "2026-03-22-0106": "0.2026.03.22.5e66329",
    "2026-03-29-0113": "0.2026.03.28.3390e9a",
    "2026-04-05-0114": "0.2026.04.03.21dfcd2",
    "2026-04-12-0118": "0.2026.04.12.f1166c4",
    "2026-04-19-0121": "0.2026.04.19.6f7d4de",
    "2026-04-20-1748": "0.2026.04.24.f8e1704",
    "2026-05-06-1803": "0.2026.05.05.d03e906",
    "2026-05-10-0145": "0.2026.05.05.d03e906",
    "2026-05-16-0223": "0.2026.05.13.fae8859",
    "2026-05-17-0151": "0.2026.05.17.e479cce",
    "2026-05-24-0157": "0.2026.05.24.ecee80a",
    "2026-05-31-0205": "0.2026.05.31.5dd6d83",
    "2026-06-14-0213": "0.2026.06.14.4ea7d0f",
    "2026-07-12-0122": "0.2026.07.12.0b42f4c",
    "2026-07-27-0206": "0.2026.07.27.31579f0",
    "2026-08-02-0125": "0.2026.08.02.b677dd5",
    "2026-08-09-0044": "0.2026.08.09.92f466f",
}
_DATE = re.compile(r"(\d{4})[.-](\d\d)[.-](\d\d)")


class _Package(msgspec.Struct, frozen=True):
    """As Cargo.lock lists it."""

    name: str
    version: str
    source: str | None = None  # None for a path dependency

    def release(self, installed: Collection[str]) -> str:
        if self.source is None:
            raise ToolError("the crate's vstd is a path dependency; pass --verus with the Verus that was built with it")
        if self.source.startswith("git+"):
            return self._by_commit(self.source, installed)
        if found := _RELEASE_OF.get(self.version.removeprefix("0.0.0-")) or self._by_date(installed):
            return found
        raise ToolError(
            f"this verus-agent does not know which release of Verus vstd {self.version} was made for. Find the release "
            f"nearest to that date at {RELEASES}, and run `verus-agent install VERSION`"
        )

    def _by_commit(self, source: str, installed: Collection[str]) -> str:
        address, _, commit = source.rpartition("#")
        named = RELEASE.findall(unquote(address.partition("?")[2]))
        for release in (*named, *installed, *_RELEASE_OF.values()):
            if commit.startswith(release.rpartition(".")[2]):
                return release
        raise ToolError(
            f"the crate's vstd comes from commit {commit[:7]} of Verus. If a release at {RELEASES} ends in that, run "
            "`verus-agent install VERSION`; if none does, build that commit and pass --verus"
        )

    def _by_date(self, installed: Collection[str]) -> str | None:
        """vstd is uploaded on Sunday, and Monday's release bears the date of the last commit before it."""
        if (uploaded := _day(self.version)) is None:
            return None
        apart = {release: day - uploaded for release in installed if (day := _day(release))}
        return min((r for r in apart if -6 <= apart[r] <= 1), key=lambda r: abs(apart[r]), default=None)


class _Lock(msgspec.Struct):
    package: list[_Package] = []


class _Manifest(msgspec.Struct):
    dependencies: dict[str, str | dict[str, Any]] = {}
    workspace: _Manifest | None = None


def release_around(folder: Path, installed: Collection[str]) -> str | None:
    """For the package or workspace that holds a folder."""
    return next((matching_release(manifest, installed) for manifest in _manifests(folder)), None)


def _manifests(folder: Path) -> list[Path]:
    return [above / "Cargo.toml" for above in (folder, *folder.parents) if (above / "Cargo.toml").is_file()]


def matching_release(manifest: Path, installed: Collection[str]) -> str | None:
    """None if any release will do. It reads files and runs no cargo, which could download."""
    top = next((path for path in _manifests(manifest.parent) if _read(path, _Manifest).workspace is not None), manifest)
    wanted, workspace = _read(manifest, _Manifest).dependencies.get("vstd"), _read(top, _Manifest).workspace
    if workspace and (wanted.get("workspace") if isinstance(wanted, dict) else wanted is None and manifest == top):
        wanted = workspace.dependencies.get("vstd")
    lock = top.with_name("Cargo.lock")
    used = [package for package in (_read(lock, _Lock).package if lock.is_file() else ()) if package.name == "vstd"]
    if isinstance(wanted, dict) and not wanted.keys() & {"git", "path"}:
        wanted = str(wanted.get("version"))
    if isinstance(wanted, str) and wanted.startswith("="):  # the lock may be older than the pin
        pin = _Package("vstd", wanted[1:].strip(), "registry")
        used = [package for package in used if package.version == pin.version] or [pin]
    if wanted is not None and not used:
        raise ToolError(
            f"{manifest} leaves the version of vstd open, and so the release of Verus. "
            'Pin it as in `vstd = "=VERSION"`, or run `cargo generate-lockfile`'
        )
    releases = sorted({package.release(installed) for package in used})
    if len(releases) > 1:
        raise ToolError(f"{lock} has a vstd for each of Verus {' and '.join(releases)}; keep one, or pass --verus")
    return releases[0] if releases else None


def _read[T](path: Path, shape: type[T]) -> T:
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), shape)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise ToolError(f"cannot read {path}: {error}") from None


def _day(version: str) -> int | None:
    try:
        return datetime.date(*map(int, found.groups())).toordinal() if (found := _DATE.search(version)) else None
    except ValueError:
        return None
