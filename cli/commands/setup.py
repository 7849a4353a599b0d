"""Commands that set verus-agent up, or serve it to other tools."""

from typing import Any

import click

from verus_agent.cli.commands.shared import run

_offline = click.option("--offline", is_flag=True, help="Download nothing.")


@click.command()
@click.argument("version", required=False)
@_offline
def install(**arguments: Any) -> None:
    """Install an official release of Verus, and its Rust toolchain.

    VERSION defaults to the release that matches the vstd of the crate here, else to the one that verus-agent is
    tested with.
    """
    run("install", arguments)


COMMANDS = [install]
