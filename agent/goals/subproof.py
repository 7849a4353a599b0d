"""The proof of one closed goal, lifted out of its graph so that it can serve another."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from verus_agent.agent.goals.goal import Move
from verus_agent.agent.goals.graph import Place, Vertex
from verus_agent.agent.logic.terms import var
from verus_agent.agent.tactics.statements import block
from verus_agent.verus_adapter.steps import Role, Step, nested, with_declarations
from verus_agent.verus_adapter.syntax.tree import NONE, Node


@dataclass(frozen=True)
class SubProof:
    place: Place
    steps: tuple[Step, ...]

    @classmethod
    def of(cls, vertex: Vertex, order: Sequence[Step]) -> SubProof:
        """With the statements further out that it relies on."""
        around = list(vertex.lineage())
        cuts = {other.step: other for other in around[-1].descendants() if not other.is_open}
        used = {*(vertex.proof or ()), *vertex.relies}.difference(other.step for other in around)
        for step in reversed(order):
            if step in used and step in cuts:
                used.update(cuts[step].proof or (), cuts[step].relies.difference(other.step for other in around))
        place = vertex.places[-1]
        return cls(
            place, tuple(s for s in order if s in used and s.role is Role.STATEMENT and s.anchor == place.anchor)
        )

    def within(self, kept: Collection[Step]) -> SubProof:
        return SubProof(self.place, tuple(step for step in self.steps if step in kept))

    def declarations(self, role: Role) -> list[Step]:
        return [step for step in with_declarations(self.steps) if step.role is role]

    @property
    def statements(self) -> tuple[Node, ...]:
        known = self.place.goal.env.variables
        return nested([*(s for s in self.declarations(Role.GHOST) if s.code[0].text not in known), *self.steps])

    def at(self, equal: Place) -> Move:
        """The same proof, in the names of an equal goal."""
        pairs = zip(self.place.fingerprint.variables, equal.fingerprint.variables, strict=True)
        body = block(*self.statements).replace({var(old): var(new) for old, new in pairs})
        return Move(
            body[0] if len(body.kids) == 1 else body,
            0.95,
            measure=next((step.code for step in self.declarations(Role.INDUCTION)), NONE),
            elaborated=True,
            helpers=tuple(step.code for step in self.declarations(Role.LEMMA)),
            tactic="sharing",
        )
