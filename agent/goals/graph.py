"""The AND-OR graph of one function's goals.

A goal closes when its own obligation holds with some of its moves in place (OR). A move that is a cut holds only once
the goal in its hole has closed, and a plan only once all its cuts do (AND). A closed goal is a checked
sub-proof: each step that it uses holds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from verus_agent.agent.goals.fingerprint import Fingerprint, fingerprint
from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.terms import FALSE
from verus_agent.agent.tactics.statements import assertion
from verus_agent.verus_adapter.checker import Board, Effort
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.syntax.tree import Node

OPENERS = ("reveals", "broadcasts")  # tactics whose statements every other may need


def probe(anchor: Anchor, parent: Step | None = None) -> Step:
    """Holds only if what comes before it is contradictory. No selection takes a step with its prior."""
    return Step(Role.STATEMENT, anchor, assertion(FALSE), tactic="probe", prior=-1, parent=parent)


@dataclass(eq=False)
class Place:
    """A goal, and the gap before which it stands."""

    anchor: Anchor
    goal: Goal
    prepared: Goal | None = None  # once moves have been asked for
    deferred: list[Move] = field(default_factory=list)  # too unlikely to be tried before the others have failed
    vertex: Vertex = field(init=False, repr=False)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return fingerprint(self.goal.claims, self.goal.facts, self.goal.env.variables)


@dataclass(frozen=True)
class Plan:
    """Cuts from which, as the checker found, their goal follows."""

    goal: Vertex
    parts: tuple[Vertex, ...]
    relies: frozenset[Step] = frozenset()  # the steps that hold, and that it uses as well

    @property
    def closure(self) -> float:
        return sum(part.closure for part in self.parts) / len(self.parts)

    @property
    def failed(self) -> bool:
        return any(part.failed for part in self.parts)


@dataclass(eq=False)
class Vertex:
    places: Sequence[Place]  # several only at the root
    step: Step | None = None
    parent: Vertex | None = None
    early: bool = False  # written before its parent's leaves
    twin: Vertex | None = None  # an equal goal, which is searched for both
    moves: dict[Step, Move] = field(default_factory=dict)  # all that were offered
    pending: list[Step] = field(default_factory=list)  # leaves not yet checked
    leaves: list[Step] = field(default_factory=list)  # those not refuted; one is verified once a closed goal uses it
    children: list[Vertex] = field(default_factory=list)
    plans: list[Plan] = field(default_factory=list)
    failure: Kind | None = None  # at its last check; None before the first
    stale: bool = True  # something at or below it is unchecked
    spent: bool = False  # the search has nothing more to offer it
    proof: frozenset[Step] | None = None  # what closed it, its own step included
    relies: frozenset[Step] = frozenset()  # the steps further out that its proof uses
    wishes: Sequence[Step] = ()  # at the root: invariants whose obligations it has as well as the program's

    def __post_init__(self) -> None:
        for place in self.places:
            place.vertex = self

    @property
    def is_open(self) -> bool:
        return self.proof is None

    @property
    def failed(self) -> bool:
        is_spent = self.is_open and self.spent and not self.stale
        return is_spent and all(child.failed for child in self.children if child.is_open)

    def exhaust(self, has_options: bool) -> None:
        """Says whether the search has more to offer it. While an equal goal is searched, it shares that one's fate."""
        self.spent = self.twin.failed if self.twin and self.twin.is_live else not has_options

    @property
    def is_live(self) -> bool:
        """Whether closing it could still matter."""
        return all(vertex.is_open for vertex in self.lineage())

    @property
    def closure(self) -> float:
        """How much of its proof is verified: the best of its plans, each the mean of its parts."""
        return max((plan.closure for plan in self.plans), default=0.0) if self.is_open else 1.0

    @property
    def best_plan(self) -> Plan | None:
        return max(self.plans, key=lambda plan: (not plan.failed, plan.closure), default=None)

    async def reasons(self, board: Board, on: frozenset[Step], effort: Effort) -> frozenset[Step] | Kind:
        """The steps from which its own obligations follow, or how they fail."""
        found = frozenset[Step]()
        for owner in (*self.wishes, self.step):
            if isinstance(reasons := await board.reasons(on, owner, effort), Kind):
                return reasons
            found |= reasons
        return found

    def lineage(self) -> Iterator[Vertex]:
        """Itself, then each goal around it."""
        yield self
        yield from self.parent.lineage() if self.parent else ()

    def descendants(self) -> Iterator[Vertex]:
        yield self
        for child in self.children:
            yield from child.descendants()

    def open_vertices(self) -> Iterator[Vertex]:
        if self.is_open:
            yield self
            for child in self.children:
                yield from child.open_vertices()

    def touch(self) -> None:
        for vertex in self.lineage():
            vertex.stale = True

    def in_sight(self) -> Iterator[Step]:
        """The leaves that are written before its hole ends."""
        early = False
        for vertex in self.lineage():
            yield from (leaf for leaf in (*vertex.leaves, *vertex.pending) if not early or leaf.tactic in OPENERS)
            early = vertex.early

    def gains(self, anchor: Anchor, most: int) -> tuple[Node, ...]:
        """What the likeliest of its lemma calls give."""
        calls = [leaf for leaf in (*self.leaves, *self.pending) if leaf.anchor == anchor and self.moves[leaf].gives]
        return tuple(self.moves[leaf].gives for leaf in sorted(calls, key=lambda leaf: -leaf.prior)[:most])

    def steps(self, *, whole: bool = False) -> Iterator[Step]:
        """In the order in which they are written. Unless `whole`, less those that the next check cannot need."""
        if self.step:
            yield self.step
        busy = self.stale and self.is_open
        if not (whole or busy or not self.is_open or (self.parent and self.parent.stale)):
            return
        leaves = [leaf for leaf in (*self.leaves, *self.pending) if self.proof is None or leaf in self.proof]
        children = [
            child
            for child in self.children
            if (child.step in self.proof if self.proof is not None else whole or busy or not child.is_open)
        ]
        yield from (leaf for leaf in leaves if leaf.tactic in OPENERS)
        yield from (step for child in children if child.early for step in child.steps(whole=whole))
        for leaf in leaves:
            yield from filter(None, (leaf, leaf.plainer)) if leaf.tactic not in OPENERS else ()
        yield from (step for child in children if not child.early for step in child.steps(whole=whole))
        if busy and self.moves and not whole:
            yield from (probe(place.anchor, self.step) for place in self.places)
