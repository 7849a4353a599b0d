"""The allow-list of contents: what an inserted stretch may hold."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from verus_agent.verus_adapter.guard.insertions import Form, Insertion
from verus_agent.verus_adapter.guard.violation import Reason
from verus_agent.verus_adapter.syntax.items import Function, Item
from verus_agent.verus_adapter.syntax.tokens import Lexeme, Token
from verus_agent.verus_adapter.syntax.tree import Node, bound_names

type Refusal = tuple[Reason, str] | None

_KINDS = frozenset({
    "none", "name", "literal", "type", "pattern", "binder", "binders", "unary", "binary", "chain", "assign",
    "range", "cast", "call", "method", "field", "arrow", "is", "matches", "index", "view", "trigger",
    "triggers", "group", "tuple", "array", "repeat", "struct", "init", "quantifier", "closure", "if", "iflet",
    "match", "arm", "block", "statement", "let", "specs", "clause", "assert", "assertforall", "macro",
    "broadcast", "jump", "attributed",
})  # fmt: skip
_LOOP_SPEC = ["#", "[", "verus_spec"]
_PROVERS = ("", "nonlinear_arith", "bit_vector", "compute", "compute_only")
_EXPRESSION_ATTRIBUTES = ("trigger", "auto", "all_triggers")
_ATTRIBUTES = ("loop_isolation", "spinoff_prover", "allow_complex_invariants", "nonlinear", "rlimit")
_HELPER_ATTRIBUTES = (*_ATTRIBUTES, "opaque", "inline", "memoize", "allow", "verus_spec", "doc")
_MACROS = frozenset({
    "proof", "proof_decl", "seq", "set", "map", "iset", "imap", "calc", "matches", "assert_seqs_equal",
    "assert_sets_equal", "assert_isets_equal", "assert_maps_equal", "assert_imaps_equal",
    "assert_multisets_equal", "assert_by_contradiction", "decreases_to",
})  # fmt: skip
_HELPER_MODIFIERS = frozenset({"pub", "open", "closed", "broadcast", "spec", "proof"})
# These only give the right reason early. Under any other name they are caught once Verus has resolved them.
_ASSUMPTIONS = ("assume", "assume_", "admit", "assume_new", "assume_specification", "inline_air_stmt")
_HEADERS = ("requires", "ensures", "recommends", "returns", "decreases_when", "decreases_by")


@dataclass(frozen=True)
class Surroundings:
    """What the existing text says about one place."""

    crate_words: Collection[str]
    crate_macros: Collection[str]
    function_words: Collection[str]  # in the body around the place
    later_words: Collection[str]  # from the place to the end of its block
    may_return: bool


def refuse(insertion: Insertion, tokens: Sequence[Token], around: Surroundings) -> Refusal:
    if insertion.form is Form.ATTRIBUTE:
        return _attribute(tokens, _ATTRIBUTES)
    if insertion.item:
        return _item(insertion.item, tokens, around)
    if captured := [name for name in insertion.binds if name in around.later_words]:
        return Reason.CAPTURE, f"`{captured[0]}`"
    if all(node.kind == "clause" for node in insertion.nodes) and [t.text for t in tokens[:3]] == _LOOP_SPEC:
        tokens = tokens[3:]
    return _words(tokens, around) or _nodes(insertion.nodes, around)


def _attribute(tokens: Sequence[Token], allowed: Collection[str]) -> Refusal:
    words = [token.text for token in tokens if token.kind is Lexeme.WORD and token.text != "verifier"]
    if tokens[0].kind is Lexeme.DOC or (words and words[0] in allowed and _is_one_attribute(tokens)):
        return None
    return Reason.ATTRIBUTE, "`" + "".join(token.text for token in tokens) + "`"


def _is_one_attribute(tokens: Sequence[Token]) -> bool:
    """Not `#[verifier(nonlinear, external_body)]`."""
    return tokens[3].text != "(" or all(token.text != "," for token in tokens)


def _words(tokens: Sequence[Token], around: Surroundings) -> Refusal:
    for index, token in enumerate(tokens):
        following = [later.op for later in tokens[index + 1 : index + 4]]
        if token.text in _ASSUMPTIONS:
            return Reason.ASSUMPTION, f"`{token.text}`"
        if token.text == "new_assuming_finite":
            return Reason.UNSOUND, f"`{token.text}`"
        if token.text == "#":
            name = next((word for word in following if word not in ("!", "[")), "")
            if name not in _EXPRESSION_ATTRIBUTES:
                return Reason.ATTRIBUTE, f"`{name}`"
        if _is_macro(token, following):
            shadowed = token.text in around.crate_macros
            if token.text in _MACROS if shadowed else token.text not in _MACROS:
                return Reason.FORM, f"the macro `{token.text}!`"
    return None


def _is_macro(token: Token, following: Sequence[str]) -> bool:
    keywords = (
        "if",
        "implies",
        "requires",
        "ensures",
        "invariant",
        "invariant_except_break",
        "match",
        "recommends",
    )
    is_name = token.kind is Lexeme.WORD and token.text not in keywords
    return is_name and following[:2] in (["!", "("], ["!", "["], ["!", "{"])


def _nodes(nodes: Sequence[Node], around: Surroundings) -> Refusal:
    own = {name for node in nodes for name in bound_names(node)}
    for node in nodes:
        if refusal := _macro_statement(node, around):
            return refusal
    for node in (part for top in nodes for part in top.walk()):
        if node.kind == "item":
            return Reason.CAPTURE, "an item inside a body can capture names, also in the contract"
        if node.kind not in _KINDS or (node.kind == "assert" and node.text not in _PROVERS):
            return Reason.FORM, f"`{node.text or node.kind}`"
        if node.kind == "call" and node[0].text.rpartition("::")[2] in _HEADERS:
            return Reason.CONTRACT, f"`{node[0].text}(..)` in a body is part of the contract"
        if node.kind == "jump" and not (node.text == "return" and around.may_return):
            return Reason.FORM, f"`{node.text}` would skip existing text"
        if node.kind == "assign" or node.is_("unary", "&mut "):
            root = next(part.text for part in (*node[0].walk(), node) if part.kind == "name" or part is node)
            if root not in own and root in around.function_words and "assert" in around.function_words:
                return Reason.CAPTURE, f"assigning to `{root}` changes what the existing asserts say"
    return None


def _macro_statement(node: Node, around: Surroundings) -> Refusal:
    """One of the crate's own macros may stand in an expression. As a statement it could declare anything."""
    for block in (Node("block", "", (node,))).walk():
        for statement in block.kids if block.kind == "block" else ():
            inner = statement[0] if statement.kind == "statement" else statement
            if inner.kind == "macro" and (name := inner.text.partition("!")[0]) in around.crate_macros:
                return Reason.FORM, f"the macro `{name}!` as a statement"
    return None


