"""The AND-OR graph of one function's goals, grown best first and checked a whole round at a time.

A goal closes when its own obligation holds with some of its moves in place (OR); a move that is a cut holds
only once the goal in its hole has closed (AND). Only moves that hold are ever switched on, so a closed goal
is a checked sub-proof.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from verus_agent.agent.goals.expansion import Expander
from verus_agent.agent.goals.goal import Goal
from verus_agent.agent.selection import houdini
from verus_agent.verus_adapter.checker import Board
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Anchor, Step

_ROUND = 160  # new steps in one Verus run
_LIKELY = 0.6
_DEEPEST = 7
_OPENERS = ("reveals", "broadcasts")  # tactics whose statements every other may need
_NOTHING = frozenset[Step]()


@dataclass(eq=False)
class Vertex:
    goals: Sequence[tuple[Anchor, Goal]]  # several only at the root
    step: Step | None
    priority: float
    parent: Vertex | None = None
    early: bool = False  # written before its parent's leaves
    leaves: list[Step] = field(default_factory=list)
    children: list[Vertex] = field(default_factory=list)
    expanded: bool = False
    failed_bare: bool = False
    stale: bool = True  # something at or below it is unchecked
    sifted: bool = False
    proof: frozenset[Step] | None = None  # what closed it, its own step included

    def open_vertices(self) -> Iterator[Vertex]:
        if self.proof is None:
            yield self
            for child in self.children:
                yield from child.open_vertices()

    def steps(self) -> Iterator[Step]:
        """In the order in which they are written."""
        if self.step:
            yield self.step
        yield from (leaf for leaf in self.leaves if leaf.tactic in _OPENERS)
        yield from (step for child in self.children if child.early for step in child.steps())
        for leaf in self.leaves:
            yield from filter(None, (leaf, leaf.plainer)) if leaf.tactic not in _OPENERS else ()
        yield from (step for child in self.children if not child.early for step in child.steps())


class Graph:
    def __init__(self, roots: Sequence[tuple[Anchor, Goal]], expander: Expander) -> None:
        self.root, self._expander = Vertex(roots, None, 1.0, failed_bare=True), expander

    def grow(self) -> bool:
        """Expands the most promising open goals. False when none is left."""
        order = itertools.count()

        def entry(vertex: Vertex) -> tuple[float, int, Vertex]:
            # A goal that has not been tried yet may well need no proof.
            return -vertex.priority * (1 if vertex.failed_bare else 0.7), next(order), vertex

        queue = [entry(vertex) for vertex in self.root.open_vertices() if not vertex.expanded]
        heapq.heapify(queue)
        added = 0
        while queue and added < _ROUND:
            vertex = heapq.heappop(queue)[-1]
            added += self._expand(vertex)
            if len(vertex.children) <= 6:  # among many, first find out which fail
                for child in vertex.children:
                    heapq.heappush(queue, entry(child))
        return added > 0

    def _expand(self, vertex: Vertex) -> int:
        vertex.expanded, above = True, list[Vertex]()
        link: Vertex | None = vertex
        while link:
            link.stale = True
            above.append(link)
            link = link.parent
        seen = {leaf.code for outer in above for leaf in outer.leaves}
        posed = {goal.claims for outer in above for _, goal in outer.goals}
        for anchor, goal in vertex.goals if len(above) <= _DEEPEST else ():
            if vertex.step and not goal.claims:
                continue
            for step, subgoal, early in self._expander.expand(goal, anchor, vertex.step):
                if subgoal is None and step.code not in seen:
                    vertex.leaves.append(step)
                elif subgoal and (subgoal.claims not in posed or subgoal.new_facts or not subgoal.claims):
                    vertex.children.append(
                        Vertex([(anchor, subgoal)], step, vertex.priority * step.prior, vertex, early)
                    )
        return len(vertex.leaves) + len(vertex.children)

    async def check(self, board: Board, base: frozenset[Step]) -> frozenset[Step] | None:
        """The steps that prove the function, if the graph now holds a proof."""
        _drop_uncompiled(self.root, set(board.steps))
        await _Round(board).close(self.root, base)
        return None if self.root.proof is None else self.root.proof | base


def _drop_uncompiled(vertex: Vertex, compiled: set[Step]) -> None:
    vertex.leaves = [leaf for leaf in vertex.leaves if leaf in compiled]
    vertex.children = [child for child in vertex.children if child.step in compiled]
    for child in vertex.children:
        _drop_uncompiled(child, compiled)


@dataclass(frozen=True)
class _Round:
    board: Board

    async def _failure(self, vertex: Vertex, on: frozenset[Step]) -> Kind | None:
        if vertex.step is None:
            return None if await self.board.support(on) is not None else Kind.OTHER
        return (await self.board.refute(on, {vertex.step})).get(vertex.step)

    async def close(self, vertex: Vertex, outside: frozenset[Step]) -> None:
        own = frozenset([vertex.step] if vertex.step else [])
        on, vertex.stale = outside | own, False

        async def closes(inside: frozenset[Step]) -> Kind | None:
            failure = await self._failure(vertex, on | inside)
            if failure is None:
                vertex.proof = own | inside
                vertex.leaves = [leaf for leaf in vertex.leaves if leaf in inside]
                vertex.children = [child for child in vertex.children if child.step in inside]
            return failure

        if not vertex.failed_bare and await closes(_NOTHING) is None:
            return
        vertex.failed_bare = True
        if vertex.leaves and not vertex.sifted:
            vertex.sifted, bearable = True, _NOTHING
            likely = [leaf for leaf in vertex.leaves if leaf.prior >= _LIKELY]
            for tier in (likely, [leaf for leaf in vertex.leaves if leaf.prior < _LIKELY]):
                held = await houdini(self.board, tier, {}, on | bearable)
                failure = await closes(bearable | held) if held else Kind.OTHER
                if failure is None:
                    return
                bearable |= held if failure is not Kind.RESOURCE_LIMIT else _NOTHING
            vertex.leaves = [leaf for leaf in vertex.leaves if leaf in bearable]
        inside, gained = frozenset(vertex.leaves), False
        for child in sorted(vertex.children, key=lambda child: not child.early):
            if child.proof is None and (child.stale or gained):
                child.failed_bare &= not gained
                await self.close(child, on | inside)
                gained |= child.proof is not None
            inside |= child.proof or _NOTHING
        if gained:
            await closes(inside)
