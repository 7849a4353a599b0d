"""`prove` as a Python function. The command, the hook and the server all go through it."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ParamSpec

import trio

from verus_agent.agent.deadline import Deadline
from verus_agent.agent.fill import fill_crate
from verus_agent.agent.gym import is_named
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.report import CrateReport, Progress
from verus_agent.agent.schemas.store import Library
from verus_agent.agent.settings import Settings, identity
from verus_agent.cli.messages import shown
from verus_agent.cli.request import Request
from verus_agent.cli.result import Result, result_of
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.crate import Target, absolute
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.locate import Located, locate
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.survey import CompileError
from verus_agent.verus_adapter.toolchain import Verus, find_verus
from verus_agent.verus_adapter.writeback import write

P = ParamSpec("P")
_RECURSION = 20_000


@dataclass
class Call:
    """One request, from its start. `reports` holds what `result` is made from, with the crates' texts and traces."""

    request: Request
    reports: list[CrateReport] = field(default_factory=list)
    started: float = field(default_factory=trio.current_time)

    def __post_init__(self) -> None:
        self.deadline = Deadline(self.started + (self.request.deadline or math.inf))
        self._jobs = Jobs(self.request.jobs or os.cpu_count() or 1)

    @property
    def result(self) -> Result:
        return result_of(self.reports, trio.current_time() - self.started, written=self.request.write)

    async def run(self, done: Callable[[CrateReport], None] = lambda _: None) -> Result:
        """Tells `done` of each crate, once its proofs are written. Raises `ToolError`, and never a group of them."""
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION))
        try:
            await self._run(done)
        except ExceptionGroup as group:
            first: Exception = group
            while isinstance(first, ExceptionGroup):
                first = first.exceptions[0]
            if group.split(ToolError)[1]:
                raise
            raise first from None
        return self.result

    async def _run(self, done: Callable[[CrateReport], None]) -> None:
        request = self.request
        path = Path(request.at[0] if request.at else request.path or ".")
        with trio.move_on_at(self.deadline.end) as scope:
            crates = await locate(path)
            settings = self._settings(path, crates)
            verus = find_verus(request.verus)
        if scope.cancelled_caught:
            raise ToolError("the deadline passed before any crate was read")
        for located in crates:
            done(report := await self.prove(located, verus, settings))
            if not report.compiles:  # nor would those that depend on it
                return

    async def prove(self, located: Located, verus: Verus, settings: Settings) -> CrateReport:
        request, crate = self.request, None
        with trio.move_on_at(self.deadline.end):
            if located.cargo_target:
                request.progress(Progress("", f"building the dependencies of {shown(located.root)}"))
            crate = await located.open(verus, request.flags)
        if crate is None:
            report = CrateReport(located.read(), out_of_time=True)
        else:
            try:
                report = await (fill_crate if request.fill else prove_crate)(
                    Runner(verus, crate, self._jobs), settings, located.only, request.progress
                )
            except CompileError as error:
                report = CrateReport(crate, elsewhere=error.diagnostics, compiles=False)
        request.progress(Progress("", ""))
        if report.accepted and request.write:
            write(report.crate, report.accepted)
        self.reports.append(report)
        return report

    def _settings(self, path: Path, crates: Sequence[Located]) -> Settings:
        request = self.request
        _require_named(crates, request.functions)
        library = Library(Path(request.library)) if request.library else Library.of_project(path)
        settings = Settings(
            request.functions,
            request.timeout,
            request.seed,
            request.checker,
            request.max_runs,
            request.max_units,
            library=None if request.no_library else library,
            learns=request.write,
            traces=Path(request.traces) if request.traces else None,
            keep_trace=request.keep_traces,
            keep_partial=request.keep_partial,
            deadline=self.deadline,
        )
        if request.at:
            chosen = _function_at(crates[0], absolute(path), request.at[1])
            return replace(settings, within=lambda target: bool(chosen and identity(target) == identity(chosen)))
        return settings


def _require_named(crates: Sequence[Located], functions: Sequence[str]) -> None:
    if functions:
        targets = [t for found in crates for t in found.read().targets]
        for name in functions:
            if not any(is_named(target, name) for target in targets):
                raise ToolError(f"there is no function named `{name}`")


def _function_at(located: Located, file: Path, line: int) -> Target | None:
    """None in a file that cannot be parsed, of which the compiler will say more."""
    crate = located.read()
    if file not in crate.sources:
        raise ToolError(f"{file} is not a Rust file")
    source = crate.sources[file]
    for function in source.functions if source in crate.parsed else ():
        if source.position(function.start)[0] <= line <= source.position(function.end - 1)[0]:
            return Target(source, function)
    if source in crate.parsed:
        raise ToolError(f"there is no function at {shown(file)}:{line}")
    return None


async def _run(request: Request) -> Result:
    return await Call(request).run()


def _entry_points(
    request: Callable[P, Request],
) -> tuple[Callable[P, Result], Callable[P, Coroutine[Any, Any, Result]]]:
    """Both take the parameters of `Request`, also for a type checker."""

    def prove(*arguments: P.args, **options: P.kwargs) -> Result:
        """Fills in the missing proofs of a file, a crate or a workspace. Takes the fields of `Request`.

        Raises `ToolError` for a fault of the tools or of the request. Code that does not compile is a result.
        """
        return trio.run(_run, request(*arguments, **options))

    async def prove_async(*arguments: P.args, **options: P.kwargs) -> Result:
        """`prove`, under trio. Cancelling it stops its processes and removes its temporary folders."""
        return await _run(request(*arguments, **options))

    return prove, prove_async


prove, prove_async = _entry_points(Request)
