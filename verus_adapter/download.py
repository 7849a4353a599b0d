"""Fetches one official archive of Verus, and unpacks it."""

import os
import platform
import stat
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import httpx2
import trio

from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.toolchain import RELEASES

MIRROR = "VERUS_AGENT_MIRROR"
_PLATFORMS = {("Linux", "x86_64"): "x86-linux", ("Darwin", "arm64"): "arm64-macos", ("Darwin", "x86_64"): "x86-macos"}
_PATIENCE = 60  # seconds without a byte
_MEGABYTE = 1_000_000


def platform_name() -> str:
    if name := _PLATFORMS.get((platform.system(), platform.machine())):
        return name
    raise ToolError(
        f"Verus has no release for {platform.system()} on {platform.machine()}. Build it from source, and pass --verus"
    )


async def download(version: str, staging: Path, say: Callable[[str], None]) -> Path:
    """The release's own folder, unpacked below `staging`."""
    base, top = os.environ.get(MIRROR) or f"{RELEASES}/download", f"verus-{platform_name()}"
    try:
        url = httpx2.URL(f"{base.rstrip('/')}/release/{version}/verus-{version}-{platform_name()}.zip")
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ToolError(f"cannot download Verus {version}: {MIRROR} is not an http or https URL")
    shown, archive = url.copy_with(username=None, password=None), staging / "archive.zip"
    say(f"downloading Verus {version} from {shown.host}")
    try:
        await _fetch(url, archive, lambda progress: say(f"downloading Verus {version}: {progress}"))
    except httpx2.HTTPStatusError as error:
        advice = f". The releases are listed at {RELEASES}" * (error.response.status_code == 404)
        raise ToolError(f"cannot download {shown}: the server answered {error.response.status_code}{advice}") from None
    except httpx2.HTTPError as error:
        raise ToolError(f"cannot download {shown}: {str(error) or type(error).__name__}") from None
    say(f"unpacking Verus {version}")
    try:
        await _unpack(archive, staging, top)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ToolError(f"cannot unpack {shown}: {error}") from None
    return staging / top


async def _fetch(url: httpx2.URL, file: Path, say: Callable[[str], None]) -> None:
    async def keep_secure(request: httpx2.Request) -> None:
        """Verus publishes no checksums, so the connection is all that vouches for the archive."""
        if url.scheme == "https" and request.url.scheme != "https":
            raise httpx2.UnsupportedProtocol("the server redirects to an insecure address")

    client = httpx2.AsyncClient(follow_redirects=True, timeout=_PATIENCE, event_hooks={"request": [keep_secure]})
    async with client, client.stream("GET", url) as response:
        response.raise_for_status()
        total, said = int(response.headers.get("content-length", 0)), 0
        with file.open("wb") as sink:
            async for chunk in response.aiter_bytes():
                sink.write(chunk)
                if (done := response.num_bytes_downloaded) - said >= max(total // 10, 10 * _MEGABYTE) or done == total:
                    said = done
                    say(f"{done / _MEGABYTE:.0f}" + f" of {total / _MEGABYTE:.0f}" * bool(total) + " MB")


async def _unpack(archive: Path, into: Path, top: str) -> None:
    with zipfile.ZipFile(archive) as opened:
        for member in opened.infolist():
            parts = PurePosixPath(member.filename).parts
            if parts[:1] != (top,) or ".." in parts or stat.S_ISLNK(member.external_attr >> 16):
                raise zipfile.BadZipFile(f"{member.filename!r} is a link, or lies outside the folder {top}")
        if f"{top}/verus" not in opened.namelist():
            raise zipfile.BadZipFile(f"it holds no {top}/verus")
        for member in opened.infolist():
            path = Path(opened.extract(member, into))
            if member.external_attr >> 16 & stat.S_IXUSR:  # zipfile drops the modes
                mode = path.stat().st_mode
                path.chmod(mode | (mode & 0o444) >> 2)
            await trio.lowlevel.checkpoint()
