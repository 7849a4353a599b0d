"""One loop with all that a tactic may ask about it."""

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.intervals import Interval, Intervals, any_element
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import FALSE, TRUE, free_terms, length, negate, root, substitute, value_of, view
from verus_agent.agent.loops.execution import Path
from verus_agent.agent.loops.facts import Facts
from verus_agent.agent.loops.forecast import Forecast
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
    is_observed: bool = False  # false guesses are weeded out before Z3 sees them, so tactics can be generous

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

    @cached_property
    def _sure(self) -> list[Node]:
        """The facts that are no mere guesses. Those that compare with a number come from a forecast."""

        def is_sure(fact: Node, prior: float) -> bool:
            is_range = fact.is_("binary", "<=") and any(value_of(side) is not None for side in fact.kids)
            return prior >= 0.8 or (prior > 0.6 and (is_range or fact.kind == "quantifier"))

        own = [fact for fact, prior in self.facts.priors.items() if is_sure(fact, prior)]
        opened = (self.definitions.expose(fact, self.env) for fact in own if fact.kind == "call")
        return [*own, *opened, *(self.outer._lasting if self.outer else ())]

    @cached_property
    def _lasting(self) -> list[Node]:
        return [f for f in self._sure if (self.is_fixed(f) if f.kind == "quantifier" else not self.shape.varies(f))]

    @cached_property
    def intervals(self) -> Intervals:
        """On entry."""
        return Intervals(self.env).knowing(self._sure)

    @cached_property
    def forecast(self) -> Forecast:
        entry = {term: self.intervals.of(term) for term in self.shape.quantities}
        for sequence in dict.fromkeys(write.sequence for path in self.shape.rounds for write in path.writes):
            if self.env.type_of(sequence).element.is_integer and sequence.kind == "name":
                known = (
                    part for fact in self._sure for part in fact.walk() if part.kind == "index" and part[0] == sequence
                )
                finite = [found for found in map(self.intervals.of, known) if found.is_finite]
                entry[any_element(sequence)] = reduce(operator.or_, finite or [Interval(0, 0)])
        return Forecast.of(self.shape, entry, Intervals(self.env).knowing(self._lasting))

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
