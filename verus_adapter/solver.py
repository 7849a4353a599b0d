"""A conversation with one Z3 process."""

import contextlib
import shutil
from collections.abc import AsyncIterator

import trio

from verus_agent.verus_adapter.process import spawn

_DONE = b"<<done>>"
_GRACE_SECONDS = 120


class SolverError(Exception):
    """Z3 is missing, died, hangs, or did not understand what Verus logged."""


class SolverStopped(SolverError):
    """Perhaps it was killed, and another would do better."""


class Solver:
    def __init__(self, process: trio.Process) -> None:
        assert process.stdin is not None and process.stdout is not None
        self._stdin, self._stdout = process.stdin, process.stdout

    async def ask(self, commands: str, seconds: float = 0) -> str:
        """Commands that answer must come last, so that neither pipe fills while the other waits.

        `seconds` is the time limit that the commands set, which Z3 does not always keep.
        """
        with trio.move_on_after(seconds + _GRACE_SECONDS):
            return await self._exchange(commands)
        raise SolverError("Z3 does not answer")

    async def _exchange(self, commands: str) -> str:
        answer = bytearray()
        try:
            await self._stdin.send_all(commands.encode() + b'\n(echo "' + _DONE + b'")\n')
        except trio.BrokenResourceError:
            raise SolverStopped("Z3 stopped") from None
        while not answer.endswith(_DONE + b"\n"):
            chunk = await self._stdout.receive_some()
            if not chunk:
                raise SolverStopped("Z3 stopped")
            answer += chunk
        return answer[: -len(_DONE) - 1].decode(errors="replace")


@contextlib.asynccontextmanager
async def open_solver(program: str) -> AsyncIterator[Solver]:
    if not shutil.which(program):
        raise SolverError(f"{program} is not a program")
    async with spawn([program, "-smt2", "-in"]) as process:
        yield Solver(process)
