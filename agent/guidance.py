"""What steers the search: the value of a goal and the prior of a move. A learned model can stand in for either."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from verus_agent.agent.cues import Cues
from verus_agent.agent.goals.goal import Goal, Move, Setting
from verus_agent.agent.premises.index import Premise
from verus_agent.verus_adapter.steps import Step
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.tree import NONE, Node

DEFERRED = 0.01


class Value(Protocol):
    async def values(self, goals: Sequence[Goal]) -> Sequence[float]:
        """For each goal, in (0, 1], how likely it is to have a short proof."""


class Prior(Protocol):
    async def priors(self, goal: Goal, moves: Sequence[Move]) -> Sequence[float]:
        """For each move, in [0, 1]. Those from 0.6 up are tried on their own first, and those at 0 not at all.

        Those below `DEFERRED` wait until the others have failed.
        """


class Ranker(Value, Prior, Protocol):
    """A small learned model, which guides every choice of a search. Its moves come with their cues."""

    @property
    def name(self) -> str:
        """Differs between rankers that may choose differently."""

    async def prepare(self) -> None:
        """Loads it. This runs beside the first Verus run."""

    def hunches(self, goal: Goal, moves: Sequence[Move]) -> Mapping[Move, int]:
        """The few that are worth a guess at the whole proof, each with the first guess to have it, from 1."""

    def clause_priors(self, clauses: Mapping[Step, Cues]) -> Sequence[float]:
        """For each candidate at a loop. Those from 0.7 up are tried on their own first."""

    def retrieve(self, goal: Goal, premises: Sequence[Premise]) -> Sequence[Premise]:
        """The few lemmas that are worth matching against every term of the goal."""


@dataclass(frozen=True)
class Question:
    """About a goal, or else a loop. With a rejected step it asks for a repair, and with schemas for a lemma's call."""

    setting: Setting
    goal: Goal | None = None
    loop: Node = NONE
    rejected: str = ""
    diagnostic: str = ""
    schemas: Sequence[str] | None = None


@dataclass(frozen=True)
class Suggestion:
    text: str  # untrusted
    log_probability: float = 0.0


@dataclass
class Spent:
    adviser: str
    prompts: int = 0
    prompt_tokens: int = 0
    answer_tokens: int = 0
    stopped: str = ""  # why it was asked no more


class Adviser(Protocol):
    """A language model. It is asked only once the tactics have stalled."""

    name: str
    spent: Spent

    async def suggest(self, question: Question) -> Sequence[Suggestion]:
        """Proof statements for a goal, or clauses for a loop. One that fails gives none, and raises nothing."""


class BySize:
    """Small goals near the root are the likeliest to close."""

    async def values(self, goals: Sequence[Goal]) -> Sequence[float]:
        sizes = (sum(claim.size for claim in goal.claims) for goal in goals)
        return [0.93**goal.depth * (0.7 + 0.3 / (1 + size / 40)) for goal, size in zip(goals, sizes, strict=True)]


@dataclass(frozen=True)
class ByTactic:
    """Seed 0 keeps the tactics' own priors. Any other varies them, and so may end in another proof."""

    seed: int = 0

    async def priors(self, goal: Goal, moves: Sequence[Move]) -> Sequence[float]:
        return [nudged(move.prior, self.seed, move.statement) for move in moves]


def nudged(prior: float, seed: int, code: Node) -> float:
    return min(prior * random.Random(f"{seed} {show(code)}").uniform(0.9, 1.1), 1) if seed else prior
