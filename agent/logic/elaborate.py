"""Between text that Verus accepts and the normal form that tactics work in.

The normal form has no cast that keeps a value, and one spelling for a sequence's length and elements. So
`n` matches in `n as int`, and a tactic may put any integer in any place. Elaboration puts back the casts due.
`final(x)` becomes `x`, and `old(x)` becomes one name, which an assignment to `x` leaves alone.
"""

import re
from collections.abc import Sequence
from functools import cache, partial

from verus_agent.agent.logic.env import BITWISE, COLLECTIONS, LITERAL, Env
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import (
    EMPTY,
    EQUALS,
    ORDERS,
    TRUE,
    call,
    implies,
    number,
    old,
    rename_binders,
    value_of,
    view,
)
from verus_agent.agent.logic.triggers import NoTrigger, with_triggers
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import NONE, Node, bound_names, names
from verus_agent.verus_adapter.ty import INT, OPAQUE, Ty

_DIRECT = ("Vec", "slice", "array")  # spec code may index and measure these without `@`
_LARGEST = 600  # in nodes: nobody would want to read more
_VSTD_MACROS = ("seq!", "set!", "iset!")
_NOT_SPEC = ("assign", "try", "while", "loop", "for", "range", "attributed", "repeat")


class _IllFormed(Exception):
    pass


def normalize(node: Node, env: Env) -> Node:
    return simplify(_strip(node, env, keep_cast=False))


def _strip(node: Node, env: Env, *, keep_cast: bool) -> Node:
    if node.kind in ("quantifier", "closure"):
        node = _annotated(node, env) if node.kind == "quantifier" else node
        env = env.inside(node[0])
    elif node.kind == "macro":
        node = _opened(node)
    is_call = node.kind in ("call", "method")
    if node.kind == "call" and node[0].text in ("final", "old"):
        return node[1] if node[0].text == "final" else old(node[1].text)
    # Where the expected type is not known, the cast could not be put back.
    unknown = (is_call and not env.prototype(node)) or node.kind in (
        "init",
        "invoke",
        "tuple",
        "array",
        "closure",
        "let",
    )
    unknown |= node.kind == "index" and env.type_of(node[0]).element == OPAQUE
    unknown |= node.is_("binary", *BITWISE) or node.kind == "arm" or (node.kind in ("block", "if") and keep_cast)
    receiver = node[0] if node.kind == "method" else NONE  # its type chooses the method
    node = node.map(lambda kid: _strip(kid, env, keep_cast=unknown or kid is receiver))
    if node.kind == "cast" and not keep_cast:
        source, wanted = env.type_of(node[0]), env.program.type_named(node.text)
        if wanted.contains(source) or (source == LITERAL and wanted.is_integer):
            return node[0]
    if node.kind == "trigger" and node[0].is_("method", "len") and node[0][0].kind == "index":
        return node[0].with_kids(node.with_kids(node[0][0]))  # a read of the row mentions only the length of its view
    is_direct = node.kind == "index" or node.is_("method", "len")
    if is_direct and node[0].kind == "view" and env.type_of(node[0][0]).name in _DIRECT:
        return node.with_kids(node[0][0], *node.kids[1:])
    return node


def _annotated(quantifier: Node, env: Env) -> Node:
    """With the types that its variables' uses show, since a part of it may not show them again."""

    def typed(binder: Node) -> Node:
        ty = OPAQUE if binder[1] or len(binder[0].kids) != 1 else env.binder_type(quantifier, binder)
        return binder.with_kids(binder[0], Node("type", env.spell(ty))) if env.can_spell(ty) else binder

    return quantifier.with_kids(quantifier[0].map(typed), *quantifier.kids[1:])


@cache
def _opened(macro: Node) -> Node:
    """With its arguments as trees, if they are expressions, so that substitution reaches them."""
    name, _, group = macro.text.partition("!")
    try:
        arguments = parse_expression(f"[{group.strip()[1:-1]}]")
    except ParseError:
        return macro
    is_list = arguments.kind == "array" and arguments.kids
    return Node("invoke", f"{name}!{group.strip()[0]}{group[-1]}", arguments.kids) if is_list else macro


def without_casts(node: Node) -> Node:
    """Guesses that no cast changes a value."""
    if node.kind == "cast":
        return without_casts(node[0])
    return (
        node.map(without_casts)
        if node.is_("binary", "+", "-", "*", "/", "%", "<", "<=", ">", ">=", "==", "!=")
        else node
    )


def elaborate(node: Node, env: Env) -> Node | None:
    """Text for Verus, or None if a name is out of scope or a quantifier can have no trigger."""
    if node.size > _LARGEST or any(name not in env.variables and not _is_global(name, env) for name in names(node)):
        return None
    try:
        return with_triggers(_typed(rename_binders(node, set(env.variables)), env), env.variables)
    except _IllFormed, NoTrigger:
        return None


