"""Guides a search along a written proof. Its trace then sets the proof's steps beside all that the tactics offered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from verus_agent.agent.cues import Cues, core, form
from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.guidance import DEFERRED, BySize
from verus_agent.agent.logic.elaborate import normalize
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.premises.index import Premise
from verus_agent.agent.premises.lemma import head
from verus_agent.agent.premises.matching import match
from verus_agent.agent.settings import Settings
from verus_agent.verus_adapter.steps import Step
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tree import Node

WITNESS = "witness.rs"


def imitating(folder: Path, settings: Settings) -> Settings:
    """The last function of the folder's witness is the proof."""
    body = Source(folder / WITNESS, (folder / WITNESS).read_bytes()).functions[-1].body
    return replace(settings, ranker=_Imitation([core(node) for node in body.walk() if node.kind == "statement"]))


@dataclass(frozen=True)
class _Imitation(BySize):
    steps: Sequence[Node]
    name: str = "imitation"

    async def prepare(self) -> None:
        """It has nothing to load."""

    def hunches(self, goal: Goal, moves: Sequence[Move]) -> Mapping[Move, int]:
        return {}

    def clause_priors(self, clauses: Mapping[Step, Cues]) -> Sequence[float]:
        return [step.prior for step in clauses]

    def retrieve(self, goal: Goal, premises: Sequence[Premise]) -> Sequence[Premise]:
        called = {*map(head, self.steps)}
        return [premise for premise in premises if premise.lemma.name in called]

    async def priors(self, goal: Goal, moves: Sequence[Move]) -> Sequence[float]:
        """A call must have the proof's arguments, and any other step the form of one of the proof's."""

        def plain(call: Node) -> Node:
            return call.map(lambda kid: simplify(normalize(kid, goal.env)))

        calls, forms = [plain(step) for step in self.steps if form(step) == "call"], {*map(form, self.steps)}

        def follows(node: Node) -> bool:
            if form(node) != "call":
                return form(node) in forms
            return any(head(call) == head(node) and match(call, plain(node), (), {}) is not None for call in calls)

        return [max(move.prior, 0.6) if follows(core(move.statement)) else DEFERRED / 2 for move in moves]
