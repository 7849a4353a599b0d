"""Gives each quantifier a trigger that Verus will accept.

A quantifier without one aborts the whole run, and Verus names only the first, so none may be proposed.
"""

from collections.abc import Collection, Iterator
from collections.abc import Set as AbstractSet

from verus_agent.agent.logic.terms import without_triggers
from verus_agent.verus_adapter.syntax.tree import Node, bound_names, names

_APPLICATIONS = ("index", "call", "method")
_PLAIN = (*_APPLICATIONS, "name", "literal", "view", "field", "arrow", "trigger")
_ARITHMETIC = ("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>")


class NoTrigger(Exception):
    pass


def with_triggers(node: Node, variables: Collection[str]) -> Node:
    """Keeps marks that still cover the variables; else trusts Verus where it can choose; else marks terms."""
    if node.kind == "assertforall":  # its own head is settled together with its conclusion
        return node.with_kids(node[0], node[1], with_triggers(node[2], variables))
    node = node.map(lambda kid: with_triggers(kid, variables))
    if node.kind != "quantifier":
        return node
    bound = set(bound_names(node[0]))
    if not bound <= names(node[2]):
        raise NoTrigger
    groups = [group.kids for group in node[1].kids if group.text == "trigger"]
    marked = tuple(term[0] for term in _terms(node[2]) if term.kind == "trigger")
    groups += [marked] * bool(marked)
    if groups and all(_is_trigger(group, bound) for group in groups):
        return node
    body = without_triggers(node[2])
    bare = node.with_kids(node[0], node[1].with_kids(*(g for g in node[1].kids if g.text != "trigger")), body)
    usable = [term for term in _terms(body) if _is_trigger((term,), names(term) & bound)]
    applied = [term for term in usable if term.kind in _APPLICATIONS]
    plain = [term for term in applied if _is_plain(term, bound) and not _calls_closure(term, {*variables, *bound})]
    has_patterns = any(part.kind == "matches" for part in body.walk())  # Verus does not look inside one
    if not has_patterns and _cover([term for term in plain if not _feeds_itself(term, applied, bound)], bound):
        return bare
    chosen = _cover(applied, bound) or _cover(usable, bound)
    if not chosen:
        raise NoTrigger
    return node.with_kids(node[0], Node("triggers"), _mark(body, chosen))


def _terms(node: Node) -> Iterator[Node]:
    """Subterms, innermost first, outside any further binder."""
    if node.kind not in ("quantifier", "closure", "match") and not (node.kind == "if" and node[0].kind == "iflet"):
        for kid in node.kids:
            yield from _terms(kid)
        yield node


def _is_trigger(group: tuple[Node, ...], bound: AbstractSet[str]) -> bool:
    def allowed(part: Node) -> bool:
        return (
            part.kind in (*_PLAIN, "cast", "tuple", "invoke")
            or part.is_("binary", *_ARITHMETIC)
            or part.is_("unary", "*", "&")
        )

    def is_head(term: Node) -> bool:
        is_constructor = term.kind == "call" and term[0].text.rpartition("::")[2][:1].isupper()
        is_applied = term.kind in (*_APPLICATIONS, "view", "field") and not is_constructor
        return is_applied or term.is_("binary", *_ARITHMETIC)

    return (
        bool(bound)
        and bound <= set[str]().union(*map(names, group))
        and all(is_head(term) and all(map(allowed, term.walk())) for term in group)
    )


def _is_plain(term: Node, bound: AbstractSet[str]) -> bool:
    """Verus chooses no term with arithmetic in it."""
    return all(
        part.kind in _PLAIN or part.is_("unary", "*", "&") or (part.is_("cast", "int") and not names(part) & bound)
        for part in term.walk()
    )


def _calls_closure(term: Node, variables: Collection[str]) -> bool:
    return any(part.kind == "call" and (part[0].kind != "name" or part[0].text in variables) for part in term.walk())


def _feeds_itself(term: Node, terms: list[Node], bound: AbstractSet[str]) -> bool:
    """Verus will not choose `s[k]` beside `s[k + 1]`, which would match it again without end."""

    def head(node: Node) -> tuple[str, str, Node]:
        return node.kind, node.text, node[0]

    return any(head(other) == head(term) and not _is_plain(other, bound) for other in terms)


def _cover(terms: list[Node], bound: AbstractSet[str]) -> list[Node]:
    chosen, left = [], set(bound)
    for term in sorted(terms, key=lambda term: -len(names(term) & bound)):
        if names(term) & left:
            chosen.append(term)
            left -= names(term)
    return [] if left else chosen


def _mark(body: Node, terms: list[Node]) -> Node:
    left = list(terms)

    def visit(node: Node) -> Node:
        if node in left:
            left.remove(node)
            return Node("trigger", "", (node,))
        return node if node.kind in ("quantifier", "closure") else node.map(visit)

    return visit(body)
