"""Turns the tactics' guesses about one loop into well-formed steps at the right anchors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from verus_agent.agent.logic.elaborate import elaborate
from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.terms import var
from verus_agent.agent.loops.ghosts import Ghosts
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.agent.tactics.exits import at_break
from verus_agent.agent.tactics.loop_hints import Place, hints
from verus_agent.agent.tactics.measures import measures
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.syntax.tree import Node, bound_names, clauses, names

_MOST_INVARIANTS = 110  # for one loop: each costs lowering time, and slows every check


@dataclass(frozen=True)
class Placement:
    target: Target
    site: Site
    env: Env
    ghosts: Ghosts
    gap: Anchor
    elaborated: dict[tuple[int, Anchor, Node], Node | None]  # shared by all of a function's walks

    @property
    def _loop(self) -> Node:
        return self.site.shape.node

    def _step(self, role: Role, anchor: Anchor, guess: Guess, tactic: str) -> Step | None:
        if (key := (self._loop.start, anchor, guess[0])) not in self.elaborated:
            in_body = anchor.start == self._loop[2].start
            env = self.site.shape.entry.env.bind(self.env.variables) if in_body else self.env
            self.elaborated[key] = elaborate(guess[0], env)
        if (code := self.elaborated[key]) is None:
            return None
        needs = list(self.ghosts.needs(code, self.env, self.gap))
        prior = guess[1] * 0.8 ** len(needs)  # a proof is plainer without ghost variables
        iterator = self.site.shape.iterator
        if iterator in names(code) and not self._loop[0][2]:
            needs.append(Step(Role.ITERATOR, Anchor(self._loop.start), var(iterator)))
        return Step(role, anchor, code, tuple(needs), tactic, prior)

    def written(self, guesses: Mapping[Node, tuple[float, str]]) -> dict[Step, Guess]:
        """Those that can be, as invariants."""
        placed: dict[Step, Guess] = {}
        for claim, (prior, tactic) in guesses.items():
            if step := self._step(Role.INVARIANT, Anchor(self._loop.start), (claim, prior), tactic):
                placed.setdefault(step, (claim, prior))
        return placed

    def invariants(self, written: Mapping[Step, Guess]) -> dict[Step, Guess]:
        """The likeliest, and weaker forms of those that a `break` may spoil."""
        shape, anchor = self.site.shape, Anchor(self._loop.start)
        best = set(sorted(written, key=lambda step: -step.prior)[:_MOST_INVARIANTS])
        placed = {step: guess for step, guess in written.items() if step in best}
        if shape.breaks and self._allows_ensures:
            for step, (claim, prior) in list(placed.items()):
                if any(path.read(claim) != claim for path in shape.breaks):
                    weaker = Step(
                        Role.INVARIANT_EXCEPT_BREAK,
                        anchor,
                        step.code,
                        step.needs,
                        step.tactic,
                        step.prior * 0.9,
                    )
                    placed[weaker] = claim, prior
        return placed

    @property
    def _allows_ensures(self) -> bool:
        return not self.target.function.has_attribute("loop_isolation") or self.target.function.has_attribute(
            "allow_complex_invariants"
        )

    def others(self, invariants: Sequence[Node]) -> Iterator[Step]:
        """The loop's `ensures`, measures and hints."""
        anchor, found = Anchor(self._loop.start), []
        if self.site.shape.breaks and self._allows_ensures:
            found += [self._step(Role.ENSURES, anchor, guess, "exits") for guess in at_break(self.site)]
        exempt = self.target.function.may_diverge
        if self._loop.kind != "for" and not exempt and not clauses(self._loop[1], "decreases"):
            found += [self._step(Role.DECREASES, anchor, guess, "measures") for guess in measures(self.site)]
        anchors = {
            Place.BEFORE: self.gap,
            Place.START: Anchor(self._loop[2].start, 0),
            Place.AFTER: Anchor(self.gap.start, self.gap.index + 1),
        }
        local = {self.site.shape.iterator, *bound_names(self._loop[0])}
        for place, statement, prior in hints(self.site, invariants):
            in_scope = place is Place.START or not local & names(statement)
            if in_scope and (place is not Place.AFTER or self._has_after):
                found.append(self._step(Role.STATEMENT, anchors[place], (statement, prior), "hints"))
        yield from filter(None, found)

    @property
    def _has_after(self) -> bool:
        """Whether the loop is a statement of its own, rather than a value."""
        block = next(n for n in self.target.function.body.walk() if n.kind == "block" and n.start == self.gap.start)
        return self._loop.kind != "loop" or self.gap.index + 1 < len(block.kids)
