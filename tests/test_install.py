"""Every download here is from a server of the test's own on loopback, and rustup is a stand-in."""

import http.server
import io
import os
import platform
import signal
import stat
import subprocess
import threading
import zipfile
from dataclasses import dataclass, field

import pytest
import trio
from support import COMMAND, cli, write

from verus_agent.verus_adapter.cargo import CargoTarget
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.install import install, obtain_verus
from verus_agent.verus_adapter.locate import Located
from verus_agent.verus_adapter.releases import matching_release
from verus_agent.verus_adapter.toolchain import PINNED_VERSION, find_verus, installed, releases_folder

MAY, TOOLCHAIN = "0.2026.05.31.5dd6d83", "1.2.3-x86_64-unknown-linux-gnu"
TOP = "verus-x86-linux"
pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="needs x86 Linux"
)
RUSTUP = """#!/bin/sh
echo "$@" >> "$0.log"
if [ -e "$0.fails" ]; then echo "error: no space left" >&2; exit 1; fi
: > "$RUSTUP_HOME/$3"
"""
LAUNCHER = f"""#!/bin/sh
if [ ! -e "$RUSTUP_HOME/{TOOLCHAIN}" ]; then echo "verus: required rust toolchain {TOOLCHAIN} not found" >&2; exit 1; fi
echo '{{"verus": {{"version": "VERSION"}}}}'
"""


def archive(version, extra=()):
    members = [(f"{TOP}/verus", LAUNCHER.replace("VERSION", version), 0o104755), (f"{TOP}/vstd/vstd.rs", "", 0o100644)]
    with zipfile.ZipFile(content := io.BytesIO(), "w") as packed:
        for name, text, mode in (*members, *extra):
            member = zipfile.ZipInfo(name)
            member.external_attr = mode << 16
            packed.writestr(member, text)
    return content.getvalue()


