"""What one round of a loop does, whatever surrounds it."""

from dataclasses import dataclass, replace
from functools import cached_property

from verus_agent.agent.logic.elaborate import without_casts
from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.linear import Linear, minus, plus
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import (
    ORDERS,
    UNKNOWN,
    ascending,
    at,
    between,
    binders,
    both,
    conjuncts,
    fresh,
    length,
    method,
    negate,
    number,
    op,
    quantify,
    root,
    substitute,
    value_of,
    var,
    view,
)
from verus_agent.agent.loops.execution import Executor, Path
from verus_agent.verus_adapter.syntax.tree import NONE, Node, bound_names, names
from verus_agent.verus_adapter.ty import OPAQUE, Ty


@dataclass(frozen=True)
class Counter:
    """An integer that moves one way only."""

    term: Node
    direction: int
    step: int | None  # if it is the same in every round
    start: Node = NONE
    stop: Node = NONE  # its value when the loop runs to its end

    def past(self, start: Node = NONE) -> tuple[Node, Node]:
        """The values that it has had, as a half-open range."""
        start = start or self.start or (number(0) if self.direction > 0 else UNKNOWN)
        return (start, self.term) if self.direction > 0 else (plus(self.term, 1), plus(start, 1))

    def over(self, kind: str, claim: Node, span: tuple[Node, Node], index: Node = NONE) -> Node:
        """Quantifies a claim about one round over the counter's values in `span`.

        The bound variable stands for `index`, by default the claim's own first, so that it is a trigger.
        """
        indices = [index] if index else [part[1] for part in claim.walk() if part.kind == "index"]
        k = var(fresh({part.text for node in (claim, *span) for part in node.walk()} | names(self.term)))
        low, high, value = *span, k
        for candidate in indices:
            if solved := (Linear.of(candidate) - Linear.of(k)).solve(self.term):
                value = solved
                if Linear.of(candidate).terms[self.term] < 0:
                    low, high = plus(high, -1), plus(low, -1)
                low, high = (plus(candidate.replace({self.term: end}), 0) for end in (low, high))
                claim = claim.replace({candidate: k})
                break
        ranges = [between(low, k, high)]
        if self.step and abs(self.step) > 1:
            stride = number(abs(self.step))
            ranges.append(simplify(op(op(value, "%", stride), "==", op(self.start or self.term, "%", stride))))
        return quantify(kind, binders(k.text), ranges, simplify(substitute(claim, {self.term: value})))


