"""`prove` as a Python function."""

from collections.abc import Callable, Coroutine
from typing import Any

import trio

from verus_agent.cli.call import Call
from verus_agent.cli.request import Request
from verus_agent.cli.result import Result
from verus_agent.verus_adapter.errors import ToolError

__all__ = ["Call", "Result", "ToolError", "prove", "prove_async"]


async def _run(request: Request) -> Result:
    return await Call(request).run()


def _entry_points[**P](
    request: Callable[P, Request],
) -> tuple[Callable[P, Result], Callable[P, Coroutine[Any, Any, Result]]]:
    """Both take the parameters of `Request`, also for a type checker."""

    def prove(*arguments: P.args, **options: P.kwargs) -> Result:
        """Fills in the missing proofs of a file, a crate or a workspace. Takes the fields of `Request`.

        Raises `ToolError` for a fault of the tools or of the request. Code that does not compile is a result.
        """
        return trio.run(_run, request(*arguments, **options))

    async def prove_async(*arguments: P.args, **options: P.kwargs) -> Result:
        """`prove`, under trio. Cancelling it stops its processes and removes its temporary folders."""
        return await _run(request(*arguments, **options))

    return prove, prove_async


prove, prove_async = _entry_points(Request)
