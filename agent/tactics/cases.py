"""Splits a goal on a test or an enum that its definitions branch on, which also eases a solver that ran out of room."""

import itertools
from collections.abc import Iterator

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.simplify import variant_test
from verus_agent.agent.logic.terms import TRUE, both, conjuncts, negate
from verus_agent.agent.tactics.statements import cut, under
from verus_agent.verus_adapter.syntax.tree import Node, names

_MOST_SPLITS, _MOST_CASES = 2, 32


def cases(goal: Goal) -> Iterator[Move]:
    claim = both(goal.claims)
    for rank, split in enumerate(itertools.islice(dict.fromkeys(_splits(goal)), _MOST_SPLITS * bool(goal.claims))):
        for case in split[:_MOST_CASES]:
            yield Move(under(case, cut(claim)), 0.7 * 0.7**rank, claim, assumes=tuple(conjuncts(case)))


def _splits(goal: Goal) -> Iterator[tuple[Node, ...]]:
    branching = (
        term
        for text in (*goal.wanted, *goal.known)
        for term in text.walk()
        if term.kind in ("if", "match") and term[0].kind != "iflet" and names(term[0]) <= goal.env.variables.keys()
    )
    for term in sorted(itertools.islice(branching, 12), key=lambda term: term.kind != "match"):
        if term.kind == "if":
            split = [term[0], negate(term[0])]
        else:
            split = [test for arm in term.kids[1:] if (test := variant_test(arm[0], term[0])) != TRUE]
            split += [both(map(negate, split))] * (len(split) < len(term.kids) - 1)
        if len(split) > 1 and not any(case in goal.facts for case in split):
            yield tuple(dict.fromkeys(split))
    for fact in goal.facts:
        if fact.is_("binary", "||") and not any(side in goal.facts for side in fact.kids):
            yield fact[0], both([negate(fact[0]), fact[1]])
