"""Moves from proof text that someone else wrote."""

from collections.abc import Iterator

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.elaborate import normalize
from verus_agent.agent.logic.terms import conjuncts, without_triggers
from verus_agent.agent.tactics.statements import block, cut
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import HOLE, Node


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
        if node.is_("assert", "") and not node[2].kids:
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
