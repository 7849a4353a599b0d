"""Moves from proof text that someone else wrote."""

from collections.abc import Iterator

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.elaborate import normalize
from verus_agent.agent.logic.terms import conjuncts, without_triggers
from verus_agent.agent.tactics.statements import block, cut, under
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import HOLE, NONE, Node


def written(goal: Goal, text: str) -> Iterator[Move]:
    """Each statement is a move, and an assertion without a proof is a cut. From a `let` on, the rest is one move."""
    body = parse_expression(f"{{{text}\n}}")
    if not body.is_("block", "") or not body.kids:
        raise ParseError("expected statements", 0)
    for index, statement in enumerate(body.kids):
        node = statement[0] if statement.kind == "statement" else statement
        if node.kind == "let":
            yield Move(block(*body.kids[index:]), 0.9, elaborated=True)
            return
        if node.kind == "if" and not node[2] and node[0].kind != "iflet" and (claim := _sole_cut(node[1])):
            assumes = tuple(conjuncts(normalize(node[0], goal.env)))
            yield Move(under(node[0], cut(claim)), 0.9, normalize(claim, goal.env), assumes=assumes, elaborated=True)
        elif node.is_("assert", "") and not node[2].kids:
            yield Move(cut(node[0]), 0.9, normalize(node[0], goal.env), elaborated=True, early=True)
        elif node.kind == "assertforall" and not node[2].kids:
            env, head = goal.env.inside(node[0][0]), node[0]
            claim, premise = (normalize(without_triggers(part), env) for part in (node[1], head[2]))
            assumes = tuple(conjuncts(premise)) if premise else ()
            statement = node.with_kids(head, node[1], block(HOLE))
            yield Move(statement, 0.9, claim, head[0], assumes, elaborated=True, early=True)
        else:
            is_call = node.kind in ("call", "method", "macro")
            yield Move(Node("statement", "", (node,)) if is_call else node, 0.9, elaborated=True)


def _sole_cut(body: Node) -> Node:
    """The claim, if a block holds just an assertion without a proof."""
    only = (body[0][0] if body[0].kind == "statement" else body[0]) if len(body.kids) == 1 else NONE
    return only[0] if only.is_("assert", "") and not only[2].kids else NONE
