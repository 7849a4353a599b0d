"""Commands that set verus-agent up, or serve it to other tools."""

import click

COMMANDS: list[click.Command] = []
