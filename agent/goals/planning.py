"""Finds out which open cuts, and which leaves that fell short, would close a goal if they held."""

from collections.abc import Iterable
from dataclasses import dataclass

from verus_agent.agent.goals.goal import Move
from verus_agent.agent.goals.graph import Plan, Vertex, probe
from verus_agent.agent.goals.rejections import Rejection, Rejections
from verus_agent.agent.logic.terms import FALSE
from verus_agent.verus_adapter.checker import Board, Effort
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Step

_MOST_PLANS = 4
type Steps = frozenset[Step]


def is_part(cut: Step | Move) -> bool:
    """The parts of a goal make a plan only all together."""
    return cut.tactic == "decompose" and cut.prior >= 0.8


@dataclass(frozen=True)
class Planner:
    _board: Board
    _rejections: Rejections
    _lowered: Steps

    async def plan(self, vertex: Vertex, on: Steps, offered: Iterable[Step]) -> None:
        cuts = {child.step: child for child in vertex.children if child.step in self._lowered and child.step}
        planned = {part for plan in vertex.plans for part in plan.parts}
        waiting = [step for step, child in cuts.items() if child.is_open and not child.failed and child not in planned]
        if parts := [step for step in waiting if is_part(step)]:
            reasons = await vertex.reasons(self._board, on.union(parts), Effort.QUICK)
            needed = [step for step in parts if isinstance(reasons, Kind) or step in reasons] or parts
            done = [child for step, child in cuts.items() if step.tactic == "decompose" and not child.is_open]
            relies = frozenset[Step]() if isinstance(reasons, Kind) else reasons & on
            vertex.plans.append(Plan(vertex, (*done, *(cuts[step] for step in needed)), relies))
        hopes = {step: step for step in waiting if step.tactic != "decompose"}
        rejected = self._rejections.at(vertex)
        for leaf in offered:
            if leaf in rejected and rejected[leaf].kind is not Kind.RESOURCE_LIMIT:
                hopes[leaf] = leaf
            elif leaf in on and leaf.plainer in self._lowered and leaf.plainer and vertex.moves[leaf].wants:
                hopes[leaf.plainer] = leaf
        for _ in range(2 * _MOST_PLANS if vertex.failure is not Kind.RESOURCE_LIMIT else 1):
            reasons = await vertex.reasons(self._board, on.union(hopes), Effort.QUICK) if hopes else Kind.OTHER
            if isinstance(reasons, Kind) or not (used := [step for step in hopes if step in reasons]):
                return
            if len(vertex.plans) <= _MOST_PLANS and not await self._contradict(vertex, on, used):
                if all(step in cuts for step in used):
                    vertex.plans.append(Plan(vertex, tuple(cuts[step] for step in used), reasons & on))
                for leaf in (hopes[step] for step in used if step not in cuts):
                    kind = rejected[leaf].kind if leaf in rejected else Kind.PRECONDITION
                    self._rejections.add(vertex, Rejection(leaf, kind, would_close=True))
            del hopes[min(reversed(used), key=lambda step: step.prior)]

    async def _contradict(self, vertex: Vertex, on: Steps, assumed: list[Step]) -> bool:
        """A false step closes any goal."""
        false = probe(assumed[-1].anchor, vertex.step)
        if false not in self._lowered or vertex.places[0].goal.claims == (FALSE,):
            return False
        return not isinstance(await self._board.reasons(on.union(assumed, [false]), false, Effort.GLANCE), Kind)
