"""The command line."""

import importlib

import click

_GROUPS = ("proving", "review", "knowledge", "research", "setup", "learning", "curriculum")


@click.group(
    commands=[
        command for name in _GROUPS for command in importlib.import_module(f"verus_agent.cli.commands.{name}").COMMANDS
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="verus-agent")
def main() -> None:
    """Writes Verus proofs, and checks them with Verus.

    Exit status: 0 when everything verifies, 1 when obligations remain, 2 for a tool or usage error.
    """
