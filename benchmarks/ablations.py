"""Solves a sample of tasks at equal work, with one part of the search taken out at a time.

python benchmarks/ablations.py TASKS --sample 60
"""

import contextlib
import random
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from unittest.mock import patch

import click
import trio

from verus_agent.agent.goals.archive import Draft
from verus_agent.agent.premises.index import Premise, Premises
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.schemas.store import Library
from verus_agent.agent.settings import Settings
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.crate import Crate, standalone
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.toolchain import find_verus


def at_random(
    _: Premises, premises: Sequence[Premise], symbols: Collection[str], __: float, count: int
) -> list[Premise]:
    return random.Random(" ".join(sorted(symbols))).sample(list(premises), min(count, len(premises)))


CHANGES = {
    "whole": [],
    "no retrieval": [patch.object(Premises, "ranked", lambda *_: []), patch.object(Premises, "own", lambda *_: [])],
    "random retrieval": [patch.object(Premises, "ranked", at_random)],
    "no archive": [patch.object(Draft, "cell", (0, "", ""))],  # one cell keeps only the best draft
    "library reset": [],
}


async def solved(tasks: Sequence[Path], settings: Settings, jobs: int) -> set[Path]:
    pending, found = list(tasks), set[Path]()

    async def work() -> None:
        while pending:
            task = pending.pop(0)
            runner = Runner(find_verus(), Crate.load(task, standalone(task, ())), Jobs(1))
            found.update([task] * (await prove_crate(runner, settings)).verifies)

    async with trio.open_nursery() as nursery:
        for _ in range(jobs):
            nursery.start_soon(work)
    return found


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--sample", default=60)
@click.option("--seed", default=0)
@click.option("--max-runs", default=3)
@click.option("--max-units", default=2_000_000)
@click.option("--jobs", default=2)
@click.option("--only", type=click.Choice(list(CHANGES)), multiple=True)
def main(folder: Path, sample: int, seed: int, max_runs: int, max_units: int, jobs: int, only: Sequence[str]) -> None:
    every = sorted(folder.rglob("*.rs"))
    tasks = sorted(random.Random(seed).sample(every, min(sample, len(every))))
    for name in only or CHANGES:
        with contextlib.ExitStack() as stack:
            for change in CHANGES[name]:
                stack.enter_context(change)
            store = Library(Path(stack.enter_context(tempfile.TemporaryDirectory()), "library"))
            settings = Settings(
                max_runs=max_runs, max_units=max_units, library=store if name != "library reset" else None
            )
            found = trio.run(solved, tasks, settings, jobs)
            click.echo(f"{name}: {len(found)} of {len(tasks)}; {len(store.schemas())} schemas stored")


if __name__ == "__main__":
    main()
