"""Closed forms and bounds of the integers that change, from what each round adds to them."""

import itertools
from collections.abc import Iterator

from verus_agent.agent.logic.elaborate import without_casts
from verus_agent.agent.logic.linear import Linear, minus, plus, times
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import choice, implies, number, op, substitute, value_of, var
from verus_agent.agent.loops.shape import Counter
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.verus_adapter.syntax.tree import NONE, Node


def accumulators(site: Site) -> Iterator[Guess]:
    yield from _conserved(site)
    for counter in site.indices[:1]:
        if counter.step in (1, -1):
            for term in site.shape.quantities:
                if term != counter.term:
                    yield from _per_round(site, term, counter)
    for counter in [counter for counter in site.counters if counter.step][:2]:
        yield from _recomputed(site, counter)
    yield from _companions(site)


def _companions(site: Site) -> Iterator[Guess]:
    """Two variables are set together, such as the best so far and where it was. So one is a function of the other."""
    for path in site.shape.rounds:
        values = {place: path.values[place] for place in site.shape.changed if place in path.values}
        for (place, value), (other, part) in itertools.permutations(values.items(), 2):
            is_source = (part := without_casts(part)) != value and part in value and other not in part
            if is_source and site.is_fixed(value, part) and site.shape.varies(part):
                yield op(place, "==", substitute(value, {part: other})), 0.72
    calls = (
        part for goal in site.goals for term in (goal, site.definitions.expose(goal, site.env)) for part in term.walk()
    )
    for call in dict.fromkeys(part for part in calls if part.kind == "call") if site.is_observed else ():
        if site.env.is_integer(call) and site.shape.varies(call):
            yield from ((op(term, "==", call), 0.7) for term in site.shape.quantities if term not in call)


