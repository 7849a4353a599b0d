"""What a caller asks of `prove`, whether on the command line or from Python."""

import os
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from verus_agent.agent.report import Progress
from verus_agent.cli.advisers import ModelOptions
from verus_agent.verus_adapter.cargo import CargoOptions
from verus_agent.verus_adapter.errors import ToolError

Name = str | os.PathLike[str]


@dataclass(frozen=True)
class Request(ModelOptions):
    """Each field is the option of that name. None leaves the choice to the manifest, or else to the default."""

    path: Name | None = None
    _: KW_ONLY
    functions: Sequence[str] = ()
    at: tuple[Name, int] | None = None  # a file, and a line counted from 1
    skip: Sequence[str] = ()
    write: bool = True
    fill: bool = False
    repair: bool = False
    keep_partial: bool = False
    deadline: float | None = None  # seconds for the whole call
    timeout: float | None = None
    max_runs: int | None = None
    max_units: int | None = None
    seed: int = 0
    checker: Literal["switchboard", "plain"] = "switchboard"
    library: Name | None = None
    no_library: bool = False
    traces: Name | None = None
    keep_traces: bool = False  # gives each crate's report its `trace`
    no_cache: bool = False
    packages: Sequence[str] = ()
    workspace: bool = False
    exclude: Sequence[str] = ()
    features: Sequence[str] = ()
    all_features: bool = False
    no_default_features: bool = False
    locked: bool = False
    offline: bool = False
    verus: str | None = None
    jobs: int | None = None
    flags: Sequence[str] = ()
    progress: Callable[[Progress], None] = lambda _: None

    def __post_init__(self) -> None:
        for name in ("deadline", "timeout", "max_runs", "max_units", "jobs", "max_expansions", "endpoint_tokens"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise ToolError(f"`{name}` must be above 0, not {value}")
        for name in ("functions", "skip", "packages", "exclude", "features", "flags"):
            if isinstance(getattr(self, name), str):
                raise ToolError(f"`{name}` must be a list of strings, not one string")
        if self.repair and (self.fill or self.keep_partial):
            raise ToolError("`repair` goes with neither `fill` nor `keep_partial`; run one, then the other")
        if self.checker not in ("switchboard", "plain"):
            raise ToolError(f"`checker` must be switchboard or plain, not {self.checker}")

    @property
    def cargo_options(self) -> CargoOptions:
        return CargoOptions(
            tuple(self.packages),
            self.workspace,
            tuple(self.exclude),
            tuple(self.features),
            self.all_features,
            self.no_default_features,
            self.locked,
            self.offline,
        )
