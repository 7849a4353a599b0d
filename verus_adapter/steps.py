"""A step is one insertion of proof text at one anchor. A proof is a sequence of steps."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from verus_agent.verus_adapter.syntax.layout import without_hole
from verus_agent.verus_adapter.syntax.tree import HOLE, Node


class Role(Enum):
    # Clauses, in the order that Verus demands.
    INVARIANT_EXCEPT_BREAK = "invariant_except_break"
    INVARIANT = "invariant"
    ENSURES = "ensures"
    DECREASES = "decreases"
    STATEMENT = "statement"
    # Declarations prove nothing and cannot be switched off. They come and go with the steps that need them.
    GHOST = "ghost"
    ITERATOR = "iterator"
    INDUCTION = "induction"  # the `decreases` of a function that only the proof makes recursive
    LEMMA = "lemma"  # a helper, written before the function

    @property
    def declares(self) -> bool:
        return self in (Role.GHOST, Role.ITERATOR, Role.INDUCTION, Role.LEMMA)


CLAUSES = (Role.INVARIANT_EXCEPT_BREAK, Role.INVARIANT, Role.ENSURES, Role.DECREASES)


@dataclass(frozen=True, order=True)
class Anchor:
    """A loop or function, by its first byte; or the gap before statement `index` of the block there."""

    start: int
    index: int = -1


@dataclass(frozen=True)
class Step:
    role: Role
    anchor: Anchor
    code: Node
    needs: tuple[Step, ...] = ()
    tactic: str = field(default="", compare=False)
    prior: float = field(default=0.5, compare=False)  # shrinking keeps the likelier of two that would do
    parent: Step | None = None  # the statement in whose hole it stands
    plainer: Step | None = field(default=None, compare=False)  # what to write instead, if that holds as well

    @cached_property
    def _hash(self) -> int:
        return hash((self.role, self.anchor, self.code, self.parent))

    def __hash__(self) -> int:
        return self._hash


def with_declarations(steps: Iterable[Step]) -> list[Step]:
    """The steps, each after its parent and whatever else it needs."""

    def expand(step: Step) -> Iterator[Step]:
        for needed in (step.parent, *step.needs) if step.parent else step.needs:
            yield from expand(needed)
        yield step

    return list(dict.fromkeys(part for step in steps for part in expand(step)))


def nested(steps: Iterable[Step]) -> tuple[Node, ...]:
    """Statements and ghost variables as whole statements, each with those of the others that stand in its hole."""
    inside: dict[Step | None, list[Step]] = defaultdict(list)
    steps = list(steps)
    for step in sorted(steps, key=lambda step: not step.role.declares):
        inside[step.parent if step.parent in steps else None].append(step)

    def fill(node: Node, step: Step) -> Node:
        if HOLE in node.kids:
            return node.with_kids(*map(whole, inside[step]))
        return node.map(lambda kid: fill(kid, step))

    def whole(step: Step) -> Node:
        if step.code.kind == "let":
            return Node("let", "", step.code.kids)
        return fill(step.code, step) if step in inside else without_hole(step.code)

    return tuple(map(whole, inside[None]))


def without(steps: Iterable[Step], gone: Collection[Step]) -> list[Step]:
    """The steps that neither are gone nor need one that is."""
    return [step for step in steps if not any(part in gone for part in with_declarations([step]))]
