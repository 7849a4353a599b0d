"""Runs a command under trio, and turns its end into an exit status."""

import os
import signal
import sys
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import NoReturn

import platformdirs
import trio

from verus_agent.cli.messages import header, say
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.temporary import sweep

VERIFIED, OBLIGATIONS_REMAIN, ERROR = 0, 1, 2


def finish(command: Callable[..., Awaitable[int]], arguments: Mapping[str, object]) -> NoReturn:
    """A signal cancels the command, so that its processes and temporary folders go before we do."""
    status = ERROR

    async def watch(scope: trio.CancelScope, task_status: trio.TaskStatus[None]) -> None:
        nonlocal status
        hangup = [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN)  # as under `nohup`
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hangup) as signals:
            task_status.started()
            async for number in signals:
                status = 128 + number
                scope.cancel()

    async def supervise() -> None:
        nonlocal status
        async with trio.open_nursery() as nursery:
            scope = trio.CancelScope()
            await nursery.start(watch, scope)
            with scope:
                status = await command(**arguments)
            nursery.cancel_scope.cancel()

    sys.setrecursionlimit(20_000)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # before and after the command, there is nothing to tidy
    sweep()
    sweep(platformdirs.user_cache_path("verus-agent"))
    try:
        trio.run(supervise)
        sys.stdout.flush()
    except* (ToolError, OSError) as errors:
        status = ERROR
        for message in dict.fromkeys(map(str, leaves(errors))):
            say(header("error", message), err=True)
        _abandon_output()
    except* Exception:  # Python's own status would be 1, which means that obligations remain
        traceback.print_exc()
    sys.exit(status)


def _abandon_output() -> None:
    """If stdout is full or closed, Python would fail on it again at exit, and change the status."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from leaves(inner)
    else:
        yield error
