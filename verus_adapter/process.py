"""Child processes that never outlive their caller."""

import contextlib
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import trio

from verus_agent.verus_adapter.errors import ToolError


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str


@contextlib.asynccontextmanager
async def spawn(
    command: Sequence[str], *, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> AsyncIterator[trio.Process]:
    """Starts a process group, and kills all of it on the way out: Verus does not stop its solvers."""
    pipe = subprocess.PIPE
    try:
        process = await trio.lowlevel.open_process(
            command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, env=env, start_new_session=True
        )
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error.strerror}") from None
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        with trio.CancelScope(shield=True):
            await process.wait()
            for stream in (process.stdin, process.stdout, process.stderr):
                assert stream is not None
                await stream.aclose()


async def execute(command: Sequence[str], *, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> Finished:
    async def drain(stream: trio.abc.ReceiveStream | None, into: bytearray) -> None:
        assert stream is not None
        async for chunk in stream:
            into += chunk

    stdout, stderr = bytearray(), bytearray()
    async with spawn(command, cwd=cwd, env=env) as process:
        assert process.stdin is not None
        await process.stdin.aclose()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(drain, process.stdout, stdout)
            nursery.start_soon(drain, process.stderr, stderr)
        return Finished(await process.wait(), stdout.decode(errors="replace"), stderr.decode(errors="replace"))
