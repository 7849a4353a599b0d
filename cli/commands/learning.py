"""Commands that train a model."""

import click

COMMANDS: list[click.Command] = []
