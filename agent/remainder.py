"""What a search that found no proof leaves: its best draft, and the smallest goals that are open in it."""

from collections.abc import Iterator
from dataclasses import dataclass

from verus_agent.agent.episode import Episode, Proof
from verus_agent.agent.goals.graph import Plan, Vertex
from verus_agent.agent.goals.subproof import SubProof
from verus_agent.agent.logic.terms import both, implies
from verus_agent.verus_adapter.steps import Role, Step
from verus_agent.verus_adapter.syntax.printer import show


@dataclass(frozen=True)
class OpenGoal:
    claim: str
    assuming: tuple[str, ...]  # the cases and ranges around it
    established: tuple[str, ...]  # the goals beside it and around it that have closed


@dataclass(frozen=True)
class Remainder:
    invariants: tuple[str, ...] = ()  # that hold
    goals: tuple[OpenGoal, ...] = ()
    draft: Proof = ()  # each open goal is an assertion that fails


def remainder(episode: Episode) -> Remainder:
    invariants = tuple(show(step.code) for step in episode.base if step.role is Role.INVARIANT)
    if not episode.graphs:
        return Remainder(invariants, (), episode.base)
    root = max(episode.graphs, key=lambda root: root.closure)
    order, kept, goals = list(root.steps(whole=True)), set[Step | None](), []
    for vertex in _open(root):
        plan = _plan(vertex)
        kept.add(vertex.step)
        for step in plan.relies if plan else ():
            kept.add(step)
        for part in vertex.children:
            if part.proof and (part.step in kept or (plan and part in plan.parts and len(part.proof) > 1)):
                kept.update([part.step], SubProof.of(part, order).steps)
        if not plan and vertex.step and vertex.places[0].goal.claims:
            goals.append(_described(vertex))
    goals.sort(key=lambda goal: len(goal.claim))
    return Remainder(invariants, tuple(goals), (*episode.base, *episode.granted, *(s for s in order if s in kept)))


def _plan(vertex: Vertex) -> Plan | None:
    """A guessed cut may be false, so it shows only once part of it is proved. A decomposition loses nothing."""
    plans = [
        plan
        for plan in vertex.plans
        if plan.closure or all(part.step and part.step.tactic == "decompose" for part in plan.parts)
        if any(part.is_open for part in plan.parts)
    ]
    return max(plans, key=lambda plan: plan.closure, default=None)


def _open(vertex: Vertex) -> Iterator[Vertex]:
    yield vertex
    for part in plan.parts if (plan := _plan(vertex)) else ():
        yield from _open(part) if part.is_open else ()


def _described(vertex: Vertex) -> OpenGoal:
    around = [outer for outer in vertex.lineage() if outer.parent]
    goals = [outer.places[0].goal for outer in reversed(around)]
    plans = filter(None, (_plan(outer.parent) for outer in around if outer.parent))
    closed = (part.places[0].goal for plan in plans for part in plan.parts if not part.is_open)
    return OpenGoal(
        show(goals[-1].claims[0]),
        tuple(show(fact) for goal in goals for fact in goal.facts[: goal.new_facts]),
        tuple(show(implies(both(goal.facts[: goal.new_facts]), claim)) for goal in closed for claim in goal.claims),
    )
