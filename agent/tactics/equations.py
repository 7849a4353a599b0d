"""Calls a lemma that shows two values equal, on pairs whose being equal would let a fact serve for the claim."""

import itertools
from collections.abc import Iterator

from verus_agent.agent.goals.goal import Goal, Move, fits
from verus_agent.agent.logic.linear import plus
from verus_agent.agent.logic.terms import EQUALS, free_terms, value_of, var
from verus_agent.agent.tactics.lemma_use import Use
from verus_agent.agent.tactics.witnesses import ranked_instances
from verus_agent.verus_adapter.syntax.tree import Node

_MOST_PAIRS, _MOST_INSTANCES = 6, 12


def equations(goal: Goal) -> Iterator[Move]:
    for premise in (p for p in goal.setting.own_lemmas if p.lemma.callable and len(p.lemma.parameters) == 2):
        use = Use(goal, premise)
        if not any(c.is_("binary", *EQUALS) and {*c.kids} == {*map(var, use.names)} for c in premise.lemma.conclusions):
            continue
        instances = (instance for _, instance, _ in ranked_instances(goal)[:_MOST_INSTANCES])
        terms = dict.fromkeys([*goal.terms, *(term for instance in instances for term in free_terms(instance))])
        wanted, generics = use.prototype.parameters[0], use.prototype.generics
        typed = (term for term in terms if fits(wanted, goal.env.type_of(term), generics))
        pairs = (pair for term in typed if term.kids and goal.env.is_integer(term[-1]) for pair in _shorter(term))
        for pair in itertools.islice(dict.fromkeys(pairs), _MOST_PAIRS * goal.setting.breadth):
            yield from use.moves(dict(zip(use.names, pair, strict=True)), 0.85 * premise.prior)


def _shorter(term: Node) -> Iterator[tuple[Node, Node]]:
    """An operation by an amount may do nothing at zero, and two in a row may add up."""
    if term.kind == "method" and len(term.kids) == 2:
        if value_of(term[1]) == 0:
            yield term[0], term
        elif term[0].is_("method", term.text) and len(term[0].kids) == 2:
            yield term, term.with_kids(term[0][0], plus(term[0][1], term[1]))
