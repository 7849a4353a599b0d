"""Commands that measure the search, or open it to others."""

from typing import Any

import click

from verus_agent.cli.commands.shared import PATH, WithVerusFlags, model_options, run, search_options, verus_options


@click.command(cls=WithVerusFlags)
@click.argument("path", type=PATH)
@click.option("--strip", is_flag=True, help="PATH is a verified crate: remove each function's proof and find another.")
@click.option("--out", type=PATH, help="Keep the proofs and a JSON record here, and resume from it.")
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="Try N tasks, drawn with --seed.")
@click.option("--library", type=PATH, metavar="FILE", help="A schema library that grows from task to task.")
@search_options
@model_options
@verus_options
def bench(**arguments: Any) -> None:
    """Try every task in the folder PATH on a copy, and report what was solved and at what cost."""
    run("bench", arguments)


@click.command(cls=WithVerusFlags)
@click.argument("path", type=PATH)
@verus_options
def gym(**arguments: Any) -> None:
    """Serve init_search and run_tac for the crate at PATH, as JSON lines on stdin and stdout."""
    run("gym", arguments)


COMMANDS = [bench, gym]
