"""Child processes that never outlive their caller, even if it is killed."""

import contextlib
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import trio

from verus_agent.verus_adapter.errors import ToolError

# Leads a process group, and kills it once its input closes, which happens however this process ends. A member that
# wants the terminal would be stopped for good, so that ends the group too.
_WARDEN = ("/bin/sh", "-c", "trap 'kill -s KILL 0' TTIN TTOU; read _; kill -s KILL 0")


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str


@contextlib.contextmanager
def _group() -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(_WARDEN, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0) as warden:
        try:
            yield warden.pid
        finally:
            _kill(warden.pid)


def _kill(group: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


@contextlib.asynccontextmanager
async def _spawn(
    command: Sequence[str], cwd: Path | None, env: Mapping[str, str] | None
) -> AsyncIterator[tuple[trio.Process, int]]:
    pipe = subprocess.PIPE
    with contextlib.ExitStack() as stack:
        try:
            group = stack.enter_context(_group())
            process = await trio.lowlevel.open_process(
                command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, env=env, process_group=group
            )
        except OSError as error:
            raise ToolError(f"cannot run {command[0]}: {error.strerror}") from None
        try:
            yield process, group
        finally:
            _kill(group)
            process.kill()  # in case it has left the group
            with trio.CancelScope(shield=True):
                await process.wait()
                for stream in (process.stdin, process.stdout, process.stderr):
                    assert stream is not None
                    await stream.aclose()


@contextlib.asynccontextmanager
async def spawn(
    command: Sequence[str], *, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> AsyncIterator[trio.Process]:
    """Starts a process in a new group, and kills all of that on the way out: Verus does not stop its solvers."""
    async with _spawn(command, cwd, env) as (process, _):
        yield process


async def execute(command: Sequence[str], *, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> Finished:
    async def drain(stream: trio.abc.ReceiveStream | None, into: bytearray) -> None:
        assert stream is not None
        async for chunk in stream:
            into += chunk

    stdout, stderr = bytearray(), bytearray()
    async with _spawn(command, cwd, env) as (process, group), trio.open_nursery() as nursery:
        assert process.stdin is not None
        await process.stdin.aclose()
        nursery.start_soon(drain, process.stdout, stdout)
        nursery.start_soon(drain, process.stderr, stderr)
        status = await process.wait()
        _kill(group)  # the solver of a crashed Verus would hold the pipes open
    return Finished(status, stdout.decode(errors="replace"), stderr.decode(errors="replace"))
