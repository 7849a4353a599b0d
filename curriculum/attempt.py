"""One search, as a worker does it. The job carries every file that it needs, and the result carries its traces."""

import importlib.metadata
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import trio

from verus_agent.agent.prover import prove_crate
from verus_agent.agent.report import Status
from verus_agent.agent.reprove import Reprover, Stripped
from verus_agent.agent.settings import Settings
from verus_agent.curriculum.learners import Guiding
from verus_agent.curriculum.record import Outcome
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.locate import Located
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.survey import CompileError
from verus_agent.verus_adapter.temporary import temporary_folder
from verus_agent.verus_adapter.toolchain import find_verus

type Files = Mapping[str, bytes]
_STRIPPED = 8  # functions of a verified crate, in one attempt


@dataclass(frozen=True)
class Job:
    task: Located  # with `files`, its root is one of their names
    files: Files  # none for a cargo crate, which is searched where it lies
    flags: tuple[str, ...]
    settings: Settings
    versions: str
    verus: str | None = None  # a worker on another machine finds its own
    guiding: Guiding | None = None
    model: Files = field(default_factory=dict)


def versions(verus: str | None = None) -> str:
    """What all the workers of a run must agree on."""
    return trio.run(versions_of, verus)


async def versions_of(verus: str | None) -> str:
    return f"Verus {await find_verus(verus).version()} and verus-agent {importlib.metadata.version('verus-agent')}"


def refusal(worker: str, theirs: str, ours: str) -> ToolError:
    return ToolError(f"{worker} is refused: it has {theirs}, and the run has {ours}")


def attempt(job: Job) -> tuple[Outcome, Files]:
    """Raises `ToolError` for a fault of the worker's. A fault of the task's is an outcome."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))
    with temporary_folder() as folder:
        for part, files in (("task", job.files), ("model", job.model)):
            for name, content in files.items():
                (folder / part / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / part / name).write_bytes(content)
        outcome = trio.run(_attempt, job, folder)
        return outcome, {path.name: path.read_bytes() for path in sorted(folder.glob("traces/*"))}


async def _attempt(job: Job, folder: Path) -> Outcome:
    started = trio.current_time()
    settings = replace(job.settings, traces=folder / "traces")
    settings = job.guiding(folder / "model", settings) if job.guiding else settings
    task, verus = Located(folder / "task" / job.task.root) if job.files else job.task, find_verus(job.verus)
    if not job.verus and (own := await versions_of(None)) != job.versions:
        raise refusal("a worker", own, job.versions)
    runner = Runner(verus, await task.open(verus, job.flags), Jobs(1))
    try:
        report = await prove_crate(runner, settings)
    except CompileError as error:
        return Outcome(error=f"it does not compile: {error.diagnostics[0].message}")
    if report.warnings:  # the trace could not be written
        raise ToolError(report.warnings[0])
    searched, proved = len(report.functions), sum(function.status is Status.PROVED for function in report.functions)
    if report.verifies and not searched:
        searched, proved = await _reprove(runner, settings)
    seconds = round(trio.current_time() - started, 2)
    return Outcome(searched, proved, seconds, runner.meter.verus_runs, runner.meter.units)


async def _reprove(runner: Runner, settings: Settings) -> tuple[int, int]:
    """A crate that verifies poses its own tasks: the seed draws some of its functions, to lose their proofs."""
    reprover = await Reprover.open(runner, lambda _: None)
    screened = await reprover.screen(reprover.drawn(settings.seed)[:_STRIPPED])
    labels = [label for label, outcome in screened.items() if outcome is Stripped.FAILS]
    unsolved = (await reprover.reprove(labels, settings)).unsolved if labels else ()
    return len(labels), len(labels) - len(unsolved)
