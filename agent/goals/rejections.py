"""The error store: each move that the checker turned down, and why. Repair reads it."""

from collections import defaultdict
from dataclasses import dataclass

from verus_agent.agent.goals.graph import Vertex
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Step


@dataclass(frozen=True)
class Rejection:
    step: Step
    kind: Kind
    message: str = ""  # the compiler's
    would_close: bool = False  # the goal, had it held


class Rejections:
    def __init__(self) -> None:
        self._by_goal: dict[Vertex, dict[Step, Rejection]] = defaultdict(dict)

    def add(self, vertex: Vertex, rejection: Rejection) -> None:
        self._by_goal[vertex][rejection.step] = rejection

    def at(self, vertex: Vertex) -> dict[Step, Rejection]:
        return self._by_goal[vertex]
