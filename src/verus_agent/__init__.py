"""Writes Verus proofs, and checks them with Verus."""

import importlib

TYPE_CHECKING = False  # `typing` is slow to import, and every command imports this module
if TYPE_CHECKING:
    from verus_agent.cli.api import prove, prove_async
    from verus_agent.cli.result import Result
    from verus_agent.verus_adapter.errors import ToolError

__all__ = ["Result", "ToolError", "prove", "prove_async"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("verus_agent.cli.api"), name)
