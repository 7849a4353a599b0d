"""Builds and takes apart spec expressions."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce

from verus_agent.verus_adapter.syntax.tree import NONE, Node, bound_names, names

TRUE, FALSE = Node("literal", "true"), Node("literal", "false")
UNKNOWN = Node("name", "?")  # in no scope, so whatever holds it is never proposed
EMPTY = Node("macro", "seq![]")
ORDERS = ("<", "<=", ">", ">=")
EQUALS = ("==", "=~=", "===", "=~~=")
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "==", "===": "!==", "!==": "==="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def var(name: str) -> Node:
    return Node("name", name)


def old(name: str) -> Node:
    return var(f"old({name})")


def number(value: int) -> Node:
    return Node("literal", str(value)) if value >= 0 else Node("unary", "-", (number(-value),))


def value_of(node: Node) -> int | None:
    """The value of an integer literal."""
    if node.is_("unary", "-"):
        inner = value_of(node[0])
        return None if inner is None else -inner
    if node.kind != "literal" or not node.text[0].isdigit():
        return None
    digits = node.text.replace("_", "").partition("u")[0].partition("i")[0].removesuffix("nat")
    try:
        return int(digits, 0 if digits[1:2].isalpha() else 10)
    except ValueError:
        return None


def is_string(node: Node) -> bool:
    return node.kind == "literal" and node.text.startswith('"')


def op(left: Node, operator: str, right: Node) -> Node:
    return Node("binary", operator, (left, right))


def method(receiver: Node, name: str, *arguments: Node) -> Node:
    return Node("method", name, (receiver, *arguments))


def call(name: str, *arguments: Node) -> Node:
    return Node("call", "", (var(name), *arguments))


def at(sequence: Node, index: Node) -> Node:
    return Node("index", "", (sequence, index))


def length(sequence: Node) -> Node:
    return method(sequence, "len")


def view(value: Node) -> Node:
    return Node("view", "", (value,))


def choice(condition: Node, then: Node, otherwise: Node) -> Node:
    return Node("if", "", (condition, Node("block", "", (then,)), Node("block", "", (otherwise,))))


def both(claims: Iterable[Node]) -> Node:
    return _join("&&", claims, TRUE)


def either(claims: Iterable[Node]) -> Node:
    return _join("||", claims, FALSE)


def _join(operator: str, claims: Iterable[Node], unit: Node) -> Node:
    kept = [claim for claim in dict.fromkeys(claims) if claim != unit]
    return reduce(lambda left, right: op(left, operator, right), kept) if kept else unit


def implies(premise: Node, conclusion: Node) -> Node:
    return conclusion if premise == TRUE else op(premise, "==>", conclusion)


def between(low: Node, middle: Node, high: Node) -> Node:
    return Node("chain", "<= <", (low, middle, high))


def negate(claim: Node) -> Node:
    if claim in (TRUE, FALSE):
        return TRUE if claim == FALSE else FALSE
    if claim.is_("unary", "!"):
        return claim[0]
    if claim.kind == "binary" and claim.text in _NEGATED:
        return op(claim[0], _NEGATED[claim.text], claim[1])
    if claim.is_("binary", "||"):
        return op(negate(claim[0]), "&&", negate(claim[1]))
    if claim.is_("binary", "==>"):
        return op(claim[0], "&&", negate(claim[1]))
    if claim.is_("quantifier", "forall", "exists"):
        ranges, body = split_range(claim)
        return quantify("exists" if claim.text == "forall" else "forall", claim[0], ranges, negate(body), claim[1])
    return Node("unary", "!", (claim,))


def conjuncts(claim: Node, *, chains: bool = False) -> list[Node]:
    if claim.is_("binary", "&&"):
        return [part for kid in claim.kids for part in conjuncts(kid, chains=chains)]
    if claim.kind == "chain" and chains:
        return [op(claim[i], operator, claim[i + 1]) for i, operator in enumerate(claim.text.split())]
    return [] if claim == TRUE else [claim]


def ascending(claim: Node) -> Node:
    """Writes `a > b` as `b < a`."""
    return op(claim[1], _MIRRORED[claim.text], claim[0]) if claim.is_("binary", ">", ">=") else claim


def binders(*variables: str, of_type: str = "int") -> Node:
    patterns = (Node("pattern", name, (var(name),)) for name in variables)
    return Node("binders", "", tuple(Node("binder", "", (pattern, Node("type", of_type))) for pattern in patterns))


def quantify(kind: str, bound: Node, ranges: Iterable[Node], body: Node, triggers: Node = NONE) -> Node:
    """A quantifier over a range. One of the same kind directly inside joins it, to share a trigger."""
    ranges = list(ranges)
    if body.is_("quantifier", kind) and not (triggers.kids or body[1].kids):
        inner_ranges, inner = split_range(body)
        return quantify(kind, bound.with_kids(*bound.kids, *body[0].kids), [*ranges, *inner_ranges], inner)
    matrix = implies(both(ranges), body) if kind == "forall" else both([*ranges, body])
    return Node("quantifier", kind, (bound, triggers or Node("triggers"), matrix))


def split_range(quantifier: Node) -> tuple[list[Node], Node]:
    """The conditions on a quantifier's variables, and what it says of them."""
    body = quantifier[2]
    if quantifier.text == "forall":
        return (conjuncts(body[0]), body[1]) if body.is_("binary", "==>") else ([], body)
    parts = conjuncts(body)
    count = sum(1 for _ in itertools.takewhile(_is_bound, parts[:-1]))
    return parts[:count], both(parts[count:])


