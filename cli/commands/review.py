"""Commands that check proofs."""

from typing import Any

import click

from verus_agent.cli.commands.shared import PATH, WithVerusFlags, run, verus_options


@click.command(cls=WithVerusFlags)
@click.argument("before", type=PATH)
@click.argument("after", type=PATH)
@verus_options
def audit(**arguments: Any) -> None:
    """Check that AFTER is BEFORE plus honest proof text, and that it verifies."""
    run("audit", arguments)


@click.command()
@click.argument("trace", type=PATH)
@click.argument("path", type=PATH, required=False)
@verus_options
def replay(**arguments: Any) -> None:
    """Check the proofs in a TRACE again, with plain Verus. A cargo crate's trace needs that crate's PATH."""
    run("replay", arguments)


COMMANDS = [audit, replay]