def _item(item: Item, tokens: Sequence[Token], around: Surroundings) -> Refusal:
    head = [token for token in tokens if token.start >= item.head]
    if item.kind == "use":
        return _import(item, head, around)
    if "axiom" in item.modifiers:
        return Reason.ASSUMPTION, f"the axiom `{item.name}`"
    is_helper = isinstance(item, Function) and item.kind == "fn" and item.mode != "exec" and item.has_body
    if not is_helper or not item.scope.in_verus or item.scope.container not in ("mod", "impl"):
        return Reason.ITEM, f"`{item.name or item.tokens[0].text}`"
    assert isinstance(item, Function)
    if not {modifier.partition("(")[0] for modifier in item.modifiers} <= _HELPER_MODIFIERS:
        return Reason.ITEM, f"`{item.name}`"
    for start, attribute in item.attribute_tokens:
        if refusal := _attribute([t for t in tokens if start <= t.start < attribute.end], _HELPER_ATTRIBUTES):
            return refusal
    if item.name.removeprefix("r#") in around.crate_words:
        return Reason.CAPTURE, f"`{item.name}`"
    inside = Surroundings(around.crate_words, around.crate_macros, (), (), may_return=True)
    return _words(head, inside) or _nodes([item.signature.specs, item.body], inside)


def _import(item: Item, tokens: Sequence[Token], around: Surroundings) -> Refusal:
    if refusal := _words(tokens, around):
        return refusal
    if item.attributes or item.modifiers not in ((), ("broadcast",)):
        return Reason.ITEM, "an import with an attribute or a visibility"
    if [token.text for token in item.tokens[1:2]] != ["vstd"] or any(token.text == "as" for token in tokens):
        return Reason.CAPTURE, "only vstd may be imported, and under its own names"
    for token, following in itertools.pairwise(tokens[2:]):
        is_leaf = token.kind is Lexeme.WORD and following.text in (",", ";", "}")
        if is_leaf and not item.modifiers and token.text in around.crate_words:
            return Reason.CAPTURE, f"`{token.text}`"
    return None
