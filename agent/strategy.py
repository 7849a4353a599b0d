"""The search that `prove` uses."""

from collections.abc import Sequence

from verus_agent.agent.consulting import Consultant
from verus_agent.agent.guidance import BySize, ByTactic
from verus_agent.agent.gym import Gym
from verus_agent.agent.operators import Chain, Decompose, Recombine, Reconsider, Repair, Share
from verus_agent.agent.schemas.invention import Inventor
from verus_agent.agent.schemas.recall import Recall
from verus_agent.agent.schemas.schema import Schema
from verus_agent.agent.search import Search
from verus_agent.agent.settings import Settings
from verus_agent.verus_adapter.budget import Budget


def standard_search(gym: Gym, settings: Settings, budget: Budget, schemas: Sequence[Schema]) -> Search:
    recall = Recall(schemas, gym.survey.runner.crate)
    return Search(
        gym,
        budget,
        (Share(), Decompose(), Reconsider(), Repair(), Chain(), Recombine(recall)) if settings.tactics else (),
        settings.value or settings.ranker or BySize(),
        settings.prior or settings.ranker or ByTactic(settings.seed),
        settings.seed,
        Inventor(gym.survey, recall) if settings.tactics else None,
        Consultant(gym, settings, recall) if settings.advisers else None,
        settings.ranker,
        settings.round_size,
    )
