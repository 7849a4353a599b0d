"""Commands that write proofs."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from verus_agent.cli.commands.shared import (
    PATH,
    WithVerusFlags,
    cargo_options,
    library_option,
    model_options,
    run,
    search_options,
    verus_options,
)

_SECONDS = click.FloatRange(min=0, min_open=True)
_no_cache = click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
_skip = click.option("--skip", multiple=True, metavar="NAME", help="Do not search here. Repeatable.")


def _place(_context: click.Context, _option: click.Parameter, value: str | None) -> tuple[Path, int] | None:
    if value is None:
        return None
    if found := re.fullmatch(r"(.+?):([0-9]+)(?::[0-9]+)?", value):
        return Path(found[1]), int(found[2])
    raise click.BadParameter(f"{value} is not of the form FILE:LINE")


@click.command(cls=WithVerusFlags)
@click.argument("path", type=PATH, required=False)
@click.option("--function", "functions", multiple=True, metavar="NAME", help="Search only here. Repeatable.")
@click.option("--at", metavar="FILE:LINE", callback=_place, help="Search only in the function at this line.")
@_skip
@click.option("--diff", is_flag=True, help="Print the proofs as a patch, and write nothing.")
@click.option("--check", is_flag=True, help="Say what could be proved, and write nothing.")
@click.option("--fill", is_flag=True, help="Also replace each admit() and assume(false) with a proof.")
@click.option("--repair", is_flag=True, help="Also change or remove proof text that fails.")
@click.option("--keep-partial", is_flag=True, help="Write each failed search's best draft, with failing asserts.")
@click.option(
    "--output-format",
    type=click.Choice(["full", "concise", "json", "github", "sarif"]),
    default="full",
    show_default=True,
    help="How results are printed.",
)
@click.option("--report", "page", type=PATH, metavar="FILE.html", help="Also write a page about the run.")
@click.option("--deadline", type=_SECONDS, metavar="SECONDS", help="For the whole run. Proofs found by then are kept.")
@library_option
@click.option("--no-library", is_flag=True, help="Neither use nor store schemas.")
@_no_cache
@search_options
@model_options
@cargo_options
@verus_options
def prove(manifest_path: Path | None, frozen: bool, **arguments: Any) -> None:
    """Fill in the missing proofs of a file, a crate or a workspace."""
    if arguments["diff"] and arguments["check"]:
        raise click.UsageError("give --diff or --check, not both")
    if arguments["diff"] and arguments["output_format"] in ("json", "sarif"):
        raise click.UsageError(f"{arguments['output_format']} holds the edits itself; give --check in place of --diff")
    if sum(bool(place) for place in (arguments["path"], arguments["at"], manifest_path)) > 1:
        raise click.UsageError("give only one of PATH, --at and --manifest-path")
    run("prove", _with_cargo(arguments, manifest_path, frozen))


def _with_cargo(arguments: dict[str, Any], manifest_path: Path | None, frozen: bool) -> dict[str, Any]:
    if manifest_path and manifest_path.name != "Cargo.toml":
        raise click.UsageError("--manifest-path must name a Cargo.toml")
    return (
        arguments | {"path": arguments["path"] or manifest_path} | ({"locked": True, "offline": True} if frozen else {})
    )


@click.command(cls=WithVerusFlags)
@click.argument("path", type=PATH, required=False)
@click.option("--write", is_flag=True, help="Change the files, in place of printing a patch.")
@click.option("--function", "functions", multiple=True, metavar="NAME", help="Shrink only this. Repeatable.")
@_skip
@click.option("--timeout", type=_SECONDS, metavar="SECONDS", help="For each function.  [default: 30]")
@cargo_options
@verus_options
def shrink(manifest_path: Path | None, frozen: bool, **arguments: Any) -> None:
    """Remove the proof text that verified code does not need."""
    if arguments["path"] and manifest_path:
        raise click.UsageError("give only one of PATH and --manifest-path")
    run("shrink", _with_cargo(arguments, manifest_path, frozen))


@click.group()
def hook() -> None:
    """Fill in or check proofs at each commit."""


@hook.command("run")
@click.argument("files", type=PATH, nargs=-1)
@click.option("--check", is_flag=True, help="Search for nothing, and fail unless the crates verify.")
@click.option("--staged", is_flag=True, help="Take the files from git's index, and check what is staged.")
@click.option("--seconds", type=_SECONDS, default=20, show_default=True, metavar="N", help="For all the searches.")
@_skip
@click.option("--root", "roots", type=PATH, multiple=True, help="The root of a crate without cargo. Repeatable.")
@click.option("--flag", "flags", multiple=True, metavar="FLAG", help="A flag for Verus. Repeatable.")
@_no_cache
def hook_run(check: bool, seconds: float, skip: tuple[str, ...], **arguments: Any) -> None:
    """Work on the crates that FILES belong to. This is what pre-commit runs."""
    from verus_agent.cli.changes import Changes

    changes = Changes.of(**arguments)
    if not changes.are_verified():
        run("hook", {"changes": changes, "check": check, "seconds": seconds, "skip": skip})


@hook.command("install", context_settings={"ignore_unknown_options": True})
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def hook_install(options: tuple[str, ...]) -> None:
    """Write a plain git hook, for those without pre-commit. It takes the OPTIONS of `hook run`."""
    from verus_agent.cli.git_hook import install

    if hook_run.make_context("run", list(options)).params["files"]:
        raise click.UsageError("the hook takes its files from git; give only options")
    click.echo(f"installed {install(options)}")


@hook.command("uninstall")
def hook_uninstall() -> None:
    """Remove the hook that `hook install` wrote."""
    from verus_agent.cli.git_hook import uninstall

    click.echo(f"removed {uninstall()}")


@click.command()
@click.argument("action", type=click.Choice(["info", "clear"]))
def cache(action: str) -> None:
    """Show or clear the cache of verified states and found proofs."""
    from verus_agent.cli.git import Refusal
    from verus_agent.verus_adapter.cache import MOST_BYTES, Cache

    store = Cache()
    if action == "info":
        sizes = [size for _, size, _ in store.entries()]
        return click.echo(f"{store.folder}: {len(sizes)} entries, {sum(sizes) / 2**20:.1f} of {MOST_BYTES >> 20} MiB")
    try:
        return click.echo(f"removed {store.clear()} entries from {store.folder}")
    except OSError as error:
        raise Refusal(f"cannot clear {store.folder}: {error.strerror}") from None


def cargo_main() -> None:
    """`cargo verus-agent`. Cargo passes the subcommand's name first. With no command after it, that is `prove`."""
    from verus_agent.cli.main import main

    arguments = sys.argv[1 + (sys.argv[1:2] == ["verus-agent"]) :]
    named = bool(arguments) and arguments[0] in (*main.commands, "--version")
    main(arguments if named else ["prove", *arguments], prog_name="cargo verus-agent")


COMMANDS = [prove, shrink, hook, cache]
