"""Says in spec what an executable expression computes."""

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.logic.elaborate import normalize
from verus_agent.agent.logic.env import COLLECTIONS, Env
from verus_agent.agent.logic.simplify import simplify, unblock
from verus_agent.agent.logic.terms import (
    EMPTY,
    UNKNOWN,
    at,
    choice,
    length,
    method,
    negate,
    number,
    op,
    substitute,
    var,
    view,
)
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import Node, names
from verus_agent.verus_adapter.ty import OPAQUE

_SAME_IN_SPEC = (
    "name", "literal", "unary", "binary", "cast", "field", "index", "view", "tuple", "struct", "init", "repeat",
)  # fmt: skip
_ONLY_SPEC = ("chain", "quantifier", "is", "matches", "arrow")
_SAME_VALUE = ("as_str", "as_slice", "clone", "to_vec", "to_owned", "as_ref", "iter", "into_iter")
_ALSO_SPEC = ("len", "is_some", "is_none", "is_ok", "is_err", "unwrap")
_SHARED_WITH_VIEW = ("contains", "contains_key")
_NEW_SEQUENCES = ("Vec", "VecDeque", "String")


def spec_of(node: Node, env: Env, definitions: Definitions) -> Node:
    """In normal form, with `UNKNOWN` for each part that spec cannot express."""

    def visit(node: Node) -> Node:
        node = unblock(node)
        if node.kind in _SAME_IN_SPEC:
            return node.map(visit)
        if node.kind in _ONLY_SPEC:
            return node
        if node.kind == "if" and node[2] and node[0].kind != "iflet":
            return choice(*map(visit, node.kids))
        if node.kind == "macro":
            return visit(_vector(node))
        if node.kind == "array":
            elements = EMPTY
            for kid in node.kids:
                elements = method(elements, "push", visit(kid))
            return elements
        if node.kind == "method":
            return _method(node.map(visit), env, definitions)
        if node.kind == "call":
            return _call(node.with_kids(node[0], *map(visit, node.kids[1:])), env, definitions)
        return UNKNOWN

    return normalize(visit(node), env)


def _vector(macro: Node) -> Node:
    try:
        return parse_expression(macro.text.removeprefix("vec!")) if macro.text.startswith("vec![") else UNKNOWN
    except ParseError:
        return UNKNOWN


def _method(node: Node, env: Env, definitions: Definitions) -> Node:
    receiver, name = node[0], node.text
    if definitions.callee(node, env):
        return _by_contract(node, env, definitions)
    if env.type_of(receiver).name in COLLECTIONS:
        return node
    if name in _SAME_VALUE or name in _ALSO_SPEC:
        return receiver if name in _SAME_VALUE else node
    if name in _SHARED_WITH_VIEW:
        return method(view(receiver), name, *(simplify(Node("unary", "*", (kid,))) for kid in node.kids[1:]))
    if env.type_of(receiver).element != OPAQUE and name in ("is_empty", "unicode_len", "get_char"):
        size = length(receiver if name == "is_empty" else view(receiver))
        return {"is_empty": op(size, "==", number(0)), "unicode_len": size}.get(name) or at(view(receiver), node[1])
    if name in ("min", "max") and env.is_integer(receiver) and len(node.kids) == 2:
        return choice(op(receiver, "<=" if name == "min" else ">=", node[1]), receiver, node[1])
    return UNKNOWN


def _call(node: Node, env: Env, definitions: Definitions) -> Node:
    path = node[0].text.split("::")
    if path[0] in _NEW_SEQUENCES and path[-1] in ("new", "with_capacity"):
        return EMPTY
    return node if path[-1][:1].isupper() else _by_contract(node, env, definitions)


def _by_contract(node: Node, env: Env, definitions: Definitions) -> Node:
    """The value that a postcondition gives the result outright."""
    callee = definitions.callee(node, env)
    if callee is None:
        return UNKNOWN
    if callee.function.mode == "spec":
        return node
    for value in definitions.contract(callee, "returns"):
        return definitions.at_call(value, callee, node, env)
    result = var(callee.function.signature.result[0].text)
    for claim in definitions.contract(callee, "ensures"):
        claim = normalize(claim, definitions.env(callee).bind({result.text: definitions.program.result(callee)}))
        if claim.is_("binary", "==", "<==>") and result in claim.kids:
            other = claim[1] if claim[0] == result else claim[0]
            if result.text not in names(other):
                return definitions.at_call(other, callee, node, env)
        if claim.is_("binary", "==") and claim[0] == view(result) and claim[1].kind == "view":
            return definitions.at_call(claim[1][0], callee, node, env)  # a copy, as far as proofs look
    return UNKNOWN


def promises(call: Node, result: Node, env: Env, definitions: Definitions) -> list[Node]:
    """What a call's postconditions say of its result and of its arguments' new values."""
    callee = definitions.callee(call, env)
    if callee is None:
        return []
    actual = call.with_kids(
        *(kid if (call.kind, n) == ("call", 0) else spec_of(kid, env, definitions) for n, kid in enumerate(call.kids))
    )
    held = var("{result}")
    renamed = {var(callee.function.signature.result[0].text): held}
    claims = (substitute(claim, renamed) for claim in definitions.contract(callee, "ensures"))
    return [simplify(substitute(definitions.at_call(c, callee, actual, env, UNKNOWN), {held: result})) for c in claims]


def condition_of(node: Node, env: Env, definitions: Definitions) -> tuple[Node, Node]:
    """What holds when a test succeeds, and when it fails."""
    claim = spec_of(node, env, definitions)
    if claim == UNKNOWN and node.kind in ("call", "method"):
        outcomes = (promises(node, Node("literal", word), env, definitions) for word in ("true", "false"))
        yes, no = (next((part for part in parts if part.kind != "literal"), UNKNOWN) for parts in outcomes)
        return yes, no
    return claim, negate(claim)
