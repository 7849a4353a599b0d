"""Hands a claim to one of Verus's special provers, which see only the facts that are passed to them."""

from collections.abc import Iterator

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.env import BITWISE
from verus_agent.agent.logic.intervals import Intervals, is_nonlinear, product_range
from verus_agent.agent.logic.simplify import simplify, unblock
from verus_agent.agent.logic.terms import (
    ORDERS,
    both,
    conjuncts,
    free_terms,
    implies,
    is_string,
    number,
    op,
    without_triggers,
)
from verus_agent.agent.tactics.statements import assertion
from verus_agent.verus_adapter.syntax.tree import Node, names
from verus_agent.verus_adapter.ty import BOOL

_MOST_CLAIMS, _MOST_GIVEN, _LARGEST = 4, 10, 80
_BIT_VECTOR_KINDS = ("name", "literal", "binary", "unary", "chain", "cast", "invoke", "if", "block", "trigger", "none")
_BINDING_KINDS = ("quantifier", "binders", "binder", "pattern", "type", "triggers", "group")


def inlined(goal: Goal, term: Node, fuel: int = 4) -> Node:
    """With every definition unfolded that yields plain arithmetic."""
    definitions = goal.setting.definitions
    if term.kind in ("quantifier", "closure"):
        return term
    term = term.map(lambda kid: inlined(goal, kid, fuel))
    if (
        not fuel
        or term.size > _LARGEST
        or term.kind not in ("call", "method")
        or definitions.is_recursive(term, goal.env)
    ):
        return term
    body = definitions.unfold(term, goal.env)
    is_plain = body and (goal.env.is_integer(term) or goal.env.type_of(term) == BOOL) and body.size < 60
    return inlined(goal, unblock(body), fuel - 1) if body and is_plain else term


def _is_arithmetic(goal: Goal, claim: Node) -> bool:
    if claim.is_("binary", "==>", "||", "&&"):
        return all(_is_arithmetic(goal, kid) for kid in claim.kids)
    return claim.kind == "chain" or (claim.is_("binary", *ORDERS, "==", "!=") and goal.env.is_integer(claim[0]))


def relevant(goal: Goal, claim: Node, facts: list[Node]) -> list[Node]:
    near = [fact for fact in facts if names(fact) & names(claim)]
    linked = names(both(near))
    return list(dict.fromkeys([*near, *(fact for fact in facts if names(fact) & linked)]))[:_MOST_GIVEN]