def elaborate_call(callee: str, arguments: Sequence[Node], parameters: Sequence[Ty], env: Env) -> Node | None:
    """A call of a function that Verus's log may not hold, with each argument cast to its parameter's type."""
    typed = [elaborate(argument, env) for argument in arguments]
    try:
        given = [_coerce(node, ty, env) for node, ty in zip(typed, parameters, strict=True) if node]
    except _IllFormed:
        return None
    return call(callee, *given) if len(given) == len(arguments) else None


def _is_global(name: str, env: Env) -> bool:
    constant = env.program.prototype(name)
    return name[0].isupper() or "::" in name or bool(constant and not constant.parameters)


def _typed(node: Node, env: Env) -> Node:
    if node.kind in _NOT_SPEC or node == EMPTY or (node.kids and _is_untyped(node[0]) and node.kind != "call"):
        raise _IllFormed  # the last two because rustc could not infer their type
    if node.kind == "name" and node.text.startswith("_::"):
        raise _IllFormed  # on a type that is not known
    if node.kind == "call" and node[0].text in env.variables and env.type_of(node[0]).is_integer:
        raise _IllFormed  # a variable hides the function
    if node.kind == "chain":
        node = _plainer(node).map(lambda kid: _value(kid, env))
    if node.kind == "invoke" and not node.text.startswith(_VSTD_MACROS) and not all(map(_is_rust, node.walk())):
        raise _IllFormed
    if node.kind in ("quantifier", "closure"):
        env = env.inside(node[0])
    elif node.kind == "assertforall":
        whole = with_triggers(
            _typed(node[0].with_kids(*node[0].kids[:2], implies(node[0][2] or TRUE, node[1])), env), env.variables
        )
        premise, claim = whole[2].kids if node[0][2] else (NONE, whole[2])
        return node.with_kids(whole.with_kids(*whole.kids[:2], premise), claim, _typed(node[2], env.inside(whole[0])))
    elif node.kind in ("if", "match", "block") and (bound := bound_names(node)):
        env = env.bind({name: OPAQUE for name in bound if name not in env.variables})
    node = node.map(lambda kid: kid if kid.kind in ("binders", "pattern") else _typed(kid, env))
    base = env.type_of(node[0]) if node.kind in ("index", "method") else OPAQUE
    match node.kind:
        case "index" if base.element != OPAQUE:
            sequence = node[0] if base.name in (*_DIRECT, "Seq") else view(node[0])
            return node.with_kids(sequence, _coerce(node[1], INT, env))
        case "index" if base.name in ("Map", "IMap") and base.args:
            return node.with_kids(node[0], _coerce(node[1], base.args[0], env))
        case "view" if env.type_of(node[0]).name in ("Seq", "Set", "Map", "int"):
            return node[0]
        case "unary" if node.text == "*" and env.is_known(env.exact_type(node[0])):
            return node[0]  # a value has taken the place of a reference
        case "method" if base == LITERAL:
            raise _IllFormed
        case "call" | "method" if found := env.prototype(node):
            if found.is_exec and node.is_("method", "len") and env.type_of(view(node[0])).name in COLLECTIONS:
                return node.with_kids(view(node[0]))
            if found.is_exec:
                raise _IllFormed
            return _applied(node, found.parameters, env)
        case "method" if (
            base.name != "Seq"
            and env.type_of(view(node[0])).name == "Seq"
            and (base.element != OPAQUE or node.text == "len")
        ):
            return node.with_kids(view(node[0]), *node.kids[1:])
        case "method" if env.is_known(base) and env.program.only_ours(node.text):
            raise _IllFormed  # it is a method of other types
        case "binary":
            return _binary(node, env)
        case "if" if node[2] and env.type_of(node).is_integer:
            return _coerce_branches(node, env.type_of(node), env)
    return node


def _is_rust(node: Node) -> bool:
    """Verus does not read its own syntax in the arguments of a crate's macro."""
    return node.kind not in ("arrow", "view", "index", "is", "matches", "quantifier", "chain")


def _is_untyped(node: Node) -> bool:
    is_empty = node.kind == "macro" and node.text.endswith("![]")
    return (
        is_empty
        or node.is_("name", "None")
        or (node.kind == "call" and bool(re.fullmatch(r"\w+::empty", node[0].text)))
    )


def _plainer(chain: Node) -> Node:
    """Writes `a + 1 <= k < b + 1` as `a < k <= b`."""
    ops, kids = chain.text.split(), list(chain.kids)
    for end, was, now in ((0, "<=", "<"), (-1, "<", "<=")):
        if ops[end] == was and kids[end].is_("binary", "+") and kids[end][1] == number(1):
            ops[end], kids[end] = now, kids[end][0]
    return Node("chain", " ".join(ops), tuple(kids))


