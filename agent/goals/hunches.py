"""Tries a ranker's guesses at the whole proof, each in one check. One that fails leaves the graph as it was."""

from collections.abc import Iterator

from verus_agent.agent.goals.graph import Vertex
from verus_agent.agent.goals.planning import Steps
from verus_agent.verus_adapter.checker import Board
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Step, without

_MENDS = 3  # times that a guess may lose its false steps and be checked again


async def follow(board: Board, root: Vertex, base: Steps) -> bool:
    """Whether a guess closed the root. Each guess has the steps of those before, less the ones that failed."""
    lowered, false = frozenset(board.steps), set[Step | None]()
    hunches = {step: guess for step, guess in _hunches(root) if step in lowered}
    for guess in sorted(set(hunches.values())):
        for _ in range(_MENDS):
            gone = {step for step, first in hunches.items() if first > guess or step in false}
            if not (steps := frozenset(without(hunches, gone))):
                break
            if not (faults := await board.faults(base | steps)):
                _settle(root, steps)
                return True
            if faults.get(None) is Kind.RESOURCE_LIMIT:
                return False
            if steps.isdisjoint(faults):
                break
            false.update(faults)
    return False


def _hunches(vertex: Vertex) -> Iterator[tuple[Step, int]]:
    """Of the goals that have not been tried with any move."""
    if not vertex.leaves and not any(child.failure or child.proof for child in vertex.children):
        yield from ((leaf, vertex.moves[leaf].hunch) for leaf in vertex.pending if vertex.moves[leaf].hunch)
        for child in vertex.children:
            if child.step and (guess := vertex.moves[child.step].hunch):
                yield child.step, guess
                yield from _hunches(child)


def _settle(vertex: Vertex, steps: Steps) -> Steps:
    """Which of the steps around it a goal uses is not known, so it is taken to rely on them all."""
    vertex.leaves, vertex.pending = [leaf for leaf in vertex.pending if leaf in steps], []
    inside = (_settle(child, steps) for child in vertex.children if child.step in steps)
    vertex.proof = steps.intersection([vertex.step, *vertex.leaves]).union(*inside)
    vertex.relies, vertex.stale = steps - vertex.proof, False
    return vertex.proof