def _is_bound(claim: Node) -> bool:
    return (claim.kind == "chain" or claim.is_("binary", *ORDERS)) and not any(
        part.kind == "index" for part in claim.walk()
    )


def without_triggers(node: Node) -> Node:
    """Drops the marks that belong to a quantifier which is going away."""
    if node.kind == "quantifier":
        return node
    return without_triggers(node[0]) if node.kind == "trigger" else node.map(without_triggers)


def fresh(taken: Iterable[str], preferred: Iterable[str] = "kjmpq") -> str:
    taken, preferred = set(taken), list(preferred)
    numbered = (f"{preferred[0]}{n}" for n in itertools.count(2))
    return next(name for name in itertools.chain(preferred, numbered) if name not in taken)


def substitute(node: Node, changes: Mapping[Node, Node]) -> Node:
    """Like `Node.replace`, but first renames any binder that would capture part of a replacement."""
    incoming = set[str]().union(*map(names, changes.values()))
    return rename_binders(node, incoming).replace(changes)


def rename_binders(node: Node, avoid: set[str]) -> Node:
    node = node.map(lambda kid: rename_binders(kid, avoid))
    if node.kind in ("quantifier", "closure"):
        for binder in node[0].kids:
            if (old := binder[0].text) in avoid:
                new = fresh(avoid | {part.text for part in node.walk()})
                renamed = binder.with_kids(Node("pattern", new, (var(new),)), binder[1])
                bound = node[0].with_kids(*(renamed if kid == binder else kid for kid in node[0].kids))
                node = node.with_kids(bound, *(kid.replace({var(old): var(new)}) for kid in node.kids[1:]))
    return node


def free_terms(node: Node) -> Iterator[Node]:
    """Every subterm that means the same outside the node."""
    inside = set(bound_names(node))
    return (part for part in node.walk() if part.kids and not (inside and inside & names(part)))


def mentions(node: Node) -> frozenset[str]:
    """The free variables, with those that are called."""
    return names(node) | {part[0].text for part in node.walk() if part.kind == "call"}


def root(place: Node) -> Node:
    """The variable that a place is part of."""
    while place.kind in ("field", "index", "view", "unary", "method"):
        place = place[0]
    return place


def changed(node: Node) -> Iterator[str]:
    """The variables that code may write to. Without types, any method called for its effect may."""
    for part in node.walk():
        if part.kind == "assign" or part.is_("unary", "&mut "):
            yield root(part[0]).text
        elif part.kind == "statement" and part[0].kind == "method":
            yield root(part[0][0]).text
