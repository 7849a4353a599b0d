"""`verus-agent bench`."""

import dataclasses
import hashlib
import random
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import trio

from verus_agent.agent.prover import prove_crate
from verus_agent.agent.report import CrateReport, Progress
from verus_agent.agent.reprove import Reprover
from verus_agent.agent.schemas.store import Library
from verus_agent.agent.settings import Settings
from verus_agent.cli.advisers import Advisers, ModelOptions, accounts
from verus_agent.cli.bench_record import Conditions, Record, TaskResult, keep, resume
from verus_agent.cli.bench_strip import UNCOUNTED, Sampler
from verus_agent.cli.messages import say, table
from verus_agent.cli.patches import lines_added
from verus_agent.cli.progress import live_progress
from verus_agent.cli.prove import compile_errors
from verus_agent.cli.runtime import VERIFIED
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.crate import absolute
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.locate import Located, locate, tasks_in
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.survey import CompileError
from verus_agent.verus_adapter.toolchain import Verus, find_verus


async def run(
    path: Path,
    strip: bool,
    out: Path | None,
    sample: int | None,
    library: Path | None,
    verus: str | None,
    jobs: int,
    flags: Sequence[str],
    **search: Any,  # noqa: ANN401 - fields of `Settings` and `ModelOptions`
) -> int:
    path, out = absolute(path), absolute(out) if out else None
    if out and (out == path or any(path.is_relative_to(out / name) for name in ("proofs", "stripped"))):
        raise ToolError("--out would write over the tasks; choose another folder")
    models = ModelOptions(**{field.name: search.pop(field.name) for field in dataclasses.fields(ModelOptions)})
    advisers, toolchain = Advisers(models, search["seed"]), find_verus(verus)
    settings = advisers.guide(Settings(library=Library(library) if library else None, **search))
    if settings.library:
        settings.library.schemas()  # a run without it would measure something else
    limits = {key: search[key] for key in ("checker", "timeout", "seed", "max_runs", "max_units")}
    version = await toolchain.version()
    record = resume(
        out,
        Conditions(version, flags=tuple(flags), strip=strip, library=bool(library), models=models.described, **limits),
    )
    results = await (_run_stripped if strip else _run_tasks)(path, out, sample, toolchain, settings, record, jobs)
    for account in accounts(advisers.spent):
        say(account, err=True)
    say(_table(results))
    return VERIFIED


async def _run_stripped(
    path: Path, out: Path | None, sample: int | None, toolchain: Verus, settings: Settings, record: Record, jobs: int
) -> dict[str, TaskResult]:
    located, *others = await locate(path)
    if others:
        roots = ", ".join(str(found.root) for found in (located, *others))
        raise ToolError(f"--strip takes one crate; name one of {roots}")
    with live_progress() as emit:
        crate = await located.open(toolchain, record.conditions.flags)
        try:
            reprover = await Reprover.open(Runner(toolchain, crate, Jobs(jobs)), emit)
        except CompileError as error:
            raise ToolError(f"only a crate that verifies can be stripped\n{compile_errors(error, crate)}") from None
        if not (drawn := reprover.drawn(settings.seed, located.only)):
            raise ToolError(f"no function in {path} has proof text to strip")
        return await Sampler(reprover, settings, record, _digest(located), out).run(drawn, sample)


async def _run_tasks(
    folder: Path, out: Path | None, sample: int | None, toolchain: Verus, settings: Settings, record: Record, jobs: int
) -> dict[str, TaskResult]:
    if not folder.is_dir():
        raise ToolError(f"{folder} is not a folder")
    tasks = {found.root.relative_to(folder).as_posix(): found for found in await tasks_in(folder, out)}
    if not tasks:
        raise ToolError(f"{folder} holds no .rs file")
    names = sorted(random.Random(settings.seed).sample(sorted(tasks), min(sample, len(tasks))) if sample else tasks)
    digests = {name: _digest(tasks[name]) for name in names}
    pending = [name for name in names if name not in record.tasks or record.tasks[name].digest != digests[name]]

    async def work() -> None:
        while pending:
            name = pending.pop(0)
            result, report = await _attempt(toolchain, tasks[name], settings, record.conditions.flags, digests[name])
            record.tasks[name] = result
            if out:
                if report and report.accepted and report.verifies:
                    keep(report.crate, report.accepted.texts, folder, out / "proofs")
                record.save(out)
            done = sum(name in record.tasks for name in names)
            emit(Progress("", f"[{done}/{len(names)}] {name}: {result.outcome} in {result.seconds:.1f} s"))

    with live_progress() as emit:
        async with trio.open_nursery() as nursery:
            for _ in range(jobs):
                nursery.start_soon(work)
    return {name: record.tasks[name] for name in names}


def _digest(task: Located) -> str:
    sources = task.read().sources.values()
    return hashlib.sha256(b"\0".join(source.text for source in sources)).hexdigest()[:16]


async def _attempt(
    verus: Verus, task: Located, settings: Settings, flags: Sequence[str], digest: str
) -> tuple[TaskResult, CrateReport | None]:
    started = trio.current_time()
    try:
        runner = Runner(verus, await task.open(verus, flags), Jobs(1))
        report = await prove_crate(runner, settings)
    except (ToolError, CompileError) as error:
        return TaskResult("error", round(trio.current_time() - started, 2), digest=digest, detail=str(error)), None
    outcome = "unsolved" if not report.verifies else "solved" if report.accepted else "already verifies"
    left = "; ".join(f"{f.target.name}: {error.message}" for f in report.functions for error in f.left[:1])
    seconds, meter = round(trio.current_time() - started, 2), runner.meter
    return TaskResult(outcome, seconds, meter.verus_runs, meter.checks, lines_added(report), digest, left), report


def _table(results: Mapping[str, TaskResult]) -> str:
    groups: dict[str, list[TaskResult]] = defaultdict(list)
    for name, result in results.items():
        if result.outcome not in UNCOUNTED:
            groups[name.partition("/")[0] if "/" in name else "."].append(result)
    if len(groups) > 1:
        groups["total"] = list(results.values())
    rows = [["folder", "solved", "seconds", "Verus runs", "checks", "proof lines", "all seconds"]]
    for group, tasks in groups.items():
        solved = [task for task in tasks if task.outcome == "solved"]
        costs = ([task.seconds, task.verus_runs, task.checks, task.proof_lines] for task in solved)
        medians = [f"{statistics.median(column):.1f}".removesuffix(".0") for column in zip(*costs, strict=True)]
        share = f"{len(solved)}/{len(tasks)} ({len(solved) / len(tasks):.0%})"
        rows.append([group, share, *(medians or ["-"] * 4), f"{sum(task.seconds for task in tasks):.0f}"])
    lines = table(rows)
    lines.append("The middle four columns are medians over the solved tasks.")
    for outcome in ("already verifies", "error"):
        if count := sum(result.outcome == outcome for result in results.values()):
            lines.append(f"Counted as unsolved, with the outcome `{outcome}`: {count}.")
    for outcome in UNCOUNTED:
        if count := sum(result.outcome == outcome for result in results.values()):
            lines.append(f"Drawn and not counted, with the outcome `{outcome}` once stripped: {count}.")
    return "\n".join(lines)
