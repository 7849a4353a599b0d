"""Commands that check proofs."""

from typing import Any

import click

from verus_agent.cli.commands.shared import PATH, WithVerusFlags, run, verus_options


@click.command(cls=WithVerusFlags)
@click.argument("paths", type=PATH, nargs=-1, metavar="{BEFORE AFTER | --since REV [PATH]}")
@click.option("--since", metavar="REV", help="Audit all that has changed in git since HEAD left REV.")
@click.option("--repair", is_flag=True, help="Also allow proof text to change or go, as `prove --repair` may.")
@click.option("--output-format", type=click.Choice(["full", "json"]), default="full", show_default=True)
@verus_options
def audit(**arguments: Any) -> None:
    """Check that a change only adds honest proof text, and that it verifies.

    With --since, also list each contract, executable line and piece of trust that changed.
    """
    if len(arguments["paths"]) not in ((2,) if arguments["since"] is None else (0, 1)):
        raise click.UsageError("give BEFORE and AFTER, or --since REV and at most one PATH")
    run("audit", arguments)


@click.command()
@click.argument("trace", type=PATH)
@click.argument("path", type=PATH, required=False)
@verus_options
def replay(**arguments: Any) -> None:
    """Check the proofs in a TRACE again, with plain Verus. A cargo crate's trace needs that crate's PATH."""
    run("replay", arguments)


COMMANDS = [audit, replay]
