"""What a bitwise term comes to in arithmetic. Outside `by (bit_vector)`, Z3 knows nothing of one."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from operator import and_, lshift, or_, rshift, sub, xor

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.env import BITWISE
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import conjuncts, free_terms, fresh, number, op, value_of, var, without_triggers
from verus_agent.agent.tactics.provers import inlined, is_bit_vector, relevant
from verus_agent.agent.tactics.statements import assertion
from verus_agent.agent.tactics.witnesses import ranked_instances
from verus_agent.verus_adapter.syntax.tree import Node, names
from verus_agent.verus_adapter.ty import INT, NAT

_MOST_TERMS, _MOST_OPERANDS = 12, 3
_OPERATIONS = {"&": and_, "|": or_, "^": xor, "<<": lshift, ">>": rshift, "-": sub}


def with_named_operands(goal: Goal) -> Goal:
    """`by (bit_vector)` cannot read a lookup or a call, but it can read a variable that stands for one."""
    terms = (term for claim in goal.claims for term in free_terms(claim) if term.is_("binary", *BITWISE))
    operands = (kid for term in terms for kid in term.kids if kid.kind in ("index", "field", "call", "method"))
    for operand in list(dict.fromkeys(operands))[:_MOST_OPERANDS]:
        ty = goal.env.type_of(operand)
        is_constant = not names(operand) & goal.env.variables.keys()
        if is_constant or not ty.is_integer or ty in (INT, NAT) or not any(operand in claim for claim in goal.claims):
            continue
        name = fresh({*goal.setting.taken, *goal.env.variables}, ["word", "bits"])
        goal.setting.taken.add(name)
        instances = (found[1] if found.is_("binary", "==>") else found for _, found, _ in ranked_instances(goal))
        known = [part for found in instances if operand in found for part in conjuncts(found)]
        claims, facts = (
            [part.replace({operand: var(name)}) for part in parts if operand in part]
            for parts in (goal.claims, (*known, *goal.facts))
        )
        goal = replace(
            goal,
            env=goal.env.bind({name: ty}),
            claims=tuple(dict.fromkeys([*claims, *goal.claims])),
            facts=(*facts, *goal.facts),
            new_names=goal.new_names | {name},
            definitions={**goal.definitions, name: operand},
        )
    return goal


def bit_facts(goal: Goal) -> Iterator[Move]:
    terms = [term for term in goal.claim_terms if term.is_("binary", *BITWISE) and goal.is_new(term)]
    terms = [term for term in terms if is_bit_vector(goal, term)]
    terms = sorted(terms, key=lambda term: any(term in other for other in terms if other is not term))
    if not terms:
        return
    facts = (part for fact in goal.facts[:40] for part in conjuncts(simplify(inlined(goal, without_triggers(fact)))))
    usable = [fact for fact in facts if fact.kind != "quantifier" and is_bit_vector(goal, fact)]
    for term in terms[:_MOST_TERMS]:
        is_closed = not names(term) & goal.env.variables.keys()
        given = [] if is_closed else relevant(goal, term, usable)
        for claim in itertools.islice(_guesses(term, is_closed), 3):
            yield Move(assertion(claim, "bit_vector", given), 0.56, plainer=assertion(claim, "bit_vector"))


def _constant(term: Node) -> int | None:
    if term.kind == "cast":
        return _constant(term[0])
    if not term.is_("binary", *BITWISE, "-"):
        return value_of(term)
    left, right = map(_constant, term.kids)
    if left is None or right is None or (term.text in ("<<", ">>") and not 0 <= right < 128):
        return 0 if term.text == "&" and 0 in (left, right) else None
    return int(_OPERATIONS[term.text](left, right))


def _guesses(term: Node, is_closed: bool) -> Iterator[Node]:
    (left, right), amount = term.kids, _constant(term[1])
    if (value := _constant(term)) is not None:
        yield op(term, "==", number(value))
    elif term.text in ("<<", ">>") and amount is not None and 0 <= amount < 64:
        yield op(term, "==", op(left, "*" if term.text == "<<" else "/", number(2**amount)))
    elif term.text in ("<<", ">>"):
        yield op(term, "<=", left) if term.text == ">>" else op(term, ">", number(0))
    elif term.text == "&" and amount and not amount & (amount + 1) and not is_closed:
        yield op(term, "==", op(left, "%", number(amount + 1)))
    else:
        yield from (op(term, "==", number(0)), op(term, "==", left))
        yield op(term, "<=" if term.text == "&" else ">=", right)
