"""The options that several commands take, and the way to run one."""

import gc
import importlib
import os
import signal
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)


class WithVerusFlags(click.Command):
    """Passes whatever follows `--` to the command as `flags`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["flags"] = tuple(args[split + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- VERUS FLAGS]"]


def options[F: Callable[..., Any]](*options: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


verus_option = click.option(
    "--verus", metavar="PATH", help="The Verus to use.  [default: $VERUS, else the one on PATH]"
)
library_option = click.option(
    "--library",
    type=PATH,
    metavar="FILE",
    envvar="VERUS_AGENT_LIBRARY",
    help="A schema library to share.  [default: $VERUS_AGENT_LIBRARY, else the project's own]",
)
verus_options = options(
    verus_option,
    click.option(
        "--jobs",
        "-j",
        type=click.IntRange(min=1),
        default=lambda: os.process_cpu_count() or 1,
        metavar="N",
        help="How many Verus runs and solvers at once.  [default: one for each core]",
    ),
)
cargo_options = options(
    click.option("--manifest-path", type=PATH, metavar="FILE", help="The Cargo.toml, in place of PATH."),
    click.option("--package", "-p", "packages", multiple=True, metavar="NAME", help="Only this package. Repeatable."),
    click.option("--workspace", is_flag=True, help="Every member of the workspace."),
    click.option("--exclude", multiple=True, metavar="NAME", help="Leave out this package. Repeatable."),
    click.option("--features", "-F", multiple=True, metavar="NAMES", help="Features, between commas or spaces."),
    click.option("--all-features", is_flag=True, help="Every feature."),
    click.option("--no-default-features", is_flag=True, help="Leave the `default` feature off."),
    click.option("--locked", is_flag=True, help="Fail if Cargo.lock would change."),
    click.option("--offline", is_flag=True, help="Download nothing: no crate, no Verus and no Rust."),
    click.option("--frozen", is_flag=True, help="Both --locked and --offline."),
)
search_options = options(
    click.option(
        "--timeout",
        type=click.FloatRange(min=0, min_open=True),
        metavar="SECONDS",
        help="For each function.  [default: 30, or ten of the crate's front-end passes if that is longer]",
    ),
    click.option(
        "--max-runs",
        type=click.IntRange(min=1),
        metavar="N",
        help="Verus runs for each function, in place of a time limit.",
    ),
    click.option(
        "--max-units",
        type=click.IntRange(min=1),
        metavar="N",
        help="Z3's resource units for each function, in place of a time limit.",
    ),
    click.option("--traces", type=PATH, metavar="DIR", help="Record the searches here."),
    click.option("--seed", type=int, default=0, metavar="N", help="Varies the search, and draws a sample."),
    click.option(
        "--checker",
        type=click.Choice(["switchboard", "plain"]),
        default="switchboard",
        show_default=True,
        help="How candidates are tried: replayed in Z3, or with a Verus run each.",
    ),
)
model_options = options(
    click.option("--ranker", type=PATH, metavar="DIR", help="A run of `curriculum run`, to guide the search."),
    click.option("--model", type=PATH, metavar="DIR", help="A model from `train`, for when the tactics stall."),
    click.option(
        "--endpoint", metavar="URL", help="An OpenAI-compatible server to ask as well. It is sent source code."
    ),
    click.option("--endpoint-model", metavar="NAME", help="The model to ask for there."),
    click.option(
        "--endpoint-tokens",
        type=click.IntRange(min=1),
        default=200_000,
        show_default=True,
        metavar="N",
        help="For all requests together.",
    ),
    click.option(
        "--max-expansions",
        type=click.IntRange(min=1),
        default=16,
        show_default=True,
        metavar="N",
        help="Questions to a model, for each function.",
    ),
    click.option("--no-tactics", is_flag=True, help="Let only the models propose, to measure them."),
)


def run(name: str, arguments: Mapping[str, object]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # click would exit with 1, which means that obligations remain
    gc.disable()  # importing makes many objects and no garbage
    command = importlib.import_module(f"verus_agent.cli.{name}")
    from verus_agent.cli.runtime import finish

    gc.freeze()
    gc.enable()
    finish(command.run, arguments)
