"""One loop with all that a tactic may ask about it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import FALSE, TRUE, free_terms, length, negate, root, substitute, value_of, view
from verus_agent.agent.loops.execution import Path
from verus_agent.agent.loops.facts import Facts
from verus_agent.agent.loops.shape import Counter, Shape
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.syntax.tree import NONE, Node, names
from verus_agent.verus_adapter.ty import BOOL

type Guess = tuple[Node, float]  # a claim and its prior


@dataclass(frozen=True)
class Site:
    shape: Shape
    facts: Facts  # on entry
    goals: Sequence[Node]  # what should hold once the loop has ended
    early_goals: Sequence[Node]  # what should hold where it returns
    outer: Site | None
    definitions: Definitions
    snapshot: Callable[[Node], Node]  # names a place's value on entry
    refuted: Sequence[tuple[Guess, Kind]] = ()  # in an earlier attempt

    @property
    def env(self) -> Env:
        return self.shape.env

    @cached_property
    def counters(self) -> list[Counter]:
        return [replace(c, start=c.start or next(iter(self.initial(c.term)), NONE)) for c in self.shape.counters]

    @cached_property
    def indices(self) -> list[Counter]:
        """The counters that say how far the loop has come."""
        accessed = [access[1] for path in self.shape.paths for access in path.accesses]
        found = [c for c in self.counters if c.stop or (c.term.kind != "method" and any(c.term in i for i in accessed))]
        return (found or [counter for counter in self.counters if counter.step])[:3]

    @cached_property
    def flags(self) -> list[Node]:
        return [place for place in self.shape.changed if self.env.type_of(place) == BOOL]

    def initial(self, term: Node) -> list[Node]:
        """Terms that do not change and may equal this one on entry, likeliest first."""
        if term in self.flags:
            return [value for claim, value in ((term, TRUE), (negate(term), FALSE)) if claim in self.facts.priors]
        found = []
        for value in self.facts.values(term):
            equal = [value] if value_of(value) is not None else [value, *self.facts.values(value)]
            fixed = [other for other in equal if not self.shape.varies(other)]
            found += sorted(fixed, key=lambda other: value_of(other) is None)[:1]
        return list(dict.fromkeys(found))[:2]

    def before(self, term: Node) -> Node:
        """The term's value on entry, through a ghost snapshot if it has no name."""
        places = {place: self.snapshot(place) for place in self.shape.changed if place in term}
        views = {view(place): name for place, name in places.items() if not name.text.startswith("old(")}
        return term.replace(views | places)

    def entry_value(self, term: Node) -> Node:
        return next(iter(self.initial(term)), None) or self.before(term)

    def limits(self, counter: Counter) -> list[Node]:
        """Terms that the counter may end on, including the length of what it indexes."""
        ends = self.facts.aliases(counter.stop) if counter.stop else []
        return list(dict.fromkeys([*ends, *map(length, self.traversed(counter))]))

    def traversed(self, counter: Counter) -> list[Node]:
        accesses = [access for path in self.shape.paths for access in path.accesses]
        accesses += (part for claim in self.shape.guard for part in claim.walk() if part.kind == "index")
        found = [access[0] for access in accesses if counter.term in access[1]]
        ends = self.facts.aliases(counter.stop) if counter.stop else []
        found += (end[0] for end in ends if end.is_("method", "len"))
        return list(dict.fromkeys(sequence[0] if sequence.kind == "view" else sequence for sequence in found))

    def evaluations(self, term: Node) -> Iterator[Node]:
        """The term with what it reads replaced by what that may be known to hold, likeliest first."""
        atoms = [part for part in dict.fromkeys(free_terms(term)) if part.kind == "index"]
        options = [[v for v in self.facts.values(atom) if not self.shape.varies(v)][:2] or [atom] for atom in atoms]
        for chosen in itertools.islice(itertools.product(*options), 3):
            yield simplify(substitute(term, dict(zip(atoms, chosen, strict=True))))

    @cached_property
    def live_rounds(self) -> list[Path]:
        """The rounds whose conditions the likeliest facts do not rule out."""
        live = [p for p in self.shape.rounds if all(next(self.evaluations(c)) != FALSE for c in p.conditions)]
        return live or self.shape.rounds

    def is_fixed(self, term: Node, *but: Node) -> bool:
        """Whether nothing in the term changes, apart from the given parts."""
        masked = term.replace(dict.fromkeys(but, TRUE))
        return "?" not in names(masked) and not any(
            root(place).text in names(masked) and place in masked for place in self.shape.changed
        )
