"""Builds proof statements."""

from collections.abc import Iterable

from verus_agent.agent.logic.terms import call
from verus_agent.verus_adapter.syntax.tree import NONE, Node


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
