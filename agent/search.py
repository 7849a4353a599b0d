"""The search for one function's proof: first its loops' clauses, then statements for what they leave open."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from verus_agent.agent.goals.expansion import Expander
from verus_agent.agent.goals.goal import Setting
from verus_agent.agent.goals.graph import Graph
from verus_agent.agent.goals.roots import loop_openers, root_goals
from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.loops.walk import Walk
from verus_agent.agent.premises.index import Premises
from verus_agent.agent.selection import Selection, select
from verus_agent.agent.shrink import Shrinker
from verus_agent.verus_adapter.budget import Clock
from verus_agent.verus_adapter.checker import Board, Checker, Unsupported
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.steps import Step, without
from verus_agent.verus_adapter.survey import Survey
from verus_agent.verus_adapter.syntax.tree import Node

_ATTEMPTS = 3
_BREADTHS = (1, 2, 3)  # a graph that is exhausted with time to spare starts again, wider
Proof = tuple[Step, ...]


@dataclass(frozen=True)
class Found:
    proofs: Sequence[Proof]  # smallest first; the others are for when the gate disagrees with the checker
    partial: Proof = ()  # steps that hold but do not suffice
    timed_out: bool = False
    seconds_left: float = 0.0


@dataclass(frozen=True)
class Search:
    survey: Survey
    definitions: Definitions
    premises: Premises
    checkers: Sequence[Checker]  # each stands in when the one before cannot handle a function
    seconds: float
    seed: int
    say: Callable[[Target, str], None]

    async def run(self, target: Target, seconds: float, banned: Collection[Step] = ()) -> Found:
        attempt = _Attempt(self, target, Clock(seconds), Walk(target, self.definitions), banned)
        with attempt.clock.scope:
            for checker in self.checkers:
                with contextlib.suppress(Unsupported):
                    await attempt.invariants(checker)
                    await attempt.statements(checker)
                    break
        return attempt.result()

    async def reshrink(self, target: Target, proof: Proof) -> Proof:
        """Shrinks with the most faithful checker."""
        clock, shrinker = Clock(self.seconds), Shrinker(proof, frozenset(proof))
        with clock.scope:
            async with self.checkers[-1].open(target, proof, clock) as board:
                await shrinker.run(board)
        return tuple(step for step in proof if step in shrinker.best)


@dataclass
class _Attempt:
    """Holds the best so far, since the clock may stop it at any point."""

    search: Search
    target: Target
    clock: Clock
    walk: Walk
    banned: Collection[Step]  # they held in replay and failed at the gate
    seconds_left: float = 0.0
    steps: list[Step] = field(default_factory=list)
    selection: Selection = field(default_factory=Selection)
    shrinker: Shrinker | None = None

    @cached_property
    def setting(self) -> Setting:
        return Setting(self.target, self.search.definitions, self.search.premises, self.walk.ghosts.taken)

    async def invariants(self, checker: Checker) -> None:
        """Loop clauses and measures depend on one another, so they are selected as one pool."""
        for attempt in range(_ATTEMPTS):
            if self.shrinker:
                return
            proposed = self._nudged(without(self.walk.propose(self.selection.refuted), self.banned))
            if not proposed or (attempt and set(self.steps).issuperset(proposed)):
                return
            if attempt:  # a clause may have fallen for want of a lemma, or because a definition was closed
                proposed += without(loop_openers(self.setting, self.walk), self.banned)
            # What held before stays, so that clauses of different attempts can combine.
            self.steps = list(dict.fromkeys([*proposed, *(s for s in self.steps if s in self.selection.survivors)]))
            self.search.say(self.target, f"checking {len(self.steps)} candidates")
            async with checker.open(self.target, self.steps, self.clock) as board:
                await select(board, self.selection)
                if self.selection.proves:
                    await self._shrink(board, self.selection.survivors)

    async def statements(self, checker: Checker) -> None:
        """Whatever the invariants leave open becomes a goal."""
        search, base = self.search, [step for step in self.steps if step in self.selection.survivors]
        tried: set[Node] = set()
        for breadth in _BREADTHS:
            if self.shrinker:
                return
            setting = replace(self.setting, breadth=breadth, taken=set(self.setting.taken))
            roots = root_goals(setting, self.walk, search.survey.failing[self.target])
            graph, earlier = Graph(roots, Expander(self.walk.ghosts.declarations)), frozenset(tried)
            while not self.shrinker and graph.grow():
                self.steps = without(dict.fromkeys([*base, *graph.root.steps()]), self.banned)
                if earlier.issuperset(step.code for step in self.steps):
                    break
                tried.update(step.code for step in self.steps)
                search.say(self.target, f"checking {len(self.steps)} steps")
                async with checker.open(self.target, self.steps, self.clock) as board:
                    if (proof := await graph.check(board, frozenset(base).intersection(board.steps))) is not None:
                        await self._shrink(board, proof)

    async def _shrink(self, board: Board, proof: frozenset[Step]) -> None:
        self.search.say(self.target, "shrinking")
        self.shrinker = Shrinker(self.steps, proof)
        self.seconds_left = self.clock.remaining
        self.clock.charge(-self.search.seconds)  # a proof found at the deadline still deserves it
        await self.shrinker.run(board)

    def _nudged(self, steps: list[Step]) -> list[Step]:
        """Seed 0 keeps the tactics' priors. Any other varies them, and so may end in another proof."""
        noise = random.Random(self.search.seed)
        return (
            [replace(step, prior=step.prior * noise.uniform(0.9, 1.1)) for step in steps] if self.search.seed else steps
        )

    def result(self) -> Found:
        def in_order(chosen: frozenset[Step]) -> Proof:
            return tuple(step for step in self.steps if step in chosen)

        proofs = [in_order(proof) for proof in reversed(self.shrinker.history) if proof] if self.shrinker else []
        options = list(dict.fromkeys([*proofs[:1], *proofs[len(proofs) // 2 :][:1], *proofs[-1:]]))
        timed_out = self.clock.scope.cancelled_caught and not proofs
        return Found(options, in_order(self.selection.survivors), timed_out, self.seconds_left)
