"""The folder of a run. A search is finished once its result is there, and a model once its folder has its name."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from verus_agent.curriculum.grid import Entry
from verus_agent.models.recipe import Recipe
from verus_agent.verus_adapter import records
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.temporary import replace_file

FORMAT = 1
CONFIG = "run.json"
_USUAL = Recipe("")


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """All that a resumed run must keep. Paths are absolute."""

    format: int = FORMAT
    versions: str
    tasks: str  # empty if the run generates its own
    seed: int
    per_round: int
    test: int
    test_depths: tuple[int, ...]
    timeout: float
    max_runs: int
    max_units: int
    curated: tuple[str, ...]
    attempts: int
    human: tuple[str, ...]
    inherit: tuple[str, ...]
    flags: tuple[str, ...]
    learner: str
    base: str
    max_examples: int | None
    max_expansions: int
    batch_size: int = _USUAL.batch_size
    learning_rate: float = _USUAL.learning_rate
    rank: int = _USUAL.rank
    prompt_tokens: int = _USUAL.prompt_tokens
    answer_tokens: int = _USUAL.answer_tokens

    @property
    def recipe(self) -> Recipe:
        """For a language model. The run holds out tasks of its own."""
        return Recipe(**{key: getattr(self, key) for key in Recipe.__struct_fields__ if key != "held_out"}, held_out=0)


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    searched: int = 0  # functions
    proved: int = 0
    seconds: float = 0.0
    verus_runs: int = 0
    units: int = 0
    error: str = ""

    @property
    def solved(self) -> bool:
        return 0 < self.searched == self.proved


class Result(msgspec.Struct, frozen=True):
    task: str
    entry: Entry | None
    seed: int
    round_size: int
    outcome: Outcome
    traces: list[str]


@dataclass(frozen=True)
class Stage:
    """The searches of one round, or of one test."""

    folder: Path

    def _result(self, name: str) -> Path:
        return self.folder / "results" / f"{name}.json"

    def has(self, name: str) -> bool:
        return self._result(name).exists()

    def add(self, name: str, result: Result, traces: list[bytes]) -> None:
        for trace, content in zip(result.traces, traces, strict=True):
            replace_file(self.folder / "traces" / trace, content)
        records.save(self._result(name), result)

    @property
    def results(self) -> list[Result]:
        return [records.load(path, Result) for path in sorted(self.folder.glob("results/*.json"))]

    @property
    def traces(self) -> list[Path]:
        return [self.folder / "traces" / name for result in self.results for name in result.traces]


class Tally(msgspec.Struct, frozen=True):
    attempts: int
    solved: int
    errors: int
    seconds: float
    verus_runs: int
    units: int

    @classmethod
    def of(cls, results: list[Result]) -> Tally:
        outcomes = [result.outcome for result in results]
        rows = [(o.solved, bool(o.error), o.seconds, o.verus_runs, o.units) for o in outcomes]
        solved, errors, seconds, runs, units = (sum(row[column] for row in rows) for column in range(5))
        return cls(len(rows), int(solved), int(errors), round(seconds, 1), int(runs), int(units))


class Metrics(msgspec.Struct):
    """Of the stages that are whole."""

    rounds: dict[int, Tally] = {}
    tests: dict[int, Tally] = {}  # by the number of rounds before
    calibration: list[tuple[float, float]] = []  # on the last test's goals: each value, and the true one


@dataclass(frozen=True)
class Arm:
    """The run that learns, or its control."""

    run: Path
    is_control: bool = False

    @property
    def folder(self) -> Path:
        return self.run / ("control" if self.is_control else "expert")

    def round(self, number: int) -> Stage:
        return Stage(self.folder / f"round-{number}")

    def test(self, after: int) -> Stage:
        """The control searches alike after any round, so it has one test."""
        return Stage(self.folder / ("test" if self.is_control else f"test-{after}"))

    def model(self, after: int) -> Path:
        return self.folder / f"model-{after}"

    @property
    def metrics(self) -> Metrics:
        path = self.folder / "metrics.json"
        return records.load(path, Metrics) if path.exists() else Metrics()

    def save(self, metrics: Metrics) -> None:
        records.save(self.folder / "metrics.json", metrics)


def read_config(run: Path) -> Config:
    if not (run / CONFIG).is_file():
        raise ToolError(f"{run} holds no run of `verus-agent curriculum run`: it has no {CONFIG}")
    return records.load(run / CONFIG, Config, FORMAT)


def latest_model(folder: Path) -> Path:
    """A run's last model. Any other folder stands for itself."""
    if not (folder / CONFIG).is_file():
        return folder
    arm = Arm(folder)
    if not (
        models := [number for number in range(max(arm.metrics.rounds, default=0) + 1) if arm.model(number).exists()]
    ):
        raise ToolError(f"the run in {folder} has trained no model yet")
    return arm.model(models[-1])
