"""Compares two `bench` runs on the same tasks, with and without the ranker. It prints totals, and names no task.

verus-agent bench TASKS --out WITH --traces WITH/traces --ranker RUN
verus-agent bench TASKS --out WITHOUT --traces WITHOUT/traces
python benchmarks/transfer.py WITH WITHOUT

A task's work is what its searches had spent when they found their proofs: the least budget that solves it.
"""

import statistics
from pathlib import Path

import click

from verus_agent.agent.trace import Trace

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def solved(out: Path) -> dict[str, dict[str, float]]:
    """The costs of each solved task, by its text."""
    traces = (Trace.load(path) for path in (out / "traces").iterdir())
    return {
        trace.sources[trace.root]: {
            "units to the proof": sum(search.units_to_proof or 0 for search in trace.searches),
            "runs to the proof": sum(search.runs_to_proof or 0 for search in trace.searches),
            "units, with shrinking": sum(search.units for search in trace.searches),
            "seconds of search": sum(search.seconds for search in trace.searches),
        }
        for trace in traces
        if not trace.unproved
    }


@click.command()
@click.argument("ranked", type=FOLDER)
@click.argument("plain", type=FOLDER)
def main(ranked: Path, plain: Path) -> None:
    ours, theirs = solved(ranked), solved(plain)
    both = sorted(ours.keys() & theirs.keys())
    click.echo(f"solved: {len(ours)} with the ranker, {len(theirs)} without, {len(both)} by both")
    for cost in ours[both[0]] if both else ():
        pairs = [(ours[task][cost], theirs[task][cost]) for task in both]
        new, old = map(sum, zip(*pairs, strict=True))
        ratios = [after / before for after, before in pairs if after and before]
        click.echo(
            f"{cost}: {new:,.0f} against {old:,.0f} in all ({new / old:.2f}); by task, "
            f"geometric mean {statistics.geometric_mean(ratios):.2f} and median {statistics.median(ratios):.2f}"
        )


if __name__ == "__main__":
    main()
