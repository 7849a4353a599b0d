"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

from __future__ import annotations

import gc
import importlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
_PATH = click.Path(path_type=Path)


class _WithVerusFlags(click.Command):
    """Passes whatever follows `--` to the command as `flags`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["flags"] = tuple(args[split + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- VERUS FLAGS]"]


def _options(*options: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


_verus = click.option("--verus", metavar="PATH", help="The Verus to use.  [default: $VERUS, else the one on PATH]")
_library = click.option(
    "--library",
    type=_PATH,
    metavar="FILE",
    envvar="VERUS_AGENT_LIBRARY",
    help="A schema library to share.  [default: $VERUS_AGENT_LIBRARY, else the project's own]",
)
_verus_options = _options(
    _verus,
    click.option(
        "--jobs",
        "-j",
        type=click.IntRange(min=1),
        default=lambda: os.cpu_count() or 1,
        metavar="N",
        help="How many Verus runs and solvers at once.  [default: one for each core]",
    ),
)
_search_options = _options(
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
    click.option("--traces", type=_PATH, metavar="DIR", help="Record the searches here."),
    click.option("--seed", type=int, default=0, metavar="N", help="Varies the search, and draws a sample."),
    click.option(
        "--checker",
        type=click.Choice(["switchboard", "plain"]),
        default="switchboard",
        show_default=True,
        help="How candidates are tried: replayed in Z3, or with a Verus run each.",
    ),
)


def _run(name: str, arguments: Mapping[str, object]) -> None:
    gc.disable()  # importing makes many objects and no garbage
    command = importlib.import_module(f"verus_agent.cli.{name}")
    from verus_agent.cli.runtime import finish

    gc.freeze()
    gc.enable()
    finish(command.run, arguments)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="verus-agent")
def main() -> None:
    """Writes Verus proofs, and checks them with Verus.

    Exit status: 0 when everything verifies, 1 when obligations remain, 2 for a tool or usage error.
    """


@main.command(cls=_WithVerusFlags)
@click.argument("path", type=_PATH)
@click.option("--function", "functions", multiple=True, metavar="NAME", help="Search only here. Repeatable.")
@click.option("--diff", is_flag=True, help="Print the proofs as a patch, and write nothing.")
@click.option("--check", is_flag=True, help="Say what could be proved, and write nothing.")
@click.option("--fill", is_flag=True, help="Also replace each admit() and assume(false) with a proof.")
@click.option("--keep-partial", is_flag=True, help="Write each failed search's best draft, with failing asserts.")
@_library
@click.option("--no-library", is_flag=True, help="Neither use nor store schemas.")
@_search_options
@_verus_options
def prove(**arguments: Any) -> None:  # noqa: ANN401 - click's own values
    """Fill in the missing proofs of a file, a crate or a workspace."""
    if arguments["diff"] and arguments["check"]:
        raise click.UsageError("give --diff or --check, not both")
    _run("prove", arguments)


@main.command(cls=_WithVerusFlags)
@click.argument("before", type=_PATH)
@click.argument("after", type=_PATH)
@_verus_options
def audit(**arguments: Any) -> None:  # noqa: ANN401
    """Check that AFTER is BEFORE plus honest proof text, and that it verifies."""
    _run("audit", arguments)


@main.command(cls=_WithVerusFlags)
@click.argument("path", type=_PATH)
@click.option("--strip", is_flag=True, help="PATH is a verified crate: remove each function's proof and find another.")
@click.option("--out", type=_PATH, help="Keep the proofs and a JSON record here, and resume from it.")
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="Try N tasks, drawn with --seed.")
@click.option("--library", type=_PATH, metavar="FILE", help="A schema library that grows from task to task.")
@_search_options
@_verus_options
def bench(**arguments: Any) -> None:  # noqa: ANN401
    """Try every task in the folder PATH on a copy, and report what was solved and at what cost."""
    _run("bench", arguments)


@main.command()
@click.argument("query")
@click.argument("path", type=_PATH, required=False)
@click.option("--limit", type=click.IntRange(min=1), default=10, show_default=True, help="How many to print.")
@_verus
def lemmas(**arguments: Any) -> None:  # noqa: ANN401
    """Search vstd, and the crate at PATH with its dependencies, by words or by a pattern such as '_ * _ <= _ * _'."""
    _run("lemmas", arguments)


@main.command()
@click.argument("trace", type=_PATH)
@click.argument("path", type=_PATH, required=False)
@_verus_options
def replay(**arguments: Any) -> None:  # noqa: ANN401
    """Check the proofs in a TRACE again, with plain Verus. A cargo crate's trace needs that crate's PATH."""
    _run("replay", arguments)


@main.command()
@click.argument("action", type=click.Choice(["list", "export", "clear"]))
@click.argument("path", type=_PATH, default=".")
@_library
def library(**arguments: Any) -> None:  # noqa: ANN401
    """List, export as Verus source, or clear the schemas of the project at PATH."""
    _run("library", arguments)


@main.command(cls=_WithVerusFlags)
@click.argument("path", type=_PATH)
@_verus_options
def gym(**arguments: Any) -> None:  # noqa: ANN401
    """Serve init_search and run_tac for the crate at PATH, as JSON lines on stdin and stdout."""
    _run("gym", arguments)
