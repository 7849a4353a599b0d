"""Checks what is new in a graph against one lowering, in program order, and propagates what closes."""

from __future__ import annotations

from collections.abc import Iterable

from verus_agent.agent.goals.graph import OPENERS, Plan, Vertex
from verus_agent.agent.goals.rejections import Rejection, Rejections
from verus_agent.agent.logic.terms import FALSE
from verus_agent.agent.selection import houdini
from verus_agent.verus_adapter.checker import Board, Effort
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Step

_LIKELY = 0.6
_FEW = 5  # leaves to fall back on, when all of them are too much for the solver
_MOST_PLANS = 4
Steps = frozenset[Step]


class Round:
    def __init__(self, board: Board, rejections: Rejections) -> None:
        self._board, self._rejections, self._lowered = board, rejections, frozenset(board.steps)
        self._unplanned: list[tuple[Vertex, Steps, list[Step]]] = []

    async def run(self, root: Vertex, base: Steps) -> None:
        await self._close(root, base)
        for vertex, on, offered in self._unplanned:
            if vertex.is_live:
                await self._plan(vertex, on, offered)

    async def _close(self, vertex: Vertex, outside: Steps) -> None:
        on, vertex.stale = outside.union([vertex.step] if vertex.step else []), False
        offered, vertex.pending = vertex.pending, []
        fresh = [child.step for child in vertex.children if child.step and child.failure is None and child.is_open]
        for step in (step for step in (*offered, *fresh) if step not in self._lowered):
            self._rejections.add(vertex, Rejection(step, Kind.OTHER, self._board.uncompiled.get(step, "")))
            vertex.children = [child for child in vertex.children if child.step != step or step not in fresh]
        offered = [leaf for leaf in offered if leaf in self._lowered]
        if vertex.failure is None and await self._closes(vertex, on):
            return
        for likely in (True, False):
            if await self._sift(vertex, on, [leaf for leaf in offered if (leaf.prior >= _LIKELY) == likely]):
                return
        gained = unlocked = False
        for child in sorted(vertex.children, key=lambda child: not child.early):
            if child.is_open and child.step in self._lowered and (child.stale or gained):
                child.failure = None if gained else child.failure
                await self._close(child, on | self._inside(vertex))
                gained |= not child.is_open
                unlocked |= not child.is_open and child.early and bool(child.proof != {child.step})
        if gained and await self._closes(vertex, on):
            return
        if offered or fresh or gained:
            self._unplanned.append((vertex, on, offered))
        for child in vertex.children if unlocked else ():  # a lemma that was waiting for that cut now applies
            for waiting in (v for v in child.open_vertices() if v is not child and not child.early):
                waiting.failure = None
                waiting.touch()

    def _inside(self, vertex: Vertex) -> Steps:
        return self._lowered.intersection([*vertex.leaves, *(s for c in vertex.children for s in c.proof or ())])

    async def _sift(self, vertex: Vertex, on: Steps, offered: list[Step]) -> bool:
        """Keeps the leaves that hold, as far as the solver can bear them. Says whether they close the goal."""
        refuted: dict[Step, Kind] = {}
        held = await houdini(self._board, offered, refuted, on | self._inside(vertex))
        for step, kind in refuted.items():
            self._rejections.add(vertex, Rejection(step, kind))
        before, kept = vertex.leaves, [leaf for leaf in offered if leaf in held]
        best = sorted(kept, key=lambda leaf: -leaf.prior)[:_FEW]
        for chosen in dict.fromkeys(filter(None, (tuple(kept), tuple(leaf for leaf in kept if leaf in best)))):
            vertex.leaves = [*before, *chosen]
            if await self._closes(vertex, on):
                return True
            if vertex.failure is not Kind.RESOURCE_LIMIT:
                break
            vertex.leaves = [*before, *(leaf for leaf in chosen if leaf.tactic == OPENERS[0] and leaf.prior > 0.8)]
        for leaf in (leaf for leaf in kept if leaf not in vertex.leaves):
            self._rejections.add(vertex, Rejection(leaf, Kind.RESOURCE_LIMIT))
        return False

    async def _closes(self, vertex: Vertex, on: Steps) -> bool:
        inside = self._inside(vertex)
        reasons = await self._board.reasons(on | inside, vertex.step, Effort.QUICK)
        if vertex.step is None and (reasons is Kind.RESOURCE_LIMIT or not isinstance(reasons, Kind)):
            if await self._board.support(on | inside) is not None:
                vertex.proof = inside
                return True
            reasons = reasons if isinstance(reasons, Kind) else Kind.OTHER
        if isinstance(reasons, Kind):
            vertex.failure = reasons
            return False
        assert vertex.step
        used = set(reasons)
        for child in sorted(vertex.children, key=lambda child: child.early, reverse=True)[::-1]:
            used |= (child.proof or set()) | child.relies if child.step in used else set()
        # A statement can help just by mentioning a term, which no unsat core shows.
        fewer = inside.intersection(used)
        if fewer != inside and not await self._board.refute(on | fewer, {vertex.step, *fewer}):
            inside = fewer
        vertex.proof, vertex.relies = inside | {vertex.step}, on.intersection(used)
        return True

    async def _plan(self, vertex: Vertex, outside: Steps, offered: Iterable[Step]) -> None:
        """Finds the open cuts, and the leaves that fell short, which would close the goal if they held."""
        on = outside | self._inside(vertex)
        cuts = {child.step: child for child in vertex.children if child.step in self._lowered and child.step}
        planned = {part for plan in vertex.plans for part in plan.parts}
        waiting = [step for step, child in cuts.items() if child.is_open and not child.failed and child not in planned]
        if parts := [step for step in waiting if step.tactic == "decompose" and step.prior >= 0.8]:
            reasons = await self._board.reasons(on.union(parts), vertex.step, Effort.QUICK)
            needed = [step for step in parts if isinstance(reasons, Kind) or step in reasons] or parts
            done = [child for step, child in cuts.items() if step.tactic == "decompose" and not child.is_open]
            relies = Steps() if isinstance(reasons, Kind) else reasons & on
            vertex.plans.append(Plan(vertex, (*done, *(cuts[step] for step in needed)), relies))
        hopes = {step: step for step in waiting if step.tactic != "decompose"}
        rejected = self._rejections.at(vertex)
        for leaf in offered:
            if leaf in rejected and rejected[leaf].kind is not Kind.RESOURCE_LIMIT:
                hopes[leaf] = leaf
            elif leaf in on and leaf.plainer in self._lowered and leaf.plainer and vertex.moves[leaf].wants:
                hopes[leaf.plainer] = leaf
        for _ in range(2 * _MOST_PLANS if vertex.failure is not Kind.RESOURCE_LIMIT else 1):
            reasons = await self._board.reasons(on.union(hopes), vertex.step, Effort.QUICK) if hopes else Kind.OTHER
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
        probe = vertex.probe(assumed[-1].anchor)
        if probe not in self._lowered or vertex.places[0].goal.claims == (FALSE,):
            return False
        return not isinstance(await self._board.reasons(on.union(assumed, [probe]), probe, Effort.GLANCE), Kind)
