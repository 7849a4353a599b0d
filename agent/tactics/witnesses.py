"""Quantifiers: instances of what is known for all values, names for what exists, witnesses for what should."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from verus_agent.agent.goals.goal import Goal, Move, fits
from verus_agent.agent.logic.branches import arms
from verus_agent.agent.logic.elaborate import normalize
from verus_agent.agent.logic.linear import plus
from verus_agent.agent.logic.terms import (
    FALSE,
    ORDERS,
    TRUE,
    both,
    conjuncts,
    free_terms,
    fresh,
    implies,
    negate,
    number,
    substitute,
    var,
    without_triggers,
)
from verus_agent.agent.logic.vstd import pointwise
from verus_agent.agent.premises.lemma import head, symbols
from verus_agent.agent.premises.matching import match
from verus_agent.agent.tactics.statements import assertion, cut
from verus_agent.verus_adapter.syntax.tree import NONE, Node, names
from verus_agent.verus_adapter.ty import BOOL, INT, OPAQUE, Ty

_MOST_INSTANCES, _MOST_WITNESSES, _MOST_FACTS = 18, 4, 120
_ARITHMETIC = (*ORDERS, "+", "-", "*", "/", "%")
type Guarded = tuple[tuple[Node, ...], Node]  # a quantifier, and the conditions under which it holds


def _quantifiers(goal: Goal, fact: Node, conditions: tuple[Node, ...] = (), fuel: int = 5) -> Iterator[Guarded]:
    claim = goal.expose(fact)
    if claim.is_("quantifier", "forall", "exists"):
        yield conditions, claim
    elif claim.is_("binary", "!=", "!==") and (meaning := pointwise(claim, goal.env)):
        yield from ((conditions, negate(part)) for part in conjuncts(meaning) if part.kind == "quantifier")
    elif fuel and claim.is_("binary", "&&"):
        for part in conjuncts(claim):
            yield from _quantifiers(goal, part, conditions, fuel - 1)
    elif fuel and (branches := arms(claim)):
        for condition, body in branches:
            yield from _quantifiers(goal, body, (*conditions, condition), fuel - 1)
    elif fuel and claim.is_("binary", "==>"):
        yield from _quantifiers(goal, claim[1], (*conditions, claim[0]), fuel - 1)
    elif fuel and claim.is_("binary", "||", "<==>", "==") and goal.env.type_of(claim[0]) == BOOL:
        for side in claim.kids:
            yield from _quantifiers(goal, side, (*conditions, side), fuel - 1)


def _binder_type(quantifier: Node, binder: Node, goal: Goal) -> Ty:
    ty = goal.env.binder_type(quantifier, binder)
    return INT if ty == OPAQUE and _is_number(var(binder[0].text), quantifier[2]) else ty


def _is_number(variable: Node, body: Node) -> bool:
    return any(variable in use.kids for use in body.walk() if use.kind in ("chain", "cast") or use.text in _ARITHMETIC)


def _matched(goal: Goal, quantifier: Node) -> Iterator[tuple[Node, ...]]:
    """Values that make any part of the quantifier, be it a trigger or not, a term of the claim."""
    bound = [binder[0].text for binder in quantifier[0].kids]
    types = [_binder_type(quantifier, binder, goal) for binder in quantifier[0].kids]
    parts = (part for part in quantifier[2].walk() if head(part) and names(part).issuperset(bound) and part.size < 25)
    for pattern in sorted(dict.fromkeys(parts), key=lambda part: -part.size)[:10]:
        for term in goal.wanted_by_head.get(head(pattern), ())[:12]:
            found = match(pattern, term, bound, {}) or {}
            values = tuple(found[name] for name in bound if name in found)
            if len(values) == len(bound) and all(map(_may_fit, types, map(goal.env.type_of, values), strict=True)):
                yield values


def _may_fit(wanted: Ty, found: Ty) -> bool:
    return OPAQUE in (wanted, found) or fits(wanted, found) or wanted.name == "_"


def _values(goal: Goal, quantifier: Node, count: int) -> Iterator[tuple[Node, ...]]:
    return iter(dict.fromkeys([*itertools.islice(_matched(goal, quantifier), count), *_typed(goal, quantifier, count)]))


def _typed(goal: Goal, quantifier: Node, count: int) -> Iterator[tuple[Node, ...]]:
    options = []
    for binder in quantifier[0].kids:
        ty = _binder_type(quantifier, binder, goal)
        terms = goal.of_type(ty)
        if ty.is_integer:  # a value of another machine type is seldom meant
            terms = sorted(
                terms[:10], key=lambda term: ty.name[0] in "ui" and ty != INT and goal.env.type_of(term) != ty
            )
            terms = [*terms[:count], number(0)]
        options.append(terms[: count + 1])
    ranked = itertools.product(*(list(enumerate(terms)) for terms in options))
    for chosen in sorted(itertools.islice(ranked, 200), key=lambda pairs: sum(rank for rank, _ in pairs)):
        values = tuple(term for _, term in chosen)
        if len(set(values)) == len(values):
            yield values


def _instance(goal: Goal, quantifier: Node, values: tuple[Node, ...]) -> Node:
    changes = {}
    for binder, value in zip(quantifier[0].kids, values, strict=True):
        ty = _binder_type(quantifier, binder, goal)
        narrows = ty.is_integer and ty != INT and goal.env.type_of(value).is_integer and goal.env.type_of(value) != ty
        changes[var(binder[0].text)] = Node("cast", ty.name, (value,)) if narrows else value
    return normalize(substitute(without_triggers(quantifier[2]), changes), goal.env)


def ranked_instances(goal: Goal) -> list[tuple[tuple[Node, ...], Node, int]]:
    """Instances of the facts, and instances of those, each with its conditions and a rank. Best first."""
    if not goal.instances:
        goal.instances.extend(sorted(_instances(goal), key=lambda item: item[2]))
    return goal.instances


def _instances(goal: Goal) -> Iterator[tuple[tuple[Node, ...], Node, int]]:
    facts = [(fact, index < goal.new_facts) for index, fact in enumerate(goal.facts)]
    found = ((c, q, new) for fact, new in facts for c, q in _quantifiers(goal, fact) if q.text == "forall")
    wanted, count = symbols(goal.wanted), 4 * goal.setting.breadth
    pending = list(itertools.islice(found, _MOST_FACTS))
    pending.sort(key=lambda item: -len(symbols([item[1]]) & wanted) / (len(symbols([item[1]])) or 1))
    level = [(*item, place // 3) for place, item in enumerate(pending[: 3 * count])]
    for depth in range(3):
        deeper = []
        for conditions, quantifier, new, place in level[: 3 * count]:
            fresh_values = (v for v in _values(goal, quantifier, count) if new or any(map(goal.is_new, v)))
            for rank, values in enumerate(itertools.islice(fresh_values, count)):
                if (instance := _instance(goal, quantifier, values)) == TRUE:
                    continue
                yield conditions, instance, place + rank + depth
                inner = _quantifiers(goal, instance, conditions)
                deeper += [(c, q, True, place + rank) for c, q in inner if q.text == "forall"]
        level = sorted(deeper, key=lambda item: item[3])


def instances(goal: Goal) -> Iterator[Move]:
    """Z3 uses a quantifier only for terms that match its trigger. Asserting an instance supplies them."""
    for conditions, instance, rank in ranked_instances(goal)[: _MOST_INSTANCES * goal.setting.breadth]:
        plain = instance[1] if instance.is_("binary", "==>") else instance
        wants = both([*conditions, *instance.kids[: plain is not instance]])
        yield Move(
            assertion(implies(both(conditions), instance)),
            0.7 * 0.96**rank,
            plainer=assertion(plain),
            wants=NONE if wants == TRUE else wants,
        )


def with_witnesses(goal: Goal) -> Goal:
    """The goal with a name for each value that its facts say exists."""
    sources: list[Guarded] = [((), fact) for fact in goal.facts[: goal.new_facts]]
    for _ in range(2):
        sources += [(conditions, instance) for conditions, instance, _ in ranked_instances(goal)]
        existing = [
            q for conditions, fact in sources for _, q in _quantifiers(goal, fact, conditions) if q.text == "exists"
        ]
        unnamed = [
            q for q in dict.fromkeys(existing) if Node("quantifier", "choose", q.kids) not in goal.definitions.values()
        ]
        if not unnamed:
            break
        for quantifier in unnamed[: _MOST_WITNESSES - 1]:
            goal = _named(goal, quantifier)
        sources = [((), fact) for fact in goal.facts[: goal.new_facts]]
    return goal


def _named(goal: Goal, quantifier: Node) -> Goal:
    binders = quantifier[0].kids
    name = fresh({*goal.setting.taken, *goal.env.variables}, [binders[0][0].text, "w"] if len(binders) == 1 else ["w"])
    goal.setting.taken.add(name)
    types = tuple(_binder_type(quantifier, binder, goal) for binder in binders)
    values = tuple(Node("field", str(n), (var(name),)) for n in range(len(types))) if len(types) > 1 else (var(name),)
    named = replace(goal, env=goal.env.bind({name: types[0] if len(types) == 1 else Ty("tuple", types)}))
    facts = conjuncts(_instance(named, quantifier, values))
    return replace(
        named,
        facts=(*facts, *goal.facts),
        new_facts=goal.new_facts + len(facts),
        new_names=goal.new_names | {name},
        definitions={**goal.definitions, name: Node("quantifier", "choose", quantifier.kids)},
    )


def witnesses(goal: Goal) -> Iterator[Move]:
    for claim in goal.claims:
        for _, quantifier in itertools.islice(_quantifiers(goal, claim), 3):
            if quantifier.text != "exists":
                continue
            options = list(itertools.islice(_values(goal, quantifier, 4), 6))
            if len(quantifier[0].kids) == 1 and _binder_type(quantifier, quantifier[0][0], goal).is_integer:
                chosen = [v[0] for v in options if names(v[0]) & goal.definitions.keys()]
                sums = [plus(a, b) for a, b in itertools.product(chosen[:2], [v[0] for v in options[:3]]) if a != b]
                shifts = [plus(value[0], step) for value in options[:1] for step in (1, -1)]
                options += [(term,) for term in dict.fromkeys([*sums[:3], *shifts])]
            if claim.is_("binary", "!=", "!=="):  # two collections seldom differ at an index that is merely at hand
                options = [values for values in options if names(values[0]) & goal.definitions.keys()]
            for rank, values in enumerate(options):
                instance = _instance(goal, quantifier, values)
                if instance != FALSE:
                    yield Move(cut(instance), 0.7 * 0.9**rank, instance)


def with_named_closures(goal: Goal) -> Goal:
    """A trigger cannot hold a closure, but it can hold a variable that stands for one."""
    for closure in dict.fromkeys(term for claim in goal.claims for term in free_terms(claim) if term.kind == "closure"):
        if any(closure in claim for claim in goal.claims) and all(binder[1] for binder in closure[0].kids):
            name = fresh({*goal.setting.taken, *goal.env.variables}, "fgh")
            goal.setting.taken.add(name)
            env = replace(
                goal.env.bind({name: goal.env.exact_type(closure)}), closures={**goal.env.closures, name: closure}
            )
            claims, facts = (
                tuple(part.replace({closure: var(name)}) for part in parts) for parts in (goal.claims, goal.facts)
            )
            goal = replace(goal, env=env, claims=claims, facts=facts, definitions={**goal.definitions, name: closure})
    return goal