@dataclass
class Mirror:
    archives: dict = field(default_factory=lambda: {version: archive(version) for version in (PINNED_VERSION, MAY)})
    requests: list = field(default_factory=list)
    cut_short: bool = False
    halfway: threading.Event = field(default_factory=threading.Event)
    go_on: threading.Event = field(default_factory=threading.Event)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A machine with no Verus. Like GitHub, the server redirects each download."""
    state = Mirror()
    state.go_on.set()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/base/"):
                state.requests.append(self.path)
                self.send_response(302)
                self.send_header("Location", "/" + self.path.split("/")[3])
                return self.end_headers()
            if (content := state.archives.get(self.path[1:])) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:100])
            state.halfway.set()
            state.go_on.wait()
            return state.cut_short or self.wfile.write(content[100:])

        def log_message(self, *_):
            pass

    write(tmp_path, {"bin/rustup": RUSTUP, "rustup/settings": ""}).chmod(0o755)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        for name in ("VERUS", "VERUS_USE_RUSTUP"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        monkeypatch.setenv("RUSTUP_HOME", str(tmp_path / "rustup"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("VERUS_AGENT_MIRROR", f"http://me:secret@127.0.0.1:{server.server_port}/base/")
        yield state
        state.go_on.set()
        server.shutdown()


def quiet(_):
    pass


def package(folder, vstd):
    return write(folder, {"Cargo.toml": f'[package]\nname = "a"\n[dependencies]\nvstd = {vstd}\n'})


def left_behind():
    return sorted(path.name for path in releases_folder().iterdir() if path.name != "lock")


def test_install_gets_the_release_of_the_crate_here_and_its_toolchain_once(tmp_path, mirror):
    package(tmp_path / "crate", '"=0.0.0-2026-05-31-0205"')
    first, second = (cli("install", cwd=tmp_path / "crate") for _ in range(2))
    folder = releases_folder() / MAY
    assert first.stdout == second.stdout == f"installed: Verus {MAY}  {folder / 'verus'}\n"
    assert first.stderr.splitlines() == [
        f"downloading Verus {MAY} from 127.0.0.1",
        f"downloading Verus {MAY}: 0 of 0 MB",
        f"unpacking Verus {MAY}",
        f"installing Rust {TOOLCHAIN} with rustup",
    ]
    assert (second.returncode, second.stderr) == (0, "")
    assert mirror.requests == [f"/base/release/{MAY}/verus-{MAY}-x86-linux.zip"]
    log = (tmp_path / "bin/rustup.log").read_text()
    assert log == f"toolchain install {TOOLCHAIN} --profile minimal --no-self-update\n"
    assert (folder / "verus").stat().st_mode & (stat.S_IXUSR | stat.S_ISUID) == stat.S_IXUSR
    assert not os.access(folder / "vstd/vstd.rs", os.X_OK)
    assert left_behind() == [MAY]
    assert find_verus().program == find_verus(MAY).program == folder / "verus"


async def test_each_crate_gets_its_own_release_and_the_users_verus_comes_first(tmp_path, mirror):
    manifest = package(tmp_path, '"=0.0.0-2026-05-31-0205"')
    crate = Located(tmp_path / "lib.rs", CargoTarget(manifest, tmp_path / "lib.rs", "a", ()))
    for crates, version in [([], PINNED_VERSION), ([crate], MAY), ([Located(tmp_path / "lib.rs")], PINNED_VERSION)]:
        assert await (await obtain_verus(None, crates, False, quiet)).version() == version
    assert len(mirror.requests) == 2
    (own := write(tmp_path, {"bin/verus": ""})).chmod(0o755)
    assert (await obtain_verus(None, [crate], False, quiet)).program == own
    with pytest.raises(ToolError, match="--verus names nowhere"):
        await obtain_verus("nowhere", [], False, quiet)


async def test_offline_downloads_neither_verus_nor_rust(tmp_path, mirror):
    with pytest.raises(ToolError, match=f"may not download it. Run `verus-agent install {PINNED_VERSION}`"):
        await obtain_verus(None, [], True, quiet)
    assert mirror.requests == []
    (failing := tmp_path / "bin/rustup.fails").touch()
    with pytest.raises(ToolError, match=r"(?s)rustup cannot install Rust 1\.2\.3.*no space left"):
        await obtain_verus(None, [], False, quiet)
    assert installed() == {}
    failing.unlink()
    with pytest.raises(ToolError, match=f"needs Rust {TOOLCHAIN}, and this run may not download it"):
        await obtain_verus(None, [], True, quiet)
    assert await obtain_verus(None, [], False, quiet) == await obtain_verus(None, [], True, quiet)
    assert (len(mirror.requests), len((tmp_path / "bin/rustup.log").read_text().splitlines())) == (1, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *(
            (archive(MAY, [(name, "text", 0o100644)]), "outside the folder")
            for name in ("../escaped", f"{TOP}/../../escaped", f"/{TOP}/escaped", "escaped")
        ),
        (archive(MAY, [(f"{TOP}/escaped", "..", 0o120777)]), "is a link"),
        (archive(MAY).replace(b"required", b"REQUIRED"), "Bad CRC"),
        (b"<html>Sign in</html>", "not a zip file"),
        (b"PK\5\6" + bytes(18), f"holds no {TOP}/verus"),
        (archive(PINNED_VERSION), f"holds Verus {PINNED_VERSION}"),
        (None, "the server answered 404"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_archive_leaves_nothing(tmp_path, mirror, content, message):
    mirror.archives[MAY] = content
    with pytest.raises(ToolError, match=message) as raised:
        await install(MAY, False, quiet)
    assert "secret" not in str(raised.value)
    assert (left_behind(), list(tmp_path.rglob("escaped"))) == ([], [])


async def test_what_cannot_work_is_refused_with_its_cause(tmp_path, mirror, monkeypatch):
    async def refused(message, version=MAY):
        with pytest.raises(ToolError, match=message):
            await install(version, False, quiet)

    mirror.cut_short = True
    await refused("cannot download http://127.0.0.1")
    await refused("not the name of a Verus release", "../elsewhere")
    monkeypatch.setenv("VERUS_AGENT_MIRROR", "example")
    await refused("VERUS_AGENT_MIRROR is not an http or https URL")
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    await refused("no release for Linux on aarch64")
    assert (left_behind(), len(mirror.requests)) == ([], 1)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "bin/rustup"))
    await refused("cannot install Verus in .*: Not a directory")
    (tmp_path / "bin/rustup").unlink()
    await refused("rustup, which is not on PATH")


@pytest.mark.parametrize("stop", [None, signal.SIGTERM, signal.SIGKILL])
async def test_a_second_install_waits_for_the_first_and_survives_its_end(mirror, stop):
    mirror.go_on.clear()
    with subprocess.Popen([COMMAND, "install", MAY], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as first:
        assert await trio.to_thread.run_sync(mirror.halfway.wait, 60)
        assert installed() == {}
        said = []

        def say(text):
            if stop and not said:
                first.send_signal(stop)
                first.wait()
                assert stop is signal.SIGKILL or left_behind() == []
            said.append(text)
            mirror.go_on.set()

        assert await (await install(MAY, False, say)).version() == MAY
    assert said[0] == "waiting for another installation of Verus"
    assert (first.returncode == 0, len(mirror.requests), left_behind()) == (not stop, 2 if stop else 1, [MAY])


GIT = "git+https://example.invalid/verus"
REGISTRY = "registry+https://example.invalid/index"


@pytest.mark.parametrize(
    ("wanted", "locked", "expected"),
    [
        ('"=0.0.0-2026-07-12-0122"', None, PINNED_VERSION),
        ('{ version = "= 0.0.0-2026-05-31-0205" }', ("0.0.0-2026-07-12-0122", REGISTRY), MAY),
        ('"0.0.0-2026-05-31-0205"', ("0.0.0-2026-07-12-0122", REGISTRY), PINNED_VERSION),
        ("{ workspace = true }", None, MAY),
        ('{ git = "g" }', ("0.0.0-2026-06-14-0213", f"{GIT}?rev=0b42f4c#0b42f4cee92a"), PINNED_VERSION),
        ('{ git = "g" }', ("0.0.0", f"{GIT}?tag=release%2F0.2031.02.02.1234567#1234567ab"), "0.2031.02.02.1234567"),
        ('"=0.0.0-2030-01-06-0100"', None, "0.2030.01.04.abcdef0"),
        ('"=0.0.0-2030-01-13-0100"', None, "does not know which release"),
        ('{ git = "g" }', ("0.0.0", f"{GIT}#7654321ab"), "comes from commit 7654321"),
        ('{ path = "v" }', ("0.0.0", None), "is a path dependency"),
        ('"0.0.0-2026-05-31-0205"', None, "leaves the version of vstd open"),
    ],
)
def test_vstd_gives_the_release_or_says_why_not(tmp_path, wanted, locked, expected):
    write(tmp_path, {"Cargo.toml": '\ufeff[workspace.dependencies]\r\nvstd = "=0.0.0-2026-05-31-0205"\r\n'})
    if locked:
        source = f'source = "{locked[1]}"' * bool(locked[1])
        write(tmp_path, {"Cargo.lock": f'[[package]]\nname = "vstd"\nversion = "{locked[0]}"\n{source}'})
    manifest, here = package(tmp_path / "member", wanted), ["0.2030.01.04.abcdef0"]
    if expected.startswith("0."):
        assert matching_release(manifest, here) == expected
    else:
        with pytest.raises(ToolError, match=expected):
            matching_release(manifest, here)
