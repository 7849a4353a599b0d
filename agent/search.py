"""The search for one function's proof: propose, select, and propose again from what was refuted."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.loops.walk import Walk
from verus_agent.agent.selection import Selection, select
from verus_agent.agent.shrink import Shrinker
from verus_agent.verus_adapter.budget import Clock
from verus_agent.verus_adapter.checker import Checker, Unsupported
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.steps import Step

_ATTEMPTS = 3
Proof = tuple[Step, ...]


@dataclass(frozen=True)
class Found:
    proofs: Sequence[Proof]  # smallest first; the others are for when the gate disagrees with the checker
    partial: Proof = ()  # steps that hold but do not suffice
    timed_out: bool = False


@dataclass(frozen=True)
class Search:
    definitions: Definitions
    checkers: Sequence[Checker]  # each stands in when the one before cannot handle a function
    seconds: float
    seed: int
    say: Callable[[Target, str], None]

    async def run(self, target: Target) -> Found:
        clock, walk, selection = Clock(self.seconds), Walk(target, self.definitions), Selection()
        checkers, steps, shrinker = list(self.checkers), list[Step](), None
        with clock.scope:
            attempt = 0
            while attempt < _ATTEMPTS and not shrinker:
                proposed = self._ordered(walk.propose(selection.refuted))
                known = set(steps)
                if attempt and known.issuperset(proposed):
                    break
                # What held before stays, so that clauses of different attempts can combine.
                steps = list(dict.fromkeys([*proposed, *(s for s in steps if s in selection.survivors)]))
                self.say(target, f"checking {len(steps)} candidates")
                try:
                    async with checkers[0].open(target, steps, clock) as board:
                        await select(board, selection)
                        if selection.proves:
                            self.say(target, "shrinking")
                            shrinker = Shrinker(steps, selection.survivors)
                            clock.charge(-self.seconds)  # a proof found at the deadline still deserves it
                            await shrinker.run(board)
                    attempt += 1
                except Unsupported:
                    if len(checkers := checkers[1:]) == 0:
                        break

        def in_order(chosen: frozenset[Step]) -> Proof:
            return tuple(step for step in steps if step in chosen)

        proofs = [in_order(proof) for proof in reversed(shrinker.history)] if shrinker else []
        return Found(proofs, in_order(selection.survivors), clock.scope.cancelled_caught and not proofs)

    def _ordered(self, steps: list[Step]) -> list[Step]:
        """Seed 0 keeps the tactics' priors. Any other nudges them, and so may end in another proof."""
        if not self.seed:
            return steps
        noise = random.Random(self.seed)
        return [Step(s.role, s.anchor, s.code, s.needs, s.tactic, s.prior * noise.uniform(0.9, 1.1)) for s in steps]

    async def reshrink(self, target: Target, proof: Proof) -> Proof:
        """Shrinks with the most faithful checker."""
        clock, shrinker = Clock(self.seconds), Shrinker(proof, frozenset(proof))
        with clock.scope:
            async with self.checkers[-1].open(target, proof, clock) as board:
                await shrinker.run(board)
        return tuple(step for step in proof if step in shrinker.best)
