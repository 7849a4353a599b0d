"""Builds proof statements."""

from collections.abc import Iterable

from verus_agent.agent.logic.terms import TRUE, call
from verus_agent.verus_adapter.syntax.tree import HOLE, NONE, Node


def assertion(claim: Node, prover: str = "", given: Iterable[Node] = ()) -> Node:
    premises = tuple(dict.fromkeys(given))
    specs = Node("specs", "", (Node("clause", "requires", premises),) if premises else ())
    return Node("assert", prover, (claim, specs, NONE))


def invocation(name: str, *arguments: Node) -> Node:
    return Node("statement", "", (call(name, *arguments),))


def reveal(function: str, fuel: int = 0) -> Node:
    """The name is a literal here, since it is no variable."""
    named = Node("literal", function)
    return invocation("reveal_with_fuel", named, Node("literal", str(fuel))) if fuel else invocation("reveal", named)


def broadcast(path: str) -> Node:
    return Node("broadcast", f"broadcast use {path};")


def block(*statements: Node) -> Node:
    return Node("block", "", statements)


def cut(claim: Node) -> Node:
    """An assertion with room for its own proof."""
    return Node("assert", "", (claim, Node("specs"), block(HOLE)))


def under(condition: Node, statement: Node) -> Node:
    return statement if condition == TRUE else Node("if", "", (condition, block(statement), NONE))


def for_all(quantifier: Node, premise: Node, claim: Node, body: Node) -> Node:
    head = quantifier.with_kids(quantifier[0], quantifier[1], NONE if premise == TRUE else premise)
    return Node("assertforall", "", (head, claim, block(body)))
