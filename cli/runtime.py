"""Runs a command under trio, and turns its end into an exit status."""

from __future__ import annotations

import signal
import sys
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import NoReturn

import trio

from verus_agent.cli.messages import header, say
from verus_agent.verus_adapter.errors import ToolError

VERIFIED, OBLIGATIONS_REMAIN, ERROR = 0, 1, 2


def finish(command: Callable[..., Awaitable[int]], arguments: Mapping[str, object]) -> NoReturn:
    """A signal cancels the command, so that its processes and temporary folders go before we do."""
    status = ERROR

    async def watch(scope: trio.CancelScope, task_status: trio.TaskStatus[None]) -> None:
        nonlocal status
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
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
    try:
        trio.run(supervise)
    except* ToolError as errors:
        for message in dict.fromkeys(map(str, _leaves(errors))):
            say(header("error", message), err=True)
    except* Exception:  # Python's own status would be 1, which means that obligations remain
        traceback.print_exc()
    sys.exit(status)


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error
