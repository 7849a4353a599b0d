"""Measures what a replayed check costs, and how often the gate accepts what held in replay.

python benchmarks/checks.py TASKS --sample 30
"""

import random
import statistics
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import trio

from verus_agent.agent import submission
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.settings import Settings
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.crate import Crate, standalone
from verus_agent.verus_adapter.gate import Accepted, Rejected, gate
from verus_agent.verus_adapter.replay import Replay
from verus_agent.verus_adapter.runner import Lowering, Runner
from verus_agent.verus_adapter.toolchain import find_verus


async def measure(tasks: list[Path], timeout: float | None, jobs: int) -> None:
    seconds, units = defaultdict(list), defaultdict(list)
    first_verdicts: dict[Path, bool] = {}
    solved = Counter[bool]()
    solve, lower = Replay._solve, Runner.lower

    async def timed_check(*arguments: Any) -> object:  # noqa: ANN401
        started, answer = time.perf_counter(), await solve(*arguments)
        kind = "check that holds" if answer.holds else "check that fails" if answer.suspects else "check cut off"
        seconds[kind].append(time.perf_counter() - started)
        units[kind].append(answer.units)
        return answer

    async def timed_lowering(*arguments: Any) -> Lowering:  # noqa: ANN401
        started, lowering = time.perf_counter(), await lower(*arguments)
        seconds["lowering" if lowering.complete else "lowering refused"].append(time.perf_counter() - started)
        return lowering

    async def watched_gate(runner: Runner, *arguments: Any) -> Accepted | Rejected:  # noqa: ANN401
        verdict = await gate(runner, *arguments)
        first_verdicts.setdefault(runner.crate.root, isinstance(verdict, Accepted))
        return verdict

    async def work() -> None:
        while tasks:
            task = tasks.pop()
            runner = Runner(find_verus(), Crate.load(task, standalone(task, ())), Jobs(1))
            solved[(await prove_crate(runner, Settings(timeout=timeout))).verifies] += 1

    with (
        patch.object(Replay, "_solve", timed_check),
        patch.object(Runner, "lower", timed_lowering),
        patch.object(submission, "gate", watched_gate),
    ):
        async with trio.open_nursery() as nursery:
            for _ in range(jobs):
                nursery.start_soon(work)
    for kind, times in sorted(seconds.items()):
        line = f"{kind}: {len(times)}, {sum(times):.0f} s in all; ms {spread([1000 * t for t in times])}"
        click.echo(line + (f"; thousand units {spread([u / 1000 for u in units[kind]])}" if units[kind] else ""))
    click.echo(f"the gate accepted {sum(first_verdicts.values())} of {len(first_verdicts)} first proofs")
    click.echo(f"solved {solved[True]} of {solved.total()}")


def spread(values: list[float]) -> str:
    return f"median {statistics.median(values):.0f}, 90th percentile {sorted(values)[len(values) * 9 // 10]:.0f}"


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--sample", default=30)
@click.option("--seed", default=0)
@click.option("--timeout", type=float)
@click.option("--jobs", default=2)
def main(folder: Path, sample: int, seed: int, timeout: float | None, jobs: int) -> None:
    tasks = sorted(folder.rglob("*.rs"))
    trio.run(measure, random.Random(seed).sample(tasks, min(sample, len(tasks))), timeout, jobs)


if __name__ == "__main__":
    main()
