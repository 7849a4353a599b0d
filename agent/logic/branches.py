"""Reads a `match` as conditions and bodies that need no pattern."""

from verus_agent.agent.logic.simplify import bind, simplify, unblock, variant_test
from verus_agent.agent.logic.terms import TRUE, both, conjuncts, either, implies, negate, substitute
from verus_agent.verus_adapter.syntax.tree import NONE, Node

_ANYTHING = Node("pattern", "_")


def arms(node: Node) -> list[tuple[Node, Node]]:
    """Of a `match`, an `if let` or an implication from `matches`. None if a pattern is too hard to read."""
    if node.kind == "match":
        value, written = node[0], [(arm[0], arm[1], arm[2]) for arm in node.kids[1:]]
    elif node.kind == "if" and node[0].kind == "iflet" and node[2]:
        value, written = node[0][1], [(node[0][0], NONE, node[1]), (_ANYTHING, NONE, node[2])]
    elif node.is_("binary", "==>") and (premises := conjuncts(node[0])) and premises[0].kind == "matches":
        value, written = premises[0][0], [(premises[0][1], NONE, implies(both(premises[1:]), node[1]))]
    else:
        return []
    found: list[tuple[Node, Node]] = []
    for pattern, guard, body in written:
        options = [Node("pattern", text.strip(), pattern.kids) for text in pattern.text.split("|")]
        tests = [variant_test(option, value) for option in options]
        bindings = bind(options[0], value) if len(options) == 1 or not pattern.kids else None
        if bindings is None or guard:
            return []
        condition = both(negate(test) for test, _ in found) if TRUE in tests else either(tests)
        found.append((condition, unblock(simplify(substitute(body, bindings)))))
    return found
