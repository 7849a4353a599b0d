"""Commands that train a model."""

from typing import Any

import click

from verus_agent.cli.commands.shared import PATH, options, run

_COUNT = click.IntRange(min=1)
tuning_options = options(
    click.option("--batch-size", type=_COUNT, default=16, metavar="N", help="Examples in a step, over all processes."),
    click.option(
        "--learning-rate", type=click.FloatRange(0, 1, min_open=True), default=2e-4, metavar="X", help="At its peak."
    ),
    click.option("--rank", type=_COUNT, default=16, metavar="N", help="Of the LoRA adapter."),
    click.option(
        "--prompt-tokens", type=_COUNT, default=768, metavar="N", help="A prompt's context is cut to fit this."
    ),
    click.option("--answer-tokens", type=_COUNT, default=256, metavar="N", help="Longer answers are left out."),
    click.option("--max-examples", type=_COUNT, metavar="N", help="Train on N examples, drawn with --seed."),
    click.option("--gradient-checkpointing/--no-gradient-checkpointing", default=True, help="Trades time for memory."),
)


@click.command(context_settings={"show_default": True})
@click.argument("data", nargs=-1, required=True, type=PATH)
@click.option("--base", required=True, metavar="MODEL", help="A causal language model: a folder, or a name on the hub.")
@click.option("--out", required=True, type=PATH, metavar="DIR", help="Write the adapter here, and resume from here.")
@click.option("--steps", type=_COUNT, metavar="N", help="Optimiser steps.  [default: one epoch]")
@tuning_options
@click.option(
    "--held-out", type=click.FloatRange(0, 0.5), default=0.05, metavar="X", help="The share of the tasks to measure on."
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32), default=0, metavar="N", help="For the split, the order and the adapter."
)
@click.option("--save-every", type=_COUNT, default=100, metavar="N", help="Steps between checkpoints.")
@click.option(
    "--precision",
    type=click.Choice(["auto", "bf16", "fp32"]),
    default="auto",
    help="auto is bf16 on a GPU that has it.",
)
def train(**arguments: Any) -> None:
    """Tune a language model on DATA: traces, verified crates and files, and folders of them."""
    run("train", arguments)


COMMANDS = [train]
