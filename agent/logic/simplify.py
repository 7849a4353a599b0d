"""Tidies what substitution leaves behind. What the user wrote keeps its spelling."""

import operator
import re

from verus_agent.agent.logic.linear import Linear, difference, minus, plus
from verus_agent.agent.logic.terms import (
    EMPTY,
    FALSE,
    TRUE,
    at,
    both,
    conjuncts,
    either,
    implies,
    length,
    negate,
    number,
    split_range,
    substitute,
    value_of,
)
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import Node, names

_COMPARE = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


_LARGEST = 2500


def simplify(node: Node) -> Node:
    if not node.kids or node.kind in ("pattern", "binders"):
        return node
    if node.is_("binary", "==>", "&&") and node[0].kind == "matches" and _constructor(node[0][0]):
        (value, pattern), rest = node[0].kids, node[1]
        if _constructor(shape(pattern)) != _constructor(value):
            return TRUE if node.text == "==>" else FALSE
        if (bindings := bind(pattern, value)) is not None:
            return simplify(substitute(rest, bindings))
    node = node.map(simplify)
    match node.kind:
        case "binary":
            return _binary(node)
        case "unary" if node.text == "!" and (node[0] in (TRUE, FALSE) or node[0].is_("unary", "!")):
            return negate(node[0])
        case "unary" if node.text == "*" and node[0].is_("unary", "&"):
            return node[0][0]
        case "cast" if value_of(node[0]) in range(128) and node.text != "char":
            return node[0]
        case "field" | "arrow" | "index" | "method" | "view":
            return _projection(node)
        case "call" if node[0].kind == "closure" and all(len(binder[0].kids) == 1 for binder in node[0][0].kids):
            parameters = (Node("name", binder[0][0].text) for binder in node[0][0].kids)
            return unblock(simplify(substitute(node[0][3], dict(zip(parameters, node.kids[1:], strict=False)))))
        case "is" if built := _constructor(node[0]):
            return TRUE if (node.text.split()[1].rpartition("::")[2] == built) == node.text.startswith("is") else FALSE
        case "chain" if any(_binary(link) == FALSE for link in conjuncts(node, chains=True)):
            return FALSE
        case "if" | "match":
            return _branch(node)
        case "block" if not node.text:
            return _block(node)
        case "quantifier" if node.text != "choose" and any(map(_is_empty, split_range(node)[0])):
            return TRUE if node.text == "forall" else FALSE
    return node


def _is_empty(condition: Node) -> bool:
    if condition.is_("chain", "<= <"):
        gap = difference(condition[2], condition[0])
        return gap is not None and gap <= 0
    return condition == FALSE


def _leaves(node: Node) -> int:
    return sum(map(_leaves, node.kids)) if node.is_("binary", "+", "-", "*") else 1


def _may_join(node: Node) -> bool:
    """Without types, a plain sum with no number in it may as well be of sequences."""
    if node.is_("binary", "+"):
        return all(map(_may_join, node.kids))
    return value_of(node) is None and not node.is_("binary", "-", "*") and not node.is_("unary", "-")


