"""Draws a run: solved tasks by round beside the control, the grid, and the calibration of the value head."""

import io
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from verus_agent.curriculum.record import Arm, Metrics, Result, read_config
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.temporary import replace_file

_COLOURS = {"expert iteration": "tab:blue", "control": "tab:orange"}
_BINS = 10


def report(run: Path) -> tuple[list[list[str]], Path]:
    """The rows of a table, and the picture."""
    read_config(run)
    arms = dict(zip(_COLOURS, (Arm(run), Arm(run, is_control=True)), strict=True))
    metrics = {name: found for name, arm in arms.items() if (found := arm.metrics).rounds or found.tests}
    if not metrics:
        raise ToolError(f"the run in {run} has finished no round and no test")
    figure = Figure(figsize=(15, 4.6), layout="constrained")
    rounds, grid, calibration = figure.subplots(1, 3)
    _rounds(rounds, metrics)
    name = next(iter(metrics))
    stages = [*map(arms[name].round, metrics[name].rounds), *map(arms[name].test, sorted(metrics[name].tests)[-1:])]
    _grid(grid, name, [result for stage in stages for result in stage.results])
    _calibration(calibration, metrics[name].calibration)
    figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
    replace_file(run / "report.png", picture.getvalue())
    return _table(metrics), run / "report.png"


def _table(metrics: dict[str, Metrics]) -> list[list[str]]:
    rows = [["solved", *metrics]]
    for title, tallies in (
        ("round {}", [found.rounds for found in metrics.values()]),
        ("held out, after round {}", [found.tests for found in metrics.values()]),
    ):
        for number in sorted({number for arm in tallies for number in arm}):
            cells = (f"{arm[number].solved}/{arm[number].attempts}" if number in arm else "-" for arm in tallies)
            rows.append([title.format(number), *cells])
    return rows


def _rounds(axes: Axes, metrics: dict[str, Metrics]) -> None:
    for name, found in metrics.items():
        for label, tallies, style in (("the round's", found.rounds, "o-"), ("held out", found.tests, "D--")):
            if numbers := sorted(tallies):
                solved = [tallies[number].solved for number in numbers]
                legend = f"{name}: of {label} {tallies[numbers[-1]].attempts}"
                axes.plot(numbers, solved, style, color=_COLOURS[name], label=legend)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    axes.set(title="Solved tasks", xlabel="round", ylabel="tasks", ylim=(0, None))
    axes.legend()


def _grid(axes: Axes, name: str, results: Sequence[Result]) -> None:
    cells = defaultdict(list)
    for result in results:
        if result.entry:
            cells[result.entry.depth, result.entry.complexity].append(result.outcome.solved)
    depths, complexities = (sorted({cell[side] for cell in cells}) for side in (0, 1))
    rates = [[statistics.fmean(cells.get((d, c), [math.nan])) for c in complexities] for d in depths]
    axes.imshow(rates or [[math.nan]], cmap="Blues", vmin=-0.1, vmax=1.6, origin="lower", aspect="auto")
    for (depth, complexity), solved in cells.items():
        place = complexities.index(complexity), depths.index(depth)
        axes.text(*place, f"{sum(solved)}/{len(solved)}", ha="center", va="center")
    axes.set_xticks(range(len(complexities)), map(str, complexities))
    axes.set_yticks(range(len(depths)), map(str, depths))
    axes.set(title=f"Solved of searched, {name}", xlabel="complexity", ylabel="depth")


def _calibration(axes: Axes, pairs: Sequence[tuple[float, float]]) -> None:
    bins = defaultdict(list)
    for value, truth in pairs:
        bins[min(int(value * _BINS), _BINS - 1)].append((value, truth))
    means = [tuple(map(statistics.fmean, zip(*bins[number], strict=True))) for number in sorted(bins)]
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot([value for value, _ in means], [truth for _, truth in means], "o-")
    for number, mean in zip(sorted(bins), means, strict=True):
        axes.annotate(str(len(bins[number])), (mean[0], mean[1]), (5, -12), textcoords="offset points")
    axes.set(title=f"The value head on {len(pairs)} held-out goals", xlabel="value", ylabel="mean true value")
