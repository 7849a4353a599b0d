"""`verus-agent curriculum generate`."""

from pathlib import Path

from verus_agent.agent.report import Progress
from verus_agent.cli.messages import plural, say, shown
from verus_agent.cli.progress import live_progress
from verus_agent.cli.runtime import VERIFIED
from verus_agent.curriculum.generation import generate
from verus_agent.curriculum.grid import Grid
from verus_agent.verus_adapter.crate import absolute
from verus_agent.verus_adapter.toolchain import find_verus


async def run(
    depths: tuple[int, ...],
    complexities: tuple[int, ...],
    per_cell: int,
    seed: int,
    out: Path,
    verus: str | None,
    jobs: int,
) -> int:
    grid, out = Grid(depths, complexities, per_cell, seed), absolute(out)
    with live_progress() as emit:
        manifest = await generate(find_verus(verus), grid, out, jobs, lambda doing: emit(Progress("", doing)))
    say(f"{shown(out)} holds {plural(len(manifest.tasks), 'task')}, each with a proof")
    for reason, count in manifest.dropped.items():
        say(f"dropped {plural(count, 'draft')}: {reason}")
    return VERIFIED
