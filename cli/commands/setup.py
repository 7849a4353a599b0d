"""Commands that set verus-agent up, or serve it to other tools."""

import importlib.util
from pathlib import Path
from typing import Any

import click

from verus_agent.cli.commands.shared import WithVerusFlags, run, verus_option, verus_options


@click.command()
@click.argument("version", required=False)
@click.option("--offline", is_flag=True, help="Download nothing: only check what is installed.")
def install(**arguments: Any) -> None:
    """Install an official release of Verus, and its Rust toolchain.

    VERSION defaults to the release that matches the vstd of the crate here, else to the one that verus-agent is
    tested with.
    """
    run("install", arguments)


@click.command()
@verus_option
def doctor(**arguments: Any) -> None:
    """Check Verus, Z3, cargo and the cache, and prove a small example."""
    run("doctor", arguments)


@click.command(cls=WithVerusFlags)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default=".")
@verus_options
def mcp(**arguments: Any) -> None:
    """Serve prove, lemmas and audit to a coding agent over stdio, for the files in FOLDER."""
    if importlib.util.find_spec("mcp") is None:
        raise click.UsageError("this needs the extra `mcp`; in a clone of verus-agent, run `uv tool install '.[mcp]'`")
    run("mcp_server", arguments)


COMMANDS = [install, doctor, mcp]