def _applied(node: Node, parameters: tuple[Ty, ...], env: Env) -> Node:
    head, arguments = node[0], node.kids[1:]
    if node.kind == "method":
        receiver, parameters = parameters[0], parameters[1:]
        is_direct = node.text == "len" and env.type_of(head).name in _DIRECT
        if not is_direct and (receiver.name == "Seq" or node.text == "len"):
            head = view(head) if env.type_of(head).element != OPAQUE and env.type_of(head).name != "Seq" else head
    if len(arguments) != len(parameters):
        raise _IllFormed
    return node.with_kids(head, *(_coerce(kid, ty, env) for kid, ty in zip(arguments, parameters, strict=True)))


def _binary(node: Node, env: Env) -> Node:
    left, right = env.type_of(node[0]), env.type_of(node[1])
    if node.text in (*EQUALS, "!=") and OPAQUE not in (left, right):
        if env.is_integer(node[0]) != env.is_integer(node[1]):
            raise _IllFormed
        if "Seq" in (left.name, right.name):
            node = node.map(lambda kid: _coerce(kid, Ty("Seq"), env))
        if not env.is_integer(node[0]) and env.clash(env.type_of(node[0]), env.type_of(node[1])):
            raise _IllFormed
        if left.is_integer and node.text != "==" and left != right:
            return Node("binary", "!=" if node.text == "!=" else "==", node.map(lambda k: _value(k, env)).kids)
    if node.text in ORDERS and not all(map(partial(_may_be_ordered, env), node.kids)):
        raise _IllFormed
    if node.text == "+" and left.name in COLLECTIONS and env.clash(left, right):
        raise _IllFormed
    if not (env.is_integer(node[0]) and env.is_integer(node[1])):
        return node
    node = node.map(lambda kid: _value(kid, env))
    if node.text in ("/", "%") and left != right and right != LITERAL:
        return node.map(lambda kid: _coerce(kid, INT, env, literals=kid is node[0]))
    if node.text in BITWISE:
        wanted = env.type_of(node)
        if not wanted.is_integer or wanted.name in ("int", "nat"):
            raise _IllFormed
        return node.with_kids(
            _coerce(node[0], wanted, env), _coerce(node[1], wanted, env) if node.text in "&|^" else node[1]
        )
    return node


def _may_be_ordered(env: Env, node: Node) -> bool:
    ty = env.type_of(node)
    return (
        ty.is_integer
        or ty.name == "char"
        or not env.is_known(ty)
        or bool(env.program.prototype("spec_le", ty.name) or env.program.prototype("spec_lt", ty.name))
    )


def _value(node: Node, env: Env) -> Node:
    return Node("unary", "*", (node,)) if env.exact_type(node).name in ("&", "&mut") else node


def _coerce_branches(node: Node, wanted: Ty, env: Env) -> Node:
    if node.kind == "if":
        return node.with_kids(node[0], *(_coerce_branches(kid, wanted, env) for kid in node.kids[1:]))
    if node.kind == "block" and len(node.kids) == 1:
        return node.with_kids(_coerce_branches(node[0], wanted, env))
    return _coerce(node, wanted, env, literals=wanted == INT)


def _coerce(node: Node, wanted: Ty, env: Env, *, literals: bool = False) -> Node:
    exact = env.exact_type(node)
    found = exact.peeled
    if wanted.name == "Seq" and found.name != "Seq" and found.element != OPAQUE:
        return view(node)
    if not (wanted.peeled.is_integer and found.is_integer) and env.clash(wanted, found):
        raise _IllFormed
    if wanted.name == "&" and exact == found and found != OPAQUE:
        return Node("unary", "&", (_coerce(node, wanted.peeled, env),))
    if exact.name in ("&", "&mut") and wanted != OPAQUE and wanted.name != exact.name and not wanted.is_integer:
        return Node("unary", "&", (_value(node, env),)) if wanted.name == "&" else _value(node, env)
    if exact.name in ("Box", "Rc", "Arc") and wanted == found:
        return Node("unary", "*", (node,))
    if not wanted.is_integer or found == OPAQUE:
        return node
    if found == LITERAL and (value := value_of(node)) is not None:
        if literals and node.kind == "literal":
            return Node("literal", node.text + wanted.name)
        return node if value >= 0 or wanted == INT else Node("cast", wanted.name, (node,))
    if not found.is_integer:
        raise _IllFormed
    return _value(node, env) if found == wanted else Node("cast", wanted.name, (_value(node, env),))
