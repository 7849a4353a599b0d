"""Installs verus-agent outside the checkout, from a wheel and from a git URL, and proves the example with each.

python benchmarks/installs.py

Then it hides Verus, serves a copy of it in the official layout on loopback, and has `prove` install that. The git URL
gives the last commit. uv fetches the dependencies; rustup is not allowed to install anything.
"""

import contextlib
import functools
import http.server
import os
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import trio

from verus_agent.verus_adapter.download import MIRROR, platform_name
from verus_agent.verus_adapter.toolchain import Verus, find_verus

CHECKOUT = Path(__file__).resolve().parent.parent


def prove(label: str, program: Path, folder: Path, env: Mapping[str, str]) -> None:
    folder.mkdir()
    shutil.copy(CHECKOUT / "examples/readings.rs", folder)
    homes = {"XDG_CACHE_HOME": str(folder / "cache"), "XDG_DATA_HOME": str(folder / "data")}
    started = time.perf_counter()
    command = [str(program), "prove", "readings.rs", "--report", "report.html"]
    subprocess.run(command, cwd=folder, env={**os.environ, MIRROR: "unusable", **homes, **env}, check=True)
    print(f"{label}: proved in {time.perf_counter() - started:.1f} s\n", flush=True)


def installed(source: str, folder: Path) -> Path:
    env = os.environ | {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    subprocess.run(["uv", "tool", "install", "--quiet", source], cwd=folder.parent, env=env, check=True)
    return folder / "bin/verus-agent"


@contextlib.contextmanager
def mirror(verus: Verus, folder: Path) -> Iterator[str]:
    version, top = trio.run(verus.version), f"verus-{platform_name()}"
    archive = folder / f"release/{version}/verus-{version}-{platform_name()}.zip"
    archive.parent.mkdir(parents=True)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for path in verus.program.parent.rglob("*"):
            packed.write(path, top / path.relative_to(verus.program.parent))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        subprocess.run(["uv", "build", "--quiet", "--out-dir", work, CHECKOUT], check=True)
        from_wheel = installed(str(next(work.glob("*.whl"))), work / "wheel")
        prove("from a wheel", from_wheel, work / "first", {})
        commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=CHECKOUT, text=True).strip()
        prove("from a git URL", installed(f"git+{CHECKOUT.as_uri()}@{commit}", work / "git"), work / "second", {})

        (rustup := work / "path/rustup").parent.mkdir()
        real = shlex.quote(str(shutil.which("rustup")))
        rustup.write_text(f'#!/bin/sh\ncase "$1 $2" in run*|"toolchain list") exec {real} "$@";; esac\nexit 1\n')
        rustup.chmod(0o755)
        with mirror(find_verus(), work / "mirror") as url:
            env = {MIRROR: url, "PATH": str(rustup.parent), "VERUS": "", "no_proxy": "*"}
            prove("with no Verus", from_wheel, work / "third", env)


if __name__ == "__main__":
    main()
