"""What expert iteration trains: a protocol, the ranker, and the language model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from verus_agent.agent.premises.library import vstd_lemmas
from verus_agent.agent.settings import Settings
from verus_agent.agent.trace import Trace
from verus_agent.models import searched, written
from verus_agent.models.local import LocalModel
from verus_agent.models.prompts import BUCKETS, Ask
from verus_agent.models.ranker import lessons
from verus_agent.models.ranker.guide import Guide
from verus_agent.models.ranker.stored import USUAL, Regimen
from verus_agent.models.recipe import Manifest, Recipe
from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.toolchain import Verus

RATIOS = {"human": 0.2, "inherited": 0.3, "history": 0.25, "fresh": 0.25}
type Guiding = Callable[[Path, Settings], Settings]


@dataclass(frozen=True)
class Pools:
    human: Sequence[Crate]
    traces: Mapping[str, Sequence[Path]]  # by pool; the human pool's follow written proofs


class Learner(Protocol):
    """Its methods block, and are called from a thread."""

    @property
    def imitates(self) -> bool:
        """Whether it learns a witness from a search that follows it, as well as from its text."""

    @property
    def guiding(self) -> Guiding:
        """Puts a model's folder to work in a search. Workers are sent it, so it must pickle."""

    def train(self, pools: Pools, base: Path | None, out: Path, checkpoint: Callable[[], None]) -> None:
        """From the run's first model, or with no `base` makes that. `checkpoint` raises if the run is to stop."""

    def judge(self, model: Path, traces: Iterable[Trace]) -> list[tuple[float, float]]:
        """For goals in the traces: the model's value, and the true one."""


def _truth(bucket: int) -> float:
    return bucket / (BUCKETS - 1)


def _with_ranker(model: Path, settings: Settings) -> Settings:
    return replace(settings, ranker=Guide.of(model, settings.seed))


@dataclass(frozen=True)
class RankerLearner:
    verus: Verus
    start: Path | None  # a ranker that the first model builds on
    seed: int
    regimen: Regimen = USUAL
    _read: dict[Path | Crate, list[lessons.Lesson]] = field(default_factory=dict)
    guiding, imitates = staticmethod(_with_ranker), True

    def _lessons(self, source: Path | Crate, checkpoint: Callable[[], None]) -> list[lessons.Lesson]:
        checkpoint()
        if source not in self._read:
            library = {lemma.name: lemma for lemma in vstd_lemmas(self.verus)}
            if isinstance(source, Crate):
                self._read[source] = list(lessons.from_proofs(list(source.sources.values()), library))
            else:
                self._read[source] = list(lessons.from_trace(Trace.load(source), library))
        return self._read[source]

    def train(self, pools: Pools, base: Path | None, out: Path, checkpoint: Callable[[], None]) -> None:
        from verus_agent.models.ranker.fitting import fit

        sources: dict[str, Sequence[Path | Crate]] = {**pools.traces, "human": [*pools.human, *pools.traces["human"]]}
        read = {name: [*(one for s in pool for one in self._lessons(s, checkpoint))] for name, pool in sources.items()}
        library = vstd_lemmas(self.verus)
        fit(lessons.distinct(read), RATIOS, library, base or self.start, out, self.seed, checkpoint, self.regimen)

    def judge(self, model: Path, traces: Iterable[Trace]) -> list[tuple[float, float]]:
        read = (lesson for trace in traces for lesson in lessons.from_trace(trace, {}))
        goals = [(lesson.goal, _truth(lesson.bucket)) for lesson in read if lesson.bucket is not None]
        values = Guide.of(model).scores.values([cues for cues, _ in goals]) if goals else []
        return [(value, truth) for value, (_, truth) in zip(values, goals, strict=True)]


def _with_model(model: Path, settings: Settings) -> Settings:
    """The first model has learnt no proof size, so its search is ordered by log-probability."""
    local = LocalModel(model, settings.seed)
    knows_sizes = Ask.PROOFSIZE.name.lower() in Manifest.read(model).examples
    return replace(settings, advisers=[local], value=local if knows_sizes else None)


@dataclass(frozen=True)
class LanguageLearner:
    """Each model has one epoch over the written proofs and all that the searches have found, as one pool."""

    recipe: Recipe
    checkpointing: bool = True
    guiding, imitates = staticmethod(_with_model), False

    def train(self, pools: Pools, base: Path | None, out: Path, checkpoint: Callable[[], None]) -> None:
        from verus_agent.models.devices import Device
        from verus_agent.models.training import Training

        examples = [example for crate in pools.human for example in written.examples(crate.sources.values())]
        examples += searched.examples(Trace.load(path) for paths in pools.traces.values() for path in paths)
        if not examples:
            raise ToolError("the first model has no proof to learn from; give --human")
        training = Training(examples, self.recipe, out, Device.choose(), checkpointing=self.checkpointing, start=base)
        training.run(save_every=20, report=lambda _: checkpoint())

    def judge(self, model: Path, traces: Iterable[Trace]) -> list[tuple[float, float]]:
        from verus_agent.models.model import ProofModel

        goals = [(e.prompt, _truth(e.bucket)) for e in searched.examples(traces) if e.bucket is not None]
        values = ProofModel.load(model).values([prompt for prompt, _ in goals])
        return [(value, truth) for value, (_, truth) in zip(values, goals, strict=True)]