def _conserved(site: Site) -> Iterator[Guess]:
    """Sums of two or three quantities that no round changes."""
    steps = {term: [value_of(delta) for delta in site.shape.deltas(term)] for term in site.shape.quantities}
    known = {term: [step or 0 for step in found] for term, found in steps.items() if None not in found}
    leaders = [counter.term for counter in site.indices]
    terms = sorted(known, key=lambda term: term in leaders)[:6]
    for first, second in itertools.combinations(terms, 2):
        a, b = next(((a, b) for a, b in zip(known[first], known[second], strict=True) if a and b), (0, 0))
        if a and all(x * b == y * a for x, y in zip(known[first], known[second], strict=True)):
            divisor = a if b % a == 0 else 1
            yield from _constant(site, Linear({first: b // divisor, second: -a // divisor}), first)
    for group in itertools.combinations(terms, 3):
        for signs in ((1, 1, -1), (1, -1, 1), (1, -1, -1), (1, 1, 1)):
            rounds = zip(*(known[term] for term in group), strict=True)
            if all(sum(sign * step for sign, step in zip(signs, found, strict=True)) == 0 for found in rounds):
                yield from _constant(site, Linear(dict(zip(group, signs, strict=True))), group[0])
    for first, second in itertools.combinations(site.shape.quantities[:5], 2):
        if not (first in known and second in known):
            moves = zip(site.shape.deltas(first), site.shape.deltas(second), strict=True)
            if all(plus(a, b) == number(0) for a, b in moves):
                yield from _constant(site, Linear({first: 1, second: 1}), first)


def _constant(site: Site, total: Linear, subject: Node) -> Iterator[Guess]:
    starts = [site.initial(term) or [site.before(term)] for term in total.terms]
    starts = [
        [counter.start for counter in site.counters if counter.term == term and counter.start][:1] or options
        for term, options in zip(total.terms, starts, strict=True)
    ]
    for rank, chosen in enumerate(itertools.islice(itertools.product(*starts), 2)):
        gap = total - Linear.of(total.node().replace(dict(zip(total.terms, chosen, strict=True))))
        value = gap.solve(subject)
        if value is None:
            positive = Linear({term: n for term, n in gap.terms.items() if n > 0})
            yield op(positive.node(), "==", (positive - gap).node()), 0.85 - 0.1 * rank
        else:
            yield op(subject, "==", value), 0.85 - 0.1 * rank


def _per_round(site: Site, term: Node, counter: Counter) -> Iterator[Guess]:
    """The quantity against its start plus so much for each round."""
    first = counter.start or site.before(counter.term)
    rounds = minus(counter.term, first) if counter.direction > 0 else minus(first, counter.term)
    deltas = [minus(without_casts(path.read(term)), term) for path in site.live_rounds]
    starts = [(start, 0.8**rank, NONE) for rank, start in enumerate(site.initial(term) or [site.before(term)])]
    for path, delta in list(zip(site.live_rounds, deltas, strict=True)):
        if op(counter.term, "==", first) in path.conditions and term in delta:  # the first round sets it
            deltas.remove(delta)
            starts = [(path.read(term), 0.9, op(rounds, ">", number(0)))]
    if not deltas or any(term in delta for delta in deltas):
        return
    yield from _but_once(site, term, counter, plus(starts[0][0], rounds))
    for start, weight, guard in starts:
        for operator, amount, prior in _amounts(site, deltas):
            if site.is_fixed(amount):
                claim = op(term, operator, plus(start, times(amount, rounds)))
                yield implies(guard, claim) if guard else claim, prior * weight
    for delta in deltas if len(set(deltas)) == 1 and counter.step == 1 and value_of(first) is not None else ():
        slope = Linear.of(delta)
        if set(slope.terms) == {counter.term}:  # an arithmetic series
            ends = plus(
                times(number(slope.terms[counter.term]), plus(plus(counter.term, first), -1)),
                2 * slope.constant,
            )
            yield op(times(number(2), minus(term, starts[0][0])), "==", op(rounds, "*", ends)), 0.5


def _but_once(site: Site, term: Node, counter: Counter, otherwise: Node) -> Iterator[Guess]:
    """It gains one in every round but the one in which the counter has a certain value."""
    for path, delta in zip(site.shape.rounds, site.shape.deltas(term), strict=True):
        for test in path.conditions if delta == number(0) and counter.step == 1 else ():
            if test.is_("binary", "==") and counter.term in test.kids and site.is_fixed(test, counter.term):
                skipped = test[test[0] == counter.term]
                yield op(term, "==", choice(op(counter.term, "<=", skipped), otherwise, plus(otherwise, -1))), 0.7


def _amounts(site: Site, deltas: list[Node]) -> Iterator[tuple[str, Node, float]]:
    """How much one round adds: exactly, at most and at least."""
    for rank, values in enumerate(zip(*map(site.evaluations, deltas), strict=False)):
        if len(set(values)) == 1:
            yield "==", values[0], 0.8 - 0.2 * rank
    for operator, side, extreme in (("<=", 1, max), (">=", 0, min)):
        options = [list(_limits(site, delta, side)) for delta in deltas]
        for rank, chosen in enumerate(itertools.islice(itertools.product(*options), 3)):
            constants = [value_of(limit) for limit in chosen]
            symbolic = list(dict.fromkeys(limit for limit in chosen if value_of(limit) is None))
            if not symbolic:
                yield operator, number(extreme(value or 0 for value in constants)), 0.72 - 0.1 * rank
            elif len(symbolic) == 1:
                yield operator, symbolic[0], 0.7 - 0.1 * rank


def _limits(site: Site, amount: Node, side: int) -> Iterator[Node]:
    """Lower (side 0) or upper bounds of an amount, by the facts and then by its type."""
    if site.is_fixed(amount) and value_of(amount) is not None:
        yield amount
        return
    if amount.kind == "if":
        branches = [value_of(simplify(branch[0])) for branch in amount.kids[1:] if len(branch.kids) == 1]
        yield from (number((min, max)[side](b or 0 for b in branches)) for _ in branches[:1])
        return
    yield from (value for value in site.evaluations(amount) if value != amount and site.is_fixed(value))
    yield from (limit for limit in site.facts.bounds(amount)[side][:2] if site.is_fixed(limit))
    if amount.is_("binary", "%") and site.is_fixed(amount[1]):
        yield plus(amount[1], -1) if side else number(0)
    for counter in site.indices:
        if (
            counter.term in amount
            and counter.stop
            and side
            and site.is_fixed(amount, counter.term)
            and amount.kind != "index"
        ):
            yield simplify(substitute(amount, {counter.term: counter.stop}))
    ty = site.env.type_of(amount)
    if ty.is_unsigned and not side:
        yield number(0)
    elif ty.is_integer and ty.name[0] in "ui" and ty.name != "int":
        yield var(f"{ty.name}::{'MAX' if side else 'MIN'}")


def _recomputed(site: Site, counter: Counter) -> Iterator[Guess]:
    """A variable that some round sets afresh holds what the last such round gave it."""
    for place in site.shape.changed:
        values = [path.values.get(place) for path in site.shape.rounds]
        for value in dict.fromkeys(filter(None, values)):
            if place == counter.term or counter.term not in value or not site.is_fixed(value, counter.term):
                continue
            if counter.step and len(set(values)) == 1:
                claim = op(place, "==", substitute(value, {counter.term: plus(counter.term, -counter.step)}))
                yield claim, 0.7
                if counter.start:
                    yield implies(op(counter.term, "!=", counter.start), claim), 0.5
            elif any(part.kind == "index" for part in value.walk()):
                witness = op(place, "==", value[0] if value.is_("unary", "&") else value)
                yield (
                    counter.over(
                        "exists", witness, counter.past(number(0) if counter.direction > 0 else counter.start)
                    ),
                    0.6,
                )
