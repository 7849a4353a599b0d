"""First-order matching of a lemma's terms against a goal's."""

from collections.abc import Collection, Mapping

from verus_agent.agent.premises.lemma import head
from verus_agent.verus_adapter.syntax.tree import Node

type Bindings = Mapping[str, Node]
ANY = "_"


def _bare(node: Node) -> Node:
    while node.kind in ("cast", "trigger") or node.is_("unary", "*", "&"):
        node = node[0]
    return node


def match(pattern: Node, term: Node, variables: Collection[str], bindings: Bindings) -> Bindings | None:
    """Extends `bindings` so that the pattern becomes the term, up to casts, references and paths."""
    pattern = _bare(pattern)
    if pattern.kind == "name" and (pattern.text == ANY or pattern.text in variables):
        term = term[0] if term.kind == "trigger" else term
        if pattern.text in bindings:
            return bindings if _bare(bindings[pattern.text]) == _bare(term) else None
        return bindings if pattern.text == ANY else {**bindings, pattern.text: term}
    term = _bare(term)
    if pattern.kind != term.kind or len(pattern.kids) != len(term.kids):
        return None
    if head(pattern) != head(term) or (not head(pattern) and pattern.text != term.text):
        return None
    named = pattern.kind == "call" and pattern[0].kind == "name" and pattern[0].text not in variables
    found: Bindings | None = bindings
    for part, other in zip(pattern.kids[named:], term.kids[named:], strict=True):
        if (found := match(part, other, variables, found or {})) is None:
            return None
    return found
