"""Takes a claim apart by its outermost connective."""

from collections.abc import Iterator
from dataclasses import replace

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.branches import arms
from verus_agent.agent.logic.env import COLLECTIONS
from verus_agent.agent.logic.simplify import unblock
from verus_agent.agent.logic.terms import (
    EQUALS,
    FALSE,
    TRUE,
    both,
    conjuncts,
    negate,
    op,
    rename_binders,
    split_range,
    without_triggers,
)
from verus_agent.agent.logic.vstd import pointwise
from verus_agent.agent.tactics.statements import cut, for_all, under
from verus_agent.verus_adapter.syntax.tree import HOLE, Node
from verus_agent.verus_adapter.ty import BOOL

_MOST_PARTS = 40


def decompose(goal: Goal) -> Iterator[Move]:
    parts = list(dict.fromkeys(part for claim in goal.claims for part in _parts(goal, claim)))[:_MOST_PARTS]
    equations: list[Node] = []  # an earlier part may say what a collection in a later one is made of
    for part in parts:
        moves = list(_open(goal, goal.expose(part)))
        if len(parts) > 1 and not (moves and part.kind in ("quantifier", "binary")) and part not in goal.facts:
            moves.append(Move(cut(part), 0.9 if not moves else 0.5, part))
        elif not goal.depth and not moves and goal.expose(part) != part:
            moves.append(Move(cut(goal.expose(part)), 0.3, goal.expose(part)))
        relevant = [equation for equation in equations if equation[0] in part]
        yield from (replace(move, assumes=(*move.assumes, *relevant)) for move in moves)
        if part.is_("binary", *EQUALS) and goal.env.type_of(part[0]).name in COLLECTIONS:
            equations.append(part)


def _parts(goal: Goal, claim: Node, fuel: int = 6) -> list[Node]:
    """The conjuncts, through definitions, each as folded as it can be. A trait's may unfold without end."""
    exposed = goal.expose(claim)
    if not exposed.is_("binary", "&&") or exposed[0].kind == "matches":
        return [claim]
    direct = conjuncts(exposed)
    return direct if len(direct) > 3 or not fuel else [part for kid in direct for part in _parts(goal, kid, fuel - 1)]


def _case(premise: Node, claim: Node, prior: float = 0.95) -> Move:
    return Move(under(premise, cut(claim)), prior, claim, assumes=tuple(conjuncts(premise)))


def _open(goal: Goal, claim: Node) -> Iterator[Move]:
    claim = claim.map(unblock) if claim.kind == "binary" else claim
    if claim.is_("quantifier", "forall"):
        claim = rename_binders(claim, {*goal.env.variables})
        ranges, body = split_range(claim)
        if any(condition.kind == "matches" for condition in ranges):
            ranges, body = [], claim[2]
        assumed = tuple(map(without_triggers, ranges))
        yield Move(for_all(claim, both(ranges), body, HOLE), 0.95, without_triggers(body), claim[0], assumed)
    elif claim.is_("binary", "==>") and all(part.kind != "matches" for part in conjuncts(claim[0])):
        yield _case(claim[0], claim[1])
    elif branches := list(arms(claim)):
        yield from (_case(condition, body) for condition, body in branches if body != TRUE)
    elif claim.is_("binary", "||"):
        yield _case(negate(claim[0]), claim[1], 0.8)
        yield _case(negate(claim[1]), claim[0], 0.6)
    elif claim.kind == "if" and claim[2] and claim[0].kind != "iflet":
        yield _case(claim[0], unblock(claim[1]))
        yield _case(negate(claim[0]), unblock(claim[2]))
    elif claim.is_("binary", "<==>") or (claim.is_("binary", *EQUALS) and goal.env.type_of(claim[0]) == BOOL):
        yield _case(claim[0], claim[1])
        yield _case(claim[1], claim[0])
    elif claim.is_("binary", *EQUALS) and (meaning := pointwise(claim, goal.env)):
        for part in conjuncts(meaning):
            yield from list(_open(goal, part)) if part.kind == "quantifier" else [Move(cut(part), 0.8, part)]
        yield Move(cut(op(claim[0], "=~=", claim[1])), 0.8, TRUE)  # after its parts, for a context that does not try it
    elif claim.is_("binary", *EQUALS):
        yield from _congruence(goal, claim)
    elif claim.is_("unary", "!") or (claim.is_("binary", "!=", "!==") and not goal.env.is_integer(claim[0])):
        yield _case(negate(claim), FALSE, 0.5)


def _congruence(goal: Goal, claim: Node) -> Iterator[Move]:
    """Two records are equal if their collections and functions are."""
    ty = goal.env.type_of(claim[0])
    for name, field in goal.env.program.fields(ty).items():
        if field.name in ("spec_fn", "Seq", "Set", "ISet", "Map", "IMap"):
            same = op(Node("field", name, (claim[0],)), "=~=", Node("field", name, (claim[1],)))
            yield Move(cut(same), 0.7, same)
