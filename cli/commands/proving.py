"""Commands that write proofs."""

from typing import Any

import click

from verus_agent.cli.commands.shared import PATH, WithVerusFlags, library_option, run, search_options, verus_options


@click.command(cls=WithVerusFlags)
@click.argument("path", type=PATH)
@click.option("--function", "functions", multiple=True, metavar="NAME", help="Search only here. Repeatable.")
@click.option("--diff", is_flag=True, help="Print the proofs as a patch, and write nothing.")
@click.option("--check", is_flag=True, help="Say what could be proved, and write nothing.")
@click.option("--fill", is_flag=True, help="Also replace each admit() and assume(false) with a proof.")
@click.option("--keep-partial", is_flag=True, help="Write each failed search's best draft, with failing asserts.")
@click.option(
    "--deadline",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="For the whole run. The proofs found by then are kept.",
)
@library_option
@click.option("--no-library", is_flag=True, help="Neither use nor store schemas.")
@search_options
@verus_options
def prove(**arguments: Any) -> None:
    """Fill in the missing proofs of a file, a crate or a workspace."""
    if arguments["diff"] and arguments["check"]:
        raise click.UsageError("give --diff or --check, not both")
    run("prove", arguments)


COMMANDS = [prove]
