"""A trained model as a search's adviser and value. Torch is imported, and the model loaded, at the first question."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from verus_agent.agent.goals.goal import Goal
from verus_agent.agent.guidance import BySize, Question, Spent, Suggestion
from verus_agent.models.asking import prompt_of
from verus_agent.models.prompts import Ask, Prompt
from verus_agent.models.recipe import Manifest, require_extra

if TYPE_CHECKING:
    from verus_agent.models.model import ProofModel

SAMPLES, TEMPERATURE = 8, 1.0
_LEAST_VALUE = 0.05  # so that a wrong judgement delays a goal, and does not bury it


@dataclass(eq=False)
class _Request[A]:
    prompts: Sequence[Prompt]
    answers: list[A] | None = None


class Pool[A]:
    """All who ask while the worker thread is busy share its next call."""

    def __init__(self, work: Callable[[list[Prompt]], Sequence[A]]) -> None:
        self._work, self._waiting, self._turn = work, list[_Request[A]](), trio.Lock()

    async def __call__(self, prompts: Sequence[Prompt]) -> list[A]:
        self._waiting.append(request := _Request[A](prompts))
        try:
            await trio.lowlevel.checkpoint()
            async with self._turn:
                if request.answers is None:
                    batch = [waiting for waiting in self._waiting if waiting.answers is None]
                    answers = iter(await trio.to_thread.run_sync(self._work, [p for r in batch for p in r.prompts]))
                    for served in batch:
                        served.answers = list(itertools.islice(answers, len(served.prompts)))
        finally:
            self._waiting.remove(request)
        return request.answers or []


class LocalModel:
    name = "model"

    def __init__(self, folder: Path, seed: int = 0) -> None:
        """Raises `ToolError` at once if the folder holds no model. Any later fault only stops the model."""
        require_extra("--model")
        Manifest.read(folder)
        self.spent, self._folder, self._seeds = Spent(self.name), folder, itertools.count(seed << 20)
        self._model: ProofModel | None = None
        self._sampling, self._scoring = Pool(self._sample), Pool(self._score)

    async def suggest(self, question: Question) -> Sequence[Suggestion]:
        return [said for found in await self._sampling([prompt_of(question)]) for said in found]

    async def values(self, goals: Sequence[Goal]) -> Sequence[float]:
        """The heuristic's, until the tactics have stalled and the model is loaded."""
        if self._model and not self.spent.stopped:
            prompts = [prompt_of(Question(goal.setting, goal), Ask.PROOFSIZE) for goal in goals]
            if scored := await self._scoring(prompts):
                return [max(value, _LEAST_VALUE) for value in scored]
        return await BySize().values(goals)

    def _sample(self, prompts: list[Prompt]) -> list[list[Suggestion]]:
        def sample(model: ProofModel) -> list[list[Suggestion]]:
            drawn = model.sample(prompts, SAMPLES, temperature=TEMPERATURE, seed=next(self._seeds))
            self.spent.answer_tokens += sum(sample.tokens for samples in drawn for sample in samples)
            return [list(dict.fromkeys(Suggestion(s.text, s.log_probability) for s in samples)) for samples in drawn]

        return self._attempt(prompts, sample)

    def _score(self, prompts: list[Prompt]) -> list[float]:
        return self._attempt(prompts, lambda model: model.values(prompts))

    def _attempt[A](self, prompts: Sequence[Prompt], work: Callable[[ProofModel], list[A]]) -> list[A]:
        if self.spent.stopped:
            return []
        try:
            from verus_agent.models.model import ProofModel

            self._model = self._model or ProofModel.load(self._folder)
            answers = work(self._model)
        except Exception as error:  # whatever torch or the model's files do, the tactics go on
            self.spent.stopped = str(error) or type(error).__name__
            return []
        self.spent.prompts += len(prompts)
        self.spent.prompt_tokens += sum(len(self._model.encoder.prompt(prompt)) for prompt in prompts)
        return answers
