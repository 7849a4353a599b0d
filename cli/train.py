"""`verus-agent train`."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import trio

from verus_agent.cli.messages import header, plural, say, shown
from verus_agent.cli.runtime import ERROR, VERIFIED
from verus_agent.models import corpus
from verus_agent.models.recipe import Recipe, leads, require_extra
from verus_agent.verus_adapter.crate import absolute
from verus_agent.verus_adapter.errors import ToolError

if TYPE_CHECKING:
    from verus_agent.models.training import Stepped, Training

_EVERY = 10  # seconds between lines of progress


async def run(
    data: Sequence[Path],
    base: str,
    out: Path,
    steps: int | None,
    save_every: int,
    precision: str,
    gradient_checkpointing: bool,
    **settings: Any,  # noqa: ANN401 - fields of `Recipe`
) -> int:
    require_extra("training")
    recipe, out = Recipe(str(absolute(Path(base))) if Path(base).is_dir() else base, **settings), absolute(out)
    training = await trio.to_thread.run_sync(
        _prepare, data, recipe, out, precision, gradient_checkpointing, abandon_on_cancel=True
    )
    # A signal lets the step finish, so that the checkpoint has it.
    finished = await trio.to_thread.run_sync(training.run, steps, save_every, _Progress().report, _is_cancelled)
    manifest = training.manifest
    if not finished:
        _tell(header("note", f"stopped after step {manifest.steps}; the same command resumes"))
        await trio.lowlevel.checkpoint()
        return ERROR  # the signal went to another of the processes
    if rows := manifest.table():
        for name, before, after in [(f"{manifest.held_out} held-out examples", "before", "after"), *rows]:
            _tell(f"{name:<28}{before:>8}{after:>8}", err=False)
    _tell(f"wrote {shown(out)} after {plural(manifest.steps, 'step')}", err=False)
    return VERIFIED


def _prepare(data: Sequence[Path], recipe: Recipe, out: Path, precision: str, checkpointing: bool) -> Training:
    if not (examples := corpus.read(data)):
        raise ToolError("the data holds nothing to learn from: no proof, and no goal that a search visited")
    from verus_agent.models.devices import Device
    from verus_agent.models.training import Training

    device = Device.choose(precision)
    training = Training(examples, recipe, out, device, checkpointing=checkpointing)
    counts = training.manifest.examples
    kinds = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    _tell(f"training on {plural(sum(counts.values()), 'example')} ({kinds}), on {device}")
    if training.too_long:
        _tell(header("note", f"left out {plural(training.too_long, 'example')} with too long a goal or answer"))
    if recipe.held_out and not training.manifest.held_out:
        _tell(header("warning", "too few tasks to hold one out, so nothing will be measured"))
    return training


def _tell(text: str, *, err: bool = True) -> None:
    if leads():
        say(text, err=err)


def _is_cancelled() -> bool:
    try:
        trio.from_thread.check_cancelled()
    except trio.Cancelled:
        return True
    return False


class _Progress:
    def __init__(self) -> None:
        self._steps: list[Stepped] = []
        self._due = 0.0

    def report(self, latest: Stepped) -> None:
        self._steps.append(latest)
        if time.monotonic() >= self._due or latest.step == latest.steps:
            loss = sum(step.loss for step in self._steps) / len(self._steps)
            speed = sum(step.tokens for step in self._steps) / sum(step.seconds for step in self._steps)
            _tell(f"step {latest.step} of {latest.steps}: loss {loss:.3f}, {speed:,.0f} tokens a second")
            self._steps, self._due = [], time.monotonic() + _EVERY
