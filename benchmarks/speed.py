"""Times every way in, each against Verus's own time on the finished input. Run it with nothing else on the machine.

python benchmarks/speed.py [files] [large] [cargo] [upkeep] [servers] [quick] [curriculum]
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import click
from crates import write_crate
from measuring import COMMAND, Cost, measure

from verus_agent.verus_adapter.toolchain import find_verus

_MANIFEST = (Path(__file__).parent.parent / "examples/ledger/Cargo.toml").read_text().removesuffix("[workspace]\n")
_CLIENT = """
import os, sys, trio, mcp

async def main():
    async with mcp.Client(mcp.StdioServerParameters(command=sys.argv[1], args=["mcp"], env=dict(os.environ))) as client:
        assert not (await client.call_tool("prove", {"path": sys.argv[2]})).is_error

trio.run(main)
"""


def median(*command: str | Path, folder: Path | None = None, runs: int = 3) -> Cost:
    """For a command that changes nothing."""
    costs = {(cost := measure(*command, folder=folder)).seconds: cost for _ in range(runs)}
    return costs[statistics.median_low(costs)]


def verus(root: Path) -> Cost:
    return median(find_verus().program, "--crate-type=lib", root)


def row(name: str, ours: Cost, theirs: Cost) -> None:
    outcome = "" if ours.succeeded and theirs.succeeded else "  FAILED"
    ratio = ours.seconds / theirs.seconds
    figures = f"{ours.seconds:7.2f} s {theirs.seconds:7.2f} s {ratio:6.2f} {ours.megabytes:6.0f} MB {ours.cores:5.1f}"
    click.echo(f"{name:<40}{figures}{outcome}")


def small(folder: Path) -> Path:
    """One file, with five functions."""
    return write_crate(folder, 5, 1).with_name("part0.rs")


def proved(root: Path) -> Path:
    subprocess.run([COMMAND, "prove", "--no-cache", "--no-library", root], capture_output=True, check=True)
    return root


def files(top: Path) -> None:
    row("prove, a file of 5 functions", measure(COMMAND, "prove", root := small(top / "small")), verus(root))
    row("prove, that file once it verifies", median(COMMAND, "prove", root), verus(root))
    for jobs in (2, 1):
        root = write_crate(top / f"jobs{jobs}", 50, 10)
        row(f"prove, 50 functions, --jobs {jobs}", measure(COMMAND, "prove", root, f"--jobs={jobs}"), verus(root))
    row("prove, that crate once it verifies", median(COMMAND, "prove", root), verus(root))


def large(top: Path) -> None:
    row("prove, 500 functions", measure(COMMAND, "prove", root := write_crate(top / "large", 500, 10)), verus(root))


def cargo(top: Path) -> None:
    """vstd is built beforehand. Verus's time is that of plain runs on the members."""
    (top / "Cargo.toml").write_text('[workspace]\nmembers = ["a", "b", "c", "warm"]\nresolver = "3"\n')
    roots = {name: write_crate(top / name / "src", 10, 2) for name in ("a", "b", "c", "warm")}
    for name in roots:
        (top / name / "Cargo.toml").write_text(_MANIFEST.replace('"ledger"', f'"{name}"'))
    measure(COMMAND, "prove", "-p", "warm", folder=top)
    row("prove, a cargo crate of 10 functions", measure(COMMAND, "prove", "-p", "a", folder=top), verus(roots["a"]))
    ours, theirs = measure(COMMAND, "prove", folder=top), [verus(root) for root in roots.values()]
    together = Cost(all(cost.succeeded for cost in theirs), sum(cost.seconds for cost in theirs), 0, 0)
    row("prove, a workspace: 2 of 4 crates fail", ours, together)


def upkeep(top: Path) -> None:
    for name, make in (("5 functions", small), ("50 functions", lambda folder: write_crate(folder, 50, 10))):
        root = make(folder := top / name / "now")
        before = shutil.copytree(folder, top / name / "before") / root.name
        theirs = verus(proved(root))
        row(f"audit, {name}", measure(COMMAND, "audit", before, root), theirs)
        row(f"shrink, {name}", measure(COMMAND, "shrink", root), theirs)
        (part := folder / "part0.rs").write_text(part.read_text().replace("i <= v.len(),", "i < v.len(),", 1))
        row(f"prove --repair, {name}", measure(COMMAND, "prove", "--repair", root), theirs)


def servers(top: Path) -> None:
    """The MCP server's time includes starting the official client."""
    root = small(top / "mcp")
    row(
        "MCP prove, 5 functions", measure(sys.executable, "-c", _CLIENT, COMMAND, root, folder=root.parent), verus(root)
    )
    requests = [{"call": "init_search", "function": "scaled_2"}, {"call": "submit", "search": 0}]
    lines = "\n".join(map(json.dumps, requests))
    asking = "sh", "-c", 'echo "$1" | "$2" gym "$3" | grep \'"accepted": *true\'', "sh", lines, COMMAND
    row("gym, one search and its submission", measure(*asking, small(top / "gym")), verus(root))
    root, stores = small(folder := top / "hook"), {"VERUS_AGENT_CACHE": str(top / "cache")}
    root = root.rename(folder / "lib.rs")
    for command in (["init"], ["add", "."]):
        subprocess.run(["git", *command], cwd=folder, capture_output=True, check=True)
    first = measure(COMMAND, "hook", "run", root, folder=folder, env=stores)
    subprocess.run(["git", "add", "."], cwd=folder, check=True)
    theirs = verus(root)
    row("hook, writing 5 proofs", Cost(theirs.succeeded, first.seconds, first.megabytes, first.cores), theirs)
    row("hook, next time, with its cache", measure(COMMAND, "hook", "run", root, folder=folder, env=stores), theirs)


def quick(top: Path) -> None:
    row("--help, against a bare Python", median(COMMAND, "--help", runs=9), median(sys.executable, "-c", "", runs=9))
    root = proved(small(top / "small"))
    row("lemmas, with vstd's index", median(COMMAND, "lemmas", "lemma_div_is_ordered", folder=top, runs=5), verus(root))


def curriculum(top: Path) -> None:
    """Against one Verus run on one of its witnesses."""
    ours = measure(COMMAND, "curriculum", "generate", "--depth=0-4", "--complexity=0-3", "--per-cell=12", "--out", top)
    row("curriculum generate, 240 tasks", ours, verus(min((top / "proofs").iterdir())))


PARTS: dict[str, Callable[[Path], None]] = {
    part.__name__: part for part in (files, large, cargo, upkeep, servers, quick, curriculum)
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(parts: tuple[str, ...]) -> None:
    click.echo(f"{'':<40}{'ours':>9} {'Verus':>9} {'ratio':>6} {'memory':>9} {'cores':>5}")
    for name in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder).resolve())


if __name__ == "__main__":
    main()
