"""Commands that show what a proof can draw on."""

from typing import Any

import click

from verus_agent.cli.commands.shared import PATH, library_option, run, verus_option


@click.command()
@click.argument("query")
@click.argument("path", type=PATH, required=False)
@click.option("--limit", type=click.IntRange(min=1), default=10, show_default=True, help="How many to print.")
@verus_option
def lemmas(**arguments: Any) -> None:
    """Search vstd, and the crate at PATH with its dependencies, by words or by a pattern such as '_ * _ <= _ * _'."""
    run("lemmas", arguments)


@click.command()
@click.argument("action", type=click.Choice(["list", "export", "clear"]))
@click.argument("path", type=PATH, default=".")
@library_option
def library(**arguments: Any) -> None:
    """List, export as Verus source, or clear the schemas of the project at PATH."""
    run("library", arguments)


COMMANDS = [lemmas, library]
