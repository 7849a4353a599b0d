"""A trained ranker as a search's guide.

It decides when a move is tried: in a guess at the whole proof, first, or after those. Among moves that are tried
together, the tactics' own order stands, since shrinking follows it to the proof that reads best and trusts least.
"""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from verus_agent.agent.cues import Cues, of_goal
from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.goals.planning import is_part
from verus_agent.agent.guidance import DEFERRED, BySize
from verus_agent.agent.premises.index import Premise
from verus_agent.models.ranker.stored import Manifest
from verus_agent.verus_adapter.steps import Step

if TYPE_CHECKING:
    from verus_agent.models.ranker.scores import Scores

LOOP: Cues = ("loop",)  # stands for the goal of a loop's candidates
_SURE, _LIKELY, _POSSIBLE = 0.4, 0.03, 0.004  # chances that a move is needed
_SURE_CLAUSE = 0.15
# A guess at a proof takes so many of the best leaves, so many of the best moves, and any move with such a chance.
_GUESSES = (4, 1, 0.2), (9, 3, 0.03)
_LEMMAS, _RELEVANT = 8, 0.03  # a lemma that is never matched is never learnt, and the move head sifts its calls


@dataclass(frozen=True)
class Guide:
    folder: Path
    manifest: Manifest
    seed: int = 0  # any but 0 varies the chances

    @classmethod
    def of(cls, folder: Path, seed: int = 0) -> Guide:
        return cls(folder, Manifest.read(folder), seed)

    @property
    def name(self) -> str:
        return self.manifest.weights

    @cached_property
    def scores(self) -> Scores:
        from verus_agent.models.ranker.scores import Scores

        return Scores(self.folder, self.manifest)

    async def prepare(self) -> None:
        await trio.to_thread.run_sync(lambda: self.scores)

    def _varied(self, chances: Sequence[float], cues: Sequence[Cues]) -> Sequence[float]:
        noise = (random.Random(f"{self.seed} {row}").gauss() for row in cues)
        return [chance * math.exp(next(noise)) for chance in chances] if self.seed else chances

    async def values(self, goals: Sequence[Goal]) -> Sequence[float]:
        """A wrong judgement delays a goal, and does not bury it."""
        sizes = await BySize().values(goals)
        if not any(pool.goals > pool.proved for pool in self.manifest.pools.values()):
            return sizes
        learnt = self.scores.values([of_goal(goal) for goal in goals])
        return [min(size * (0.7 + 0.6 * value), 1) for size, value in zip(sizes, learnt, strict=True)]

    def retrieve(self, goal: Goal, premises: Sequence[Premise]) -> Sequence[Premise]:
        chances: Sequence[float] = (
            self.scores.lemmas(of_goal(goal), [premise.lemma for premise in premises]) if premises else []
        )
        chances = self._varied(chances, [(premise.name,) for premise in premises])
        best = sorted(zip(chances, premises, strict=True), key=lambda pair: -pair[0])[:_LEMMAS]
        return [premise for chance, premise in best if chance >= _RELEVANT]

    async def priors(self, goal: Goal, moves: Sequence[Move]) -> Sequence[float]:
        chances = self._chances(goal, moves)
        return list(map(_prior, moves, chances, strict=True)) if chances else [move.prior for move in moves]

    def hunches(self, goal: Goal, moves: Sequence[Move]) -> Mapping[Move, int]:
        ranked = sorted(zip(self._chances(goal, moves), moves, strict=False), key=lambda pair: -pair[0])
        found = dict[Move, int]()
        for guess, (leaves, cuts, least) in enumerate(_GUESSES, 1):
            chosen = [move for _, move in ranked if not move.claim][:leaves]
            chosen += (move for rank, (chance, move) in enumerate(ranked) if rank < cuts or chance >= least)
            chosen += filter(is_part, moves) if any(map(is_part, chosen)) else ()
            found = dict.fromkeys(chosen, guess) | found
        return found

    def _chances(self, goal: Goal, moves: Sequence[Move]) -> Sequence[float]:
        """Empty for a wider graph: the advice has failed by then."""
        if goal.setting.breadth > 1 or not any(pool.moves for pool in self.manifest.pools.values()):
            return []
        cues = [move.cues for move in moves]
        return self._varied(self.scores.moves(of_goal(goal), cues), cues)

    def clause_priors(self, clauses: Mapping[Step, Cues]) -> Sequence[float]:
        if not any(pool.clauses for pool in self.manifest.pools.values()):
            return [step.prior for step in clauses]
        cues = list(clauses.values())
        return list(map(_clause_prior, clauses, self._varied(self.scores.moves(LOOP, cues), cues), strict=True))


def _prior(move: Move, chance: float) -> float:
    if is_part(move):
        return move.prior
    if chance >= _LIKELY:
        floor = 0.8 if move.claim and chance >= _SURE else 0.6
        return max(move.prior, floor + move.prior / 100)
    waits = chance < _POSSIBLE and move.tactic == "retrieved"  # waiting costs a Verus run, so no other move does
    return DEFERRED / 2 if waits else max(0.59 * move.prior, DEFERRED)


def _clause_prior(step: Step, chance: float) -> float:
    if chance >= _SURE_CLAUSE:
        return max(step.prior, 0.7 + step.prior / 100)
    return step.prior if step.prior < 0.7 or chance >= _LIKELY else 0.69 + step.prior / 200
