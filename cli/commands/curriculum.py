"""Commands that generate tasks, and learn from searching them."""

import re
from collections.abc import Callable
from typing import Any

import click

from verus_agent.cli.commands.learning import tuning_options
from verus_agent.cli.commands.shared import PATH, WithVerusFlags, run, verus_options

_COUNT, _SOME = click.IntRange(min=1), click.IntRange(min=0)
_seed = click.option("--seed", type=click.IntRange(0, 2**32), default=0, metavar="N", help="Fixes every draw.")


def _levels[F: Callable[..., Any]](
    name: str, destination: str, default: str, highest: int, explanation: str
) -> Callable[[F], F]:
    def parse(_context: click.Context, _option: click.Parameter, value: str) -> tuple[int, ...]:
        found = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", value)
        low, high = (int(found[1]), int(found[2] or found[1])) if found else (1, 0)
        if not low <= high <= highest:
            raise click.BadParameter(f"{value} is neither a number nor a range within 0-{highest}")
        return tuple(range(low, high + 1))

    return click.option(name, destination, default=default, metavar="A-B", callback=parse, help=explanation)


@click.group(context_settings={"show_default": True})
def curriculum() -> None:
    """Generate verified tasks, and make the prover better by expert iteration."""


@curriculum.command()
@_levels("--depth", "depths", "0-6", 6, "Steps that each rest on the one before.")
@_levels("--complexity", "complexities", "0-7", 7, "Operators in an expression.")
@click.option("--per-cell", type=_COUNT, default=100, metavar="N", help="Tasks for each depth and complexity.")
@_seed
@click.option("--out", required=True, type=PATH, metavar="DIR", help="Write the tasks here, and resume from here.")
@verus_options
def generate(**arguments: Any) -> None:
    """Write tasks that Verus cannot prove unaided, each with a proof that it accepts."""
    run("curriculum_generate", arguments)


@curriculum.command("run", cls=WithVerusFlags)
@click.argument("tasks", type=PATH, required=False)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="Keep the run here, and resume from here.")
@click.option("--rounds", type=_SOME, default=4, metavar="N", help="A finished run can be given more.")
@click.option("--per-round", type=_SOME, default=140, metavar="N", help="Generated tasks in each round.")
@click.option("--control", is_flag=True, help="Run the same searches with the tactics' own priors, and train nothing.")
@click.option("--test", type=_SOME, default=90, metavar="N", help="Tasks to hold out, and to search at the end.")
@_levels("--test-depth", "test_depths", "4-6", 6, "Their depths.")
@click.option("--test-every", type=_COUNT, metavar="N", help="Also search them at the start, and after every N rounds.")
@click.option("--curated", type=PATH, multiple=True, help="A crate of your own, or a folder of tasks. Repeatable.")
@click.option("--attempts", type=_COUNT, default=3, metavar="N", help="At each curated task, in each round.")
@click.option("--human", type=PATH, multiple=True, help="Written proofs to learn from. Repeatable.")
@click.option("--inherit", type=PATH, multiple=True, help="An earlier run, or traces. Repeatable.")
@click.option("--learner", type=click.Choice(["ranker", "lm"]), default="ranker", help="What is trained.")
@click.option("--base", default="", metavar="MODEL", help="The language model, or a ranker to build on.")
@tuning_options
@click.option("--max-expansions", type=_COUNT, default=16, metavar="N", help="Questions to a model, for a function.")
@click.option("--max-runs", type=_COUNT, default=2, metavar="N", help="Verus runs for each search.")
@click.option("--max-units", type=_COUNT, default=500_000, metavar="N", help="Z3's resource units for each search.")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=60,
    metavar="SECONDS",
    help="Ends a search that its budget of work has not.",
)
@_seed
@click.option("--scheduler", metavar="ADDRESS", help="Search on the workers of this Dask scheduler.")
@verus_options
def run_(**arguments: Any) -> None:
    """Search and retrain, round after round, on the folder TASKS from `generate`, or else on new tasks."""
    run("curriculum_run", arguments)


@curriculum.command()
@click.argument("folder", metavar="RUN", type=PATH)
def report(**arguments: Any) -> None:
    """Draw a run beside its control, and export what it has verified."""
    run("curriculum_report", arguments)


COMMANDS = [curriculum]
