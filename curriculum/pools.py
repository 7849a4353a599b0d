"""Gathers what a run may learn from beside its own searches, less whatever resembles a held-out task."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from verus_agent.agent.trace import Trace
from verus_agent.curriculum.families.draft import blurred
from verus_agent.curriculum.learners import Pools
from verus_agent.curriculum.plan import Plan
from verus_agent.curriculum.record import CONFIG, Arm, read_config
from verus_agent.models import corpus
from verus_agent.models.background import contract, readable_targets
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tokens import ParseError


def _shapes(sources: Iterable[Source]) -> Iterator[str]:
    for target in readable_targets(sources):
        with contextlib.suppress(ParseError):
            yield blurred(" ".join(contract(target.function, "requires", "ensures")))


def _inherited(path: Path) -> list[Path]:
    """Of a run, the rounds' traces and not the tests'."""
    if not (path / CONFIG).is_file():
        return corpus.traces([path])
    read_config(path)
    arms = Arm(path), Arm(path, is_control=True)
    return [trace for arm in arms for number in arm.metrics.rounds for trace in arm.round(number).traces]


def gathered(plan: Plan) -> Pools:
    tasks = (entry.task(plan.folder) for entry in plan.held_out)
    held_out = {[*_shapes([Source(path, path.read_bytes())])][-1] for path in tasks}  # the lemmas come before it

    def is_unlike(sources: Iterable[Source]) -> bool:
        return not held_out or held_out.isdisjoint(_shapes(sources))

    def sources(trace: Path) -> Iterator[Source]:
        yield from (Source(Path(name), text.encode()) for name, text in Trace.load(trace).sources.items())

    written = [*corpus.crates([*map(Path, plan.config.human)]), *(task.read() for task in plan.curated)]
    human = [
        *corpus.crates([entry.proof(plan.folder) for entry in plan.shown]),
        *(crate for crate in written if is_unlike(crate.sources.values())),
    ]
    traces = [trace for path in plan.config.inherit for trace in _inherited(Path(path))]
    return Pools(human, {"inherited": [trace for trace in traces if is_unlike(sources(trace))]})
