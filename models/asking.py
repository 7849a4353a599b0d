"""Makes a prompt of a search's question."""

from functools import lru_cache

from verus_agent.agent.guidance import Question
from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.tracing import described
from verus_agent.models.background import Background
from verus_agent.models.prompts import Ask, Prompt


@lru_cache(maxsize=4)
def _background(definitions: Definitions) -> Background:
    return Background(definitions.crate.targets)


def prompt_of(question: Question, ask: Ask | None = None) -> Prompt:
    background, target = _background(question.setting.definitions), question.setting.target
    if question.goal is None:
        return background.loop(target, question.loop, (), question.rejected, question.diagnostic)
    record = described(question.goal)
    record.schemas = list(question.schemas or ())
    ask = ask or (Ask.REPAIR if question.rejected else Ask.DECOMPOSE if question.schemas is None else Ask.RECOMBINE)
    return background.goal(target, record, ask, question.rejected, question.diagnostic)
