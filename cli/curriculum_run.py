"""`verus-agent curriculum run`."""

import contextlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from verus_agent.agent.report import Progress
from verus_agent.cli import curriculum_report
from verus_agent.cli.messages import say, shown
from verus_agent.cli.progress import live_progress
from verus_agent.cli.runtime import VERIFIED
from verus_agent.curriculum import workers
from verus_agent.curriculum.attempt import versions_of
from verus_agent.curriculum.folders import claimed
from verus_agent.curriculum.generation import generate
from verus_agent.curriculum.grid import COMPLEXITIES, DEPTHS, Entry, Grid, Manifest
from verus_agent.curriculum.iteration import Iteration
from verus_agent.curriculum.learners import LanguageLearner, Learner, RankerLearner
from verus_agent.curriculum.plan import Plan
from verus_agent.curriculum.record import CONFIG, Arm, Config, latest_model
from verus_agent.models.ranker import stored
from verus_agent.models.recipe import require_extra
from verus_agent.verus_adapter.crate import absolute
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.locate import tasks_in
from verus_agent.verus_adapter.toolchain import Verus, find_verus


async def run(
    tasks: Path | None,
    out: Path,
    rounds: int,
    control: bool,
    test_every: int | None,
    scheduler: str | None,
    verus: str | None,
    jobs: int,
    gradient_checkpointing: bool,
    **options: Any,  # noqa: ANN401 - fields of `Config`
) -> int:
    require_extra("expert iteration", "curriculum")
    if scheduler:
        require_extra("--scheduler", "cluster")
    toolchain, arm = find_verus(verus), Arm(out := absolute(out), control)
    options |= {key: _existing(options[key]) for key in ("curated", "human", "inherit")}
    if options["base"] and Path(options["base"]).is_dir():
        options["base"] = str(absolute(Path(options["base"])))
    config = Config(versions=await versions_of(verus), tasks=str(absolute(tasks)) if tasks else "", **options)
    learner = _learner(config, toolchain, gradient_checkpointing)
    given = Manifest.read(tasks).tasks if tasks else None
    curated = [task for path in config.curated for task in await tasks_in(Path(path), out)]
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(claimed(out, CONFIG, config, Config.__struct_fields__))
        emit = stack.enter_context(live_progress())

        def tell(doing: str) -> None:
            emit(Progress("", doing))

        cluster = (
            await stack.enter_async_context(workers.cluster(scheduler, config.versions, tell)) if scheduler else None
        )
        folder = Path(config.tasks or out / "generated")
        plan = Plan(config, folder, given or await _generated(toolchain, config, folder, jobs, tell), curated)
        local = stack.enter_context(workers.local(jobs))
        await Iteration(plan, arm, learner, toolchain, local, cluster, tell).run(rounds, test_every)
    if rounds or config.test:
        await curriculum_report.run(out)
    if not control:
        say(f"to prove with it, give --{'model' if config.learner == 'lm' else 'ranker'} {shown(arm.model(rounds))}")
    return VERIFIED


def _existing(paths: Sequence[Path]) -> tuple[str, ...]:
    if missing := next((path for path in paths if not path.exists()), None):
        raise ToolError(f"{missing} does not exist")
    return tuple(str(absolute(path)) for path in paths)


def _learner(config: Config, verus: Verus, checkpointing: bool) -> Learner:
    if config.learner == "lm":
        require_extra("--learner lm")
        if not config.base:
            raise ToolError("--learner lm needs --base, the model to tune")
        return LanguageLearner(config.recipe, checkpointing)
    if start := latest_model(Path(config.base)) if config.base else None:
        stored.Manifest.read(start)
    return RankerLearner(verus, start, config.seed)


async def _generated(verus: Verus, config: Config, folder: Path, jobs: int, tell: Callable[[str], None]) -> list[Entry]:
    """Enough for four rounds of new tasks. Later rounds meet them again."""
    for_rounds = (4 * config.per_round + config.test) / len(DEPTHS)
    per_cell = math.ceil(max(for_rounds, 2 * config.test / len(config.test_depths), 1) / len(COMPLEXITIES))
    return (await generate(verus, Grid(DEPTHS, COMPLEXITIES, per_cell, config.seed), folder, jobs, tell)).tasks