def provers(goal: Goal) -> Iterator[Move]:
    def opened(claims: tuple[Node, ...]) -> list[Node]:
        return [part for claim in claims for part in conjuncts(simplify(inlined(goal, without_triggers(claim))))]

    claims = opened(goal.claims)
    if not claims:
        return
    facts = [fact for fact in opened(goal.facts[:40]) if fact.kind != "quantifier"]
    arithmetic = [fact for fact in facts if _is_arithmetic(goal, fact)]
    curved = [claim for claim in claims if _is_arithmetic(goal, claim)]
    curved = [c for c in curved if any(map(is_nonlinear, both([c, *relevant(goal, c, arithmetic)]).walk()))]
    for claim in curved[:_MOST_CLAIMS]:
        given = relevant(goal, claim, arithmetic)
        yield Move(assertion(claim, "nonlinear_arith", given), 0.7, plainer=assertion(claim, "nonlinear_arith"))
    remainders = [term for claim in curved[:1] for term in both([claim, *relevant(goal, claim, arithmetic)]).walk()]
    divisions = [term for term in dict.fromkeys(remainders) if term.is_("binary", "%", "/") and is_nonlinear(term)]
    # Z3 seldom finds for itself that a number is its quotient times the divisor, plus the remainder.
    identities = {
        op(a, "==", op(op(b, "*", op(a, "/", b)), "+", op(a, "%", b))): b for a, b in (d.kids for d in divisions[:3])
    }
    for identity, divisor in identities.items():
        yield Move(assertion(identity, "nonlinear_arith", [op(divisor, "!=", number(0))]), 0.55)
    for claim in curved[:1] if identities else ():
        yield Move(assertion(claim, "nonlinear_arith", [*relevant(goal, claim, arithmetic), *identities]), 0.55)
    products = [
        term for claim in claims for term in free_terms(claim) if term.is_("binary", "*") and is_nonlinear(term)
    ]
    intervals = Intervals(goal.env).knowing([*goal.known] if products else [])
    for product in sorted(dict.fromkeys(products), key=lambda term: term.size)[:_MOST_CLAIMS]:
        if bounded := product_range(product, intervals):
            yield Move(assertion(bounded[0], "nonlinear_arith", bounded[1]), 0.72)
    for product in list(dict.fromkeys(products))[:2]:
        signs = [op(kid, ">=", number(0)) for kid in product.kids]
        yield Move(assertion(op(product, ">=", number(0)), "nonlinear_arith", signs), 0.5)
        yield Move(assertion(op(product, "==", op(product[1], "*", product[0])), "nonlinear_arith"), 0.45)
    unfolded = (
        term for claim in goal.wanted[len(goal.claims) :] for term in free_terms(claim) if term.is_("binary", "*")
    )
    for product in [*dict.fromkeys(filter(is_nonlinear, unfolded))][:2] if goal.setting.recursive else ():
        for factor, scale in (product.kids, product.kids[::-1]):
            if goal.setting.definitions.is_recursive(factor, goal.env):  # so each step of the recursion grows
                signs = [op(scale, ">=", number(1)), op(factor, ">=", number(0))]
                yield Move(assertion(implies(both(signs), op(factor, "<=", product)), "nonlinear_arith"), 0.55)
    bits = [fact for fact in facts if is_bit_vector(goal, fact)]
    twiddled = [c for c in claims if is_bit_vector(goal, c) and _has_bits(both([c, *relevant(goal, c, bits)]))]
    for claim in twiddled[: 3 * _MOST_CLAIMS]:
        yield Move(
            assertion(claim, "bit_vector", relevant(goal, claim, bits)), 0.75, plainer=assertion(claim, "bit_vector")
        )
    for claim in conjuncts(both(goal.claims))[: 2 * _MOST_CLAIMS]:
        is_closed = not names(claim) & goal.env.variables.keys() and not any(map(_stops_computing, claim.walk()))
        if is_closed and claim.kind in ("binary", "chain", "call"):
            yield Move(assertion(claim, "compute"), 0.6)


def _stops_computing(part: Node) -> bool:
    """Verus panics on computing with a string."""
    return part.kind == "quantifier" or is_string(part)


def _is_open_constant(goal: Goal, name: str) -> bool:
    own = (entry for entry in goal.setting.reached if entry.path.rpartition("::")[2] == name.rpartition("::")[2])
    return not any(entry.is_external for entry in own)


def _has_bits(claim: Node) -> bool:
    return any(part.is_("binary", *BITWISE) or part.kind == "invoke" for part in claim.walk())


def is_bit_vector(goal: Goal, claim: Node) -> bool:
    """Anything else under `by (bit_vector)` aborts the run."""
    for part in claim.walk():
        if (
            part.kind not in (*_BIT_VECTOR_KINDS, *_BINDING_KINDS)
            or part.is_("type", "int", "nat")
            or part.is_("unary", "*")
            or part.text in ("usize::MAX", "isize::MAX", "isize::MIN")
            or part.is_("invoke", "seq![]", "set![]")
            or (part.kind == "name" and part.text.isupper() and not _is_open_constant(goal, part.text))
        ):
            return False
    types = (goal.env.variables[name] for name in names(claim) if name in goal.env.variables)
    return all(ty == BOOL or (ty.is_integer and ty.name not in ("int", "nat")) for ty in types)
