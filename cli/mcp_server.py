"""`verus-agent mcp`: serves the tools over stdio, one call at a time."""

import contextlib
import importlib.metadata
import math
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
import click
import msgspec
import trio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from verus_agent.cli.mcp_tools import TOOLS, Context, Tool
from verus_agent.cli.runtime import leaves
from verus_agent.verus_adapter.confinement import Folder
from verus_agent.verus_adapter.errors import ToolError

_INSTRUCTIONS = (
    "verus-agent writes Verus proofs by search, without a model. Write the code and its contracts, call `prove`, and "
    "work only on the goals that it leaves. `lemmas` finds library lemmas, and `audit` checks a finished change. "
    "Where a message names --deadline, --timeout or --keep-partial, use `seconds`, `timeout` or `keep_partial`."
)
_GRACE = 5  # seconds, for a tool that keeps its own deadline to say what it has
_MOST_CHARACTERS = 40_000


class _Input(anyio.AsyncFile[str]):
    async def readline(self) -> str:
        """The library's own read cannot be cancelled, and so would outlast a signal."""
        return await trio.to_thread.run_sync(self.wrapped.readline, abandon_on_cancel=True)


@dataclass
class _Service:
    folder: Folder
    verus: str | None
    jobs: int
    flags: Sequence[str]
    _turn: trio.Lock = field(default_factory=trio.Lock)  # two calls could edit the same file

    async def list_tools(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_declared(name, tool) for name, tool in TOOLS.items()])

    async def call_tool(
        self, request: ServerRequestContext[Any], parameters: types.CallToolRequestParams
    ) -> types.CallToolResult:
        failed = False
        try:
            texts = await self._run(_tool(parameters), request)
        except* (ToolError, OSError) as errors:
            failed, texts = True, [f"error: {message}" for message in dict.fromkeys(map(str, leaves(errors)))]
        text = click.unstyle("\n".join(filter(None, texts)))
        if len(text) > _MOST_CHARACTERS:  # the verdict comes last
            text = f"{text[: _MOST_CHARACTERS - 2000]}\n[cut short: name fewer functions or files]\n{text[-2000:]}"
        content = types.TextContent(type="text", text=text.encode(errors="replace").decode())
        return types.CallToolResult(content=[content], is_error=failed)

    async def _run(self, tool: Tool, request: ServerRequestContext[Any]) -> list[str]:
        sender, receiver = trio.open_memory_channel[str](math.inf)

        async def relay() -> None:
            step = 0
            async for message in receiver:
                await request.session.report_progress(step := step + 1, None, message)

        end = trio.current_time() + tool.seconds
        context = Context(self.folder, self.verus, self.jobs, self.flags, sender.send_nowait, end)
        with trio.move_on_at(end + _GRACE * tool.writes):
            async with self._turn, trio.open_nursery() as nursery:
                nursery.start_soon(relay)
                with sender:
                    return await tool.run(context)
        raise ToolError(f"the call did not end in {tool.seconds:g} s; give it more `seconds`, or a smaller `path`")


def _tool(parameters: types.CallToolRequestParams) -> Tool:
    if parameters.name not in TOOLS:
        raise ToolError(f"there is no tool `{parameters.name}`; the tools are {', '.join(TOOLS)}")
    try:
        return msgspec.convert(parameters.arguments or {}, TOOLS[parameters.name])
    except msgspec.ValidationError as error:
        raise ToolError(f"bad arguments for `{parameters.name}`: {error}") from None


def _declared(name: str, tool: type[Tool]) -> types.Tool:
    schema = msgspec.json.schema(tool)["$defs"][tool.__name__]
    return types.Tool(
        name=name,
        description=" ".join(schema.pop("description").split()),
        input_schema=msgspec.json.decode(msgspec.json.encode(schema)),
        annotations=types.ToolAnnotations(
            read_only_hint=not tool.writes, destructive_hint=False, open_world_hint=False
        ),
    )


async def run(folder: Path, verus: str | None, jobs: int, flags: Sequence[str]) -> int:
    top = folder.resolve()
    if top in (Path("/"), Path.home().resolve()):  # where clients often start their servers
        raise ToolError(f"{top} is too wide to serve; name a project's folder")
    named = verus or os.environ.get("VERUS")
    service = _Service(
        Folder(top), str(Path(named).absolute()) if named and Path(named).exists() else named, jobs, flags
    )
    server = Server(
        "verus-agent",
        version=importlib.metadata.version("verus-agent"),
        instructions=_INSTRUCTIONS,
        on_list_tools=service.list_tools,
        on_call_tool=service.call_tool,
    )
    # Never closed: at exit, an abandoned thread may still be reading it.
    stdin = _Input(open(sys.stdin.fileno(), encoding="utf-8", errors="replace", closefd=False))  # noqa: SIM115
    with contextlib.chdir(top):  # messages and patches name files from there
        async with stdio_server(stdin) as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())
    return 0
