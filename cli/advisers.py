"""The models that the options name, and what they have spent."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from verus_agent.agent.guidance import Adviser, Ranker, Spent, Value
from verus_agent.agent.settings import Settings
from verus_agent.cli.messages import header, plural
from verus_agent.verus_adapter.errors import ToolError


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    model: str | os.PathLike[str] | None = None
    endpoint: str | None = None
    endpoint_model: str | None = None
    endpoint_tokens: int = 200_000
    max_expansions: int = 16
    no_tactics: bool = False
    ranker: str | os.PathLike[str] | None = None

    @property
    def described(self) -> str:
        """Empty by default. It leaves out the endpoint's URL, which may hold a secret."""
        names = [os.fspath(name) for name in (self.model, self.endpoint_model) if name]
        names += [f"{self.max_expansions} expansions", *["no tactics"] * self.no_tactics] * bool(names)
        return ", ".join([*names, *[f"ranker {self.ranker}"] * bool(self.ranker)])


class Advisers:
    def __init__(self, options: ModelOptions, seed: int, *, offline: bool = False) -> None:
        self._options = options
        self._value: Value | None = None
        self._ranker: Ranker | None = None
        self._all: list[Adviser] = []
        if bool(options.endpoint) != bool(options.endpoint_model):
            raise ToolError("--endpoint and --endpoint-model go together")
        if options.ranker:
            from verus_agent.curriculum.record import latest_model
            from verus_agent.models.ranker.guide import Guide

            self._ranker = Guide.of(latest_model(Path(options.ranker)), seed)
        if options.model:
            from verus_agent.models import local

            if offline:
                os.environ["HF_HUB_OFFLINE"] = "1"
            self._value = model = local.LocalModel(Path(options.model), seed)
            self._all.append(model)
        if options.endpoint and options.endpoint_model:
            from verus_agent.models import endpoint

            self._all.append(endpoint.Endpoint(options.endpoint, options.endpoint_model, options.endpoint_tokens))
        if options.no_tactics and not self._all:
            raise ToolError("--no-tactics needs --model or --endpoint")

    def guide(self, settings: Settings) -> Settings:
        options = self._options
        return replace(
            settings,
            advisers=self._all,
            ranker=self._ranker,
            value=self._value,
            max_expansions=options.max_expansions,
            tactics=not options.no_tactics,
        )

    @property
    def spent(self) -> list[Spent]:
        return [adviser.spent for adviser in self._all]


def accounts(spending: Sequence[Spent]) -> Iterator[str]:
    for spent in spending:
        if spent.stopped:
            yield header("warning", f"the {spent.adviser} was asked no more: {spent.stopped}")
        tokens = f"{spent.prompt_tokens:,} tokens read and {spent.answer_tokens:,} written"
        yield header("note", f"the {spent.adviser} answered {plural(spent.prompts, 'prompt')}, with {tokens}")