@dataclass(frozen=True)
class Shape:
    node: Node
    env: Env  # at the head of the loop
    guard: tuple[Node, ...]
    paths: tuple[Path, ...]
    entry: Path  # at the start of the body
    iteration: Counter | None = None  # of a `for`
    iterator: str = ""
    links: tuple[Node, ...] = ()  # the invariants that tie a `for` to what it iterates over

    @classmethod
    def of(cls, loop: Node, env: Env, executor: Executor, *, by_position: bool = False) -> Shape:
        executor = replace(executor, skips_loops=False)
        if loop.kind == "for":
            shape = _iteration(loop, env, executor, by_position=by_position)
        else:
            entry = executor.branches(loop[0], Path(env))[0] if loop[0] else Path(env)
            shape = cls(loop, env, entry.conditions, (), replace(entry, conditions=()))
        paths = executor.run([loop[2]], shape.entry)
        if counter := shape.iteration:
            paths = [p.setting(counter.term, plus(counter.term, 1)) if shape.continues(p) else p for p in paths]
        shape = replace(shape, paths=tuple(paths))
        if (
            counter
            and not shape.links
            and {root(place).text for place in shape.changed} & names(loop[0][1]) - names(counter.term)
        ):
            # Verus ties the variable to its range only if the body leaves alone what the range mentions.
            return cls.of(loop, env, executor, by_position=True)
        return shape

    def continues(self, path: Path) -> bool:
        return path.jump in ("", "continue", f"continue {self.node.text}")

    @cached_property
    def rounds(self) -> list[Path]:
        return [path for path in self.paths if self.continues(path)]

    @cached_property
    def exits(self) -> list[Path]:
        return [path for path in self.paths if not self.continues(path)]

    @cached_property
    def breaks(self) -> list[Path]:
        return [path for path in self.exits if path.jump in ("break", f"break {self.node.text}")]

    @cached_property
    def changed(self) -> list[Node]:
        return list(dict.fromkeys(place for path in (*self.rounds, *self.breaks) for place in path.changed))

    def varies(self, term: Node) -> bool:
        """Whether a round may change the term's value."""
        return any(root(place).text in names(term) for place in self.changed) and any(
            path.read(term) != term
            or any(place in term or term in place for place in path.changed if term.kind == "name")
            for path in (*self.rounds, *self.breaks)
        )

    @cached_property
    def tests(self) -> list[Node]:
        """The comparisons that hold whenever the loop goes round again, smaller side first."""
        negated = (part for path in self.exits for last in path.conditions[-1:] for part in conjuncts(negate(last)))
        either_way = (part for claim in self.guard if claim.is_("binary", "||") for part in claim.kids)
        found = (ascending(without_casts(claim)) for claim in (*self.guard, *either_way, *negated))
        return [
            claim
            for claim in dict.fromkeys(found)
            if claim.is_("binary", *ORDERS, "!=") and self.env.is_integer(claim[0]) and self.varies(claim)
            if not any(
                (part.kind == "index" and self.varies(part[1])) or (part.is_("binary", "%") and self.varies(part))
                for part in claim.walk()
            )
        ]

    @cached_property
    def quantities(self) -> list[Node]:
        """The integers that change: variables, lengths, and elements at a fixed index."""
        lengths = (length(place) for place in self.changed if self.env.type_of(place).element != OPAQUE)
        writes = (write for path in self.rounds for write in path.writes if write.index)
        cells = (at(write.sequence, write.index) for write in writes if not self.varies(write.index))
        found = dict.fromkeys((*self.changed, *lengths, *cells))
        return [term for term in found if self.env.is_integer(term) and self.varies(term)]

    def deltas(self, term: Node) -> list[Node]:
        return [minus(path.read(term), term) for path in self.rounds]

    @cached_property
    def counters(self) -> list[Counter]:
        """Those in the loop's tests come first."""
        found = [self.iteration] if self.iteration else []
        found += filter(None, (self._counter(term) for term in self.quantities if all(term != c.term for c in found)))
        return sorted(found, key=lambda counter: not counter.stop)

    def _counter(self, term: Node) -> Counter | None:
        steps = {value_of(delta) for delta in self.deltas(term)}
        signs = {(step > 0) - (step < 0) for step in steps if step}
        gaps = [(test, Linear.of(test[0]) - Linear.of(test[1])) for test in self.tests]
        gaps = [(test, gap) for test, gap in gaps if gap.solve(term)]
        if None in steps:  # it jumps, presumably towards its limit
            signs = {gap.terms[term] for test, gap in gaps[:1] if test.text != "!="} or signs
            signs = signs if gaps else set()
        if len(signs) != 1:
            return None
        direction, step = signs.pop(), steps.pop() if len(steps) == 1 else None
        for test, gap in gaps:
            if test.text == "!=" or gap.terms[term] == direction:
                stop = plus(gap.solve(term) or NONE, direction * (test.text == "<="))
                return Counter(term, direction, step, stop=stop)
        return Counter(term, direction, step)

    def never(self, way_out: Path, before: Path) -> Node:
        """That no round takes this exit, in terms of the state before the loop."""
        counter = next((c for c in self.counters if c.step and c.stop), None)
        if counter is None or not way_out.conditions:
            return UNKNOWN
        whole = replace(counter, term=counter.stop, start=counter.start or counter.term).past()
        return counter.over("forall", negate(both(way_out.conditions)), whole)


def _iteration(loop: Node, env: Env, executor: Executor, *, by_position: bool) -> Shape:
    """A `for` counts with its own variable if that runs through a range, else with its ghost iterator."""
    pattern, source, named = loop[0].kids
    name = named.text or fresh({*env.variables, *(part.text for part in loop.walk())}, ["it", "iter"])
    env = env.bind({name: Ty("{iterator}")})
    position, items = method(var(name), "index"), method(var(name), "seq")
    backwards = source.is_("method", "rev")
    source = source[0] if backwards else source
    if source.kind == "range":
        low, high = (without_casts(executor.spec(end, Path(env))) for end in source.kids)
        high = plus(high, int(source.text == "..="))
        if not (backwards or by_position) and bound_names(pattern) == [pattern.text]:
            env = executor.declare(pattern, UNKNOWN, Path(env), code=source[1]).env
            counter = Counter(var(pattern.text), 1, 1, low, high)
            return Shape(loop, env, (op(counter.term, "<", high),), (), Path(env), counter, name)
        count = minus(high, low)
        value = minus(plus(high, -1), position) if backwards else plus(low, position)
        links = [op(length(items), "==", count), _every_item(items, value, position)]
    else:
        sequence = executor.spec(source, Path(env))
        sequence = sequence[0] if sequence.is_("unary", "&") else sequence
        count = simplify(length(sequence))
        value = at(sequence, minus(plus(count, -1), position) if backwards else position)
        owned = source.is_("method", "into_iter") or (source.kind == "name" and env.exact_type(source).name != "&")
        value = value if owned else Node("unary", "&", (value,))
        links = [op(items if owned else method(items, "unref"), "==", view(sequence))]
        links = [op(length(items), "==", count), _every_item(items, value, position)] if backwards else links
    entry = executor.declare(pattern, value, Path(env))
    counter = Counter(position, 1, 1, number(0), count)
    return Shape(loop, env, (op(position, "<", count),), (), entry, counter, name, tuple(links))


def _every_item(items: Node, value: Node, position: Node) -> Node:
    k = var(fresh(names(value)))
    claim = op(Node("trigger", "", (at(items, k),)), "==", value.replace({position: k}))
    return quantify("forall", binders(k.text), [between(number(0), k, length(items))], claim)
