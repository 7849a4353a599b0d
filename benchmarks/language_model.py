"""Measures a model from `verus-agent train` on generated tasks that it has not seen.

python benchmarks/language_model.py MEASURE MODEL GRID WORK --seen SEEN...

GRID is from `curriculum generate`, and each SEEN a grid or a `curriculum run` that the model was trained on.
No task with the shape of one that they learnt from is used. Each arm's proofs go to a folder in WORK.

steps   the sampled steps that parse and that Verus accepts, before and after tuning
alone   easy tasks with the tactics off; then the untuned model, on those that the tuned one proved
beside  harder tasks with the tactics on: no model, the model ordered by log-probability, and by its value
"""

import contextlib
import itertools
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import trio

from verus_agent.agent.guidance import Question
from verus_agent.agent.gym import Gym
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.settings import Settings
from verus_agent.agent.tactics.written import written
from verus_agent.cli.bench_record import keep
from verus_agent.curriculum.grid import MANIFEST, Entry, Manifest
from verus_agent.curriculum.plan import Plan
from verus_agent.curriculum.record import Arm, read_config
from verus_agent.models import recipe, storage
from verus_agent.models.asking import prompt_of
from verus_agent.models.devices import Device
from verus_agent.models.local import SAMPLES, TEMPERATURE, LocalModel, Pool
from verus_agent.models.model import ProofModel, Sample
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.locate import Located
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.toolchain import find_verus

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_EASY, _HARDER = (range(2), range(4)), (range(1, 4), range(4))  # depths and complexities
_AT_ONCE = 8  # searches, so that they share the model's batches


def taught(run: Path) -> Iterator[Entry]:
    """All of a grid's tasks. Of a run's, those that its rounds searched, and those whose witnesses it was shown."""
    if (run / MANIFEST).exists():
        yield from Manifest.read(run).tasks
        return
    config, arm = read_config(run), Arm(run)
    folder = Path(config.tasks or run / "generated")
    yield from Plan(config, folder, Manifest.read(folder).tasks, ()).shown
    yield from (result.entry for number in arm.metrics.rounds for result in arm.round(number).results if result.entry)


def unseen(
    grid: Path, runs: Sequence[Path], cells: tuple[range, range], count: int, without: Sequence[str]
) -> list[Path]:
    """The families take turns."""
    seen = {entry.shape for run in runs for entry in taught(run)}
    entries, families = Manifest.read(grid).tasks, dict[str, list[Entry]]()
    for entry in random.Random(0).sample(entries, len(entries)):
        if entry.shape not in seen and entry.depth in cells[0] and entry.complexity in cells[1]:
            families.setdefault(entry.family, []).append(entry)
    drawn = [entry for row in itertools.zip_longest(*families.values()) for entry in row if entry][:count]
    return [entry.task(grid) for entry in drawn if entry.family not in without]


def untuned(model: Path, out: Path) -> Path:
    """A new adapter changes nothing."""
    manifest = recipe.Manifest.read(model)
    network, _ = storage.load_base(manifest.recipe.base, Device.choose())
    network.adapt(manifest.recipe.rank, 0, checkpointing=False)
    out.mkdir(parents=True, exist_ok=True)
    storage.save(network, manifest, out)
    return out


async def each(tasks: Sequence[Path], work: Callable[[Path], Awaitable[None]]) -> None:
    left = iter(tasks)

    async def serve() -> None:
        for task in left:
            await work(task)

    async with trio.open_nursery() as nursery:
        for _ in range(_AT_ONCE):
            nursery.start_soon(serve)


async def steps(tasks: Sequence[Path], folder: Path) -> Counter[str]:
    """A step is accepted if its own obligations hold, so a cut must hold with nothing in its hole."""
    counts, model = Counter[str](), ProofModel.load(folder)
    sample = Pool[list[Sample]](partial(model.sample, count=SAMPLES, temperature=TEMPERATURE))

    async def ask(task: Path) -> None:
        gym = await Gym.open(task)
        episode = await gym.init_search(target := gym.functions[0], tactics=False)
        if target.function.mode == "exec":
            return
        place, answers = next(episode.places()), []
        [drawn] = await sample([prompt_of(Question(episode.setting, goal := episode.goal(place)))])
        for said in drawn:
            with contextlib.suppress(ParseError):
                answers.append([step for step, _ in episode.steps(place, list(written(goal, said.text)))])
        counts.update(goals=1, sampled=len(drawn), parsed=len(answers))
        offered = gym.admissible(episode, list(dict.fromkeys(itertools.chain(*answers))))
        async with episode.checker.open(target, offered, episode.clock) as board:
            for answer in filter(None, answers):
                if set(answer) <= set(board.steps):
                    counts["accepted"] += not await board.refute(answer, answer)

    await each(tasks, ask)
    return counts


async def solved(tasks: Sequence[Path], settings: Settings, out: Path) -> set[Path]:
    verus, found = find_verus(None), set[Path]()

    async def search(task: Path) -> None:
        report = await prove_crate(Runner(verus, await Located(task).open(verus, ()), Jobs(1)), settings)
        if report.accepted and report.verifies:
            keep(report.crate, report.accepted.texts, task.parent, out / "proofs")
            found.add(task)

    await each(tasks, search)
    for adviser in settings.advisers:
        click.echo(adviser.spent)
    return found


def tell(arm: str, found: Collection[Path], tasks: Sequence[Path], others: Collection[Path] = ()) -> None:
    gained, lost = len({*found} - {*others}), len({*others} - {*found})
    click.echo(
        f"{arm}: {len(found)} of {len(tasks)}" + f"; {gained} more and {lost} fewer than the first" * bool(others)
    )


@click.command(help=__doc__)
@click.argument("measure", type=click.Choice(["steps", "alone", "beside"]))
@click.argument("model", type=FOLDER)
@click.argument("grid", type=FOLDER)
@click.argument("work", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--seen", type=FOLDER, multiple=True, required=True)
@click.option("--tasks", "count", default=50)
@click.option("--expansions", default=2)
@click.option("--without", multiple=True, help="Leave out the tasks of this family.")
@click.option("--arm", "only", multiple=True, help="Run just these arms.")
def main(
    measure: str,
    model: Path,
    grid: Path,
    work: Path,
    seen: Sequence[Path],
    count: int,
    expansions: int,
    without: Sequence[str],
    only: Sequence[str],
) -> None:
    tasks = unseen(grid, seen, _HARDER if measure == "beside" else _EASY, count, without)
    budget, first = Settings(max_runs=4, max_units=2_000_000, max_expansions=expansions), set[Path]()
    arms = ("tactics", "likelihood", "value") if measure == "beside" else ("tuned", "untuned")
    for arm in only or arms:
        folder = untuned(model, work / "untuned") if arm == "untuned" else model
        if measure == "steps":
            click.echo(f"{arm}: {dict(trio.run(steps, tasks, folder))}")
            continue
        local = LocalModel(folder)
        advisers, value = [local] * (arm != "tactics"), local if arm == "value" else None
        settings = replace(budget, advisers=advisers, value=value, tactics=measure == "beside")
        tried = sorted(first) if arm == "untuned" and first else tasks
        found = trio.run(solved, tried, settings, work / f"{measure}-{arm}")
        tell(arm, found, tried, first)
        first = first or found


if __name__ == "__main__":
    main()