def _binary(node: Node) -> Node:
    left, right = node.kids
    match node.text:
        case "&&":
            return FALSE if FALSE in node.kids else both(node.kids)
        case "||":
            return TRUE if TRUE in node.kids else either(node.kids)
        case "==>":
            if left == FALSE or right == TRUE:
                return TRUE
            return negate(left) if right == FALSE else implies(left, right)
        case "==" | "<==>" if left in (TRUE, FALSE) or right in (TRUE, FALSE):
            known, other = (left, right) if left in (TRUE, FALSE) else (right, left)
            return other if known == TRUE else negate(other)
        case "+" | "-" | "*" if not _may_join(node):
            folded = Linear.of(node).node()
            return folded if _leaves(folded) < _leaves(node) else node
        case "/" | "%" if (a := value_of(left)) is not None and (b := value_of(right)) and b > 0:
            return number(a // b if node.text == "/" else a % b)
        case "%" if value_of(right) == 1:
            return number(0)
        case comparison if comparison in _COMPARE and "?" not in names(node):
            if (gap := difference(left, right)) is not None:
                return TRUE if _COMPARE[comparison](gap, 0) else FALSE
    return node


def _projection(node: Node) -> Node:
    base = node[0]
    if base.is_("unary", "&", "&mut "):
        return _projection(node.with_kids(base[0], *node.kids[1:]))
    if node.kind == "view" and base.kind == "call" and base[0].text in ("Ghost", "Tracked"):
        return base[1]
    if node.kind == "field" and base.kind == "tuple" and node.text in map(str, range(len(base.kids))):
        return base[int(node.text)]
    if node.kind == "field" and base.kind == "struct":
        return next((init[0] for init in base.kids if init.text == node.text), node)
    is_test = node.kind == "method" and node.text.lower() in ("is_some", "is_none", "is_ok", "is_err")
    if is_test and (built := _constructor(base)):
        return TRUE if node.text.lower() == "is_" + built.lower() else FALSE
    if (
        (node.is_("method", "unwrap", "get_Some_0", "get_Ok_0") or (node.kind == "arrow" and node.text[-1] == "0"))
        and base.kind == "call"
        and base[0].text in ("Some", "Ok")
    ):
        return base[1]
    if node.is_("method", "len") and (base == EMPTY or base.kind == "repeat"):
        return number(0) if base == EMPTY else base[1]
    if node.kind == "view" and base.is_("method", "push", "update", "drop_last"):
        return base
    if node.is_("method", "len") and base.is_("method", "push", "update", "drop_last"):
        return plus(_projection(length(base[0])), {"push": 1, "update": 0, "drop_last": -1}[base.text])
    if node.kind == "index" and base.is_("method", "update", "push") and len(base.kids) == 2 + (base.text == "update"):
        # Where the two indices are not plainly equal this guesses that they differ.
        written = base[1] if base.text == "update" else _projection(length(base[0]))
        return base[-1] if minus(node[1], written) == number(0) else _projection(at(base[0], node[1]))
    return node


def _block(node: Node) -> Node:
    """Puts each `let` of a spec block into what follows it."""
    if not node.kids or node[-1].kind in ("let", "statement"):
        return node
    value = node[-1]
    for statement in reversed(node.kids[:-1]):
        if statement.kind == "let" and (bindings := bind(statement[0], statement[2])) is not None:
            value = simplify(substitute(value, bindings))
            if value.size > _LARGEST:  # each `let` can double it
                return node
        elif not statement.is_("block", "proof"):
            return node
    return node.with_kids(value)


def unblock(node: Node) -> Node:
    while node.is_("block", "") and len(node.kids) == 1:
        node = node[0]
    return node


def _branch(node: Node) -> Node:
    if node.kind == "if" and node[2] and node[0] in (TRUE, FALSE):
        return unblock(node[1] if node[0] == TRUE else node[2])
    if node.kind == "if" and node[2] and node[0].kind == "iflet":
        arms, value = [(node[0][0], node[1]), (Node("pattern", "_"), node[2])], node[0][1]
    elif node.kind == "match" and not any(arm[1] for arm in node.kids[1:]):
        arms, value = [(arm[0], arm[2]) for arm in node.kids[1:]], node[0]
    else:
        return node
    if _constructor(value) is None:
        return node
    for pattern, body in arms:
        if _constructor(shape(pattern)) in (None, _constructor(value)):
            bindings = bind(pattern, value)
            return node if bindings is None else simplify(substitute(unblock(body), bindings))
    return node


def _constructor(value: Node) -> str | None:
    head = value[0] if value.kind == "call" else value
    name = head.text.rpartition("::")[2]
    return name if head.kind == "name" and name[:1].isupper() and not name.isupper() else None


def shape(pattern: Node) -> Node:
    """A pattern read as the expression that it matches."""
    if len(pattern.kids) == 1 and pattern.text.removeprefix("mut ") == pattern[0].text:
        return Node("name", pattern[0].text)
    try:
        return parse_expression(re.sub(r"\b(mut|ref) |,? *\.\. *(?=\})", "", pattern.text))
    except ParseError:
        return pattern


def variant_test(pattern: Node, value: Node) -> Node:
    """That the value is the pattern's literal or variant. True for any other pattern."""
    form = shape(pattern)
    head = form[0] if form.kind == "call" else form
    if form.kind == "literal":
        return Node("binary", "==", (value, form))
    name = head.text.rpartition("::")[2]
    return Node("is", f"is {name}", (value,)) if head.kind in ("name", "struct") and name[:1].isupper() else TRUE


def bind(pattern: Node, value: Node) -> dict[Node, Node] | None:
    """What each variable of a pattern stands for, given that the value matches."""
    bindings: dict[Node, Node] = {}

    def visit(part: Node, value: Node) -> None:
        if part in pattern.kids:
            bindings[part] = value
        elif part.is_("unary", "&"):
            visit(part[0], simplify(Node("unary", "*", (value,))))
        elif part.kind == "tuple":
            for position, kid in enumerate(part.kids):
                visit(kid, simplify(Node("field", str(position), (value,))))
        elif part.kind == "call" and value.kind == "call" and _constructor(part) == _constructor(value):
            for kid, argument in zip(part.kids[1:], value.kids[1:], strict=False):
                visit(kid, argument)
        elif part.kind == "call" and part[0].text in ("Ghost", "Tracked"):
            visit(part[1], Node("view", "", (value,)))
        elif part.kind == "call":
            for position, kid in enumerate(part.kids[1:]):
                visit(kid, Node("arrow", f"{_constructor(part)}_{position}", (value,)))
        elif part.kind == "struct":
            variant = part.text.rpartition("::")[2] if "::" in part.text else ""
            for init in part.kids:
                field = Node("arrow", f"{variant}_{init.text}", (value,))
                visit(init[0], field if variant else Node("field", init.text, (value,)))

    visit(shape(pattern), value)
    return bindings if len(bindings) == len(set(pattern.kids)) else None
