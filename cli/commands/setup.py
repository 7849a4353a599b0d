"""Commands that set verus-agent up, or serve it to other tools."""

from typing import Any

import click

from verus_agent.cli.commands.shared import run, verus_option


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


COMMANDS = [install, doctor]
