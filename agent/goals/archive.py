"""Drafts, and the archive that keeps the best draft of each kind, so that one approach cannot starve the others."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from verus_agent.agent.goals.graph import Plan, Vertex

type Cell = tuple[int, str, str]  # depth bin, dominant tactic, and the first schema used


@dataclass(frozen=True)
class Draft:
    """A partial proof: the best one that goes through a given plan."""

    root: Vertex
    chosen: Mapping[Vertex, Plan]

    @classmethod
    def through(cls, plan: Plan) -> Draft | None:
        """None if its goal is in no plan itself, so that nothing shows it to be of use."""
        chosen, vertex = {plan.goal: plan}, plan.goal
        while vertex.parent:
            above = [p for p in vertex.parent.plans if vertex in p.parts and not p.failed]
            if not above:
                return None
            vertex = vertex.parent
            chosen[vertex] = max(above, key=lambda p: p.closure)
        return cls(vertex, chosen)

    def parts(self, vertex: Vertex) -> tuple[Vertex, ...]:
        plan = self.chosen.get(vertex) or vertex.best_plan
        return plan.parts if plan and vertex.is_open else ()

    def closure(self, vertex: Vertex) -> float:
        parts = self.parts(vertex)
        return sum(map(self.closure, parts)) / len(parts) if parts else float(not vertex.is_open)

    def weights(self, vertex: Vertex, weight: float = 1.0) -> Iterator[tuple[Vertex, float]]:
        """Each goal with its share of the root's closure."""
        yield vertex, weight
        for part in (parts := self.parts(vertex)):
            yield from self.weights(part, weight / len(parts))

    def gains(self) -> dict[Vertex, float]:
        """How much closing each open goal would raise the closure, as a share of what is missing."""
        missing = 1 - self.closure(self.root) or 1
        return {v: weight * (1 - self.closure(v)) / missing for v, weight in self.weights(self.root) if v.is_open}

    @property
    def is_viable(self) -> bool:
        return all(vertex.is_open and not plan.failed for vertex, plan in self.chosen.items())

    @property
    def cell(self) -> Cell:
        vertices = [vertex for vertex, _ in self.weights(self.root)]
        tactics = Counter(part.step.tactic for plan in self.chosen.values() for part in plan.parts if part.step)
        schemas = (v.moves[leaf].premise for v in vertices for leaf in v.leaves if leaf.tactic == "schemas")
        return len(self.chosen).bit_length(), tactics.most_common(1)[0][0], next(schemas, "")


class Archive:
    def __init__(self, root: Vertex) -> None:
        self._root = root
        self.elites: dict[Cell, Draft] = {}

    def update(self) -> None:
        """Offers it the draft through each plan. A tie keeps the incumbent, unless that can go no further."""
        self.elites = {cell: draft for cell, draft in self.elites.items() if draft.is_viable}
        for plan in (plan for vertex in self._root.open_vertices() for plan in vertex.plans):
            if (draft := Draft.through(plan)) and draft.is_viable:
                incumbent = self.elites.setdefault(draft.cell, draft)
                if draft.closure(self._root) > incumbent.closure(self._root):
                    self.elites[draft.cell] = draft

    def gains(self) -> dict[Vertex, float]:
        """For each goal, the most that it is worth to any draft kept."""
        best = {self._root: 1.0}
        for draft in self.elites.values():
            for vertex, gain in draft.gains().items():
                best[vertex] = max(gain, best.get(vertex, 0))
        return best
