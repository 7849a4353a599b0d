"""A lemma as text, so that an index can store it, with its contract parsed on demand."""

import itertools
import re
from collections.abc import Iterable
from functools import cached_property

import msgspec

from verus_agent.verus_adapter.crate import is_admitted
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.tokens import Lexeme, ParseError, spell
from verus_agent.verus_adapter.syntax.tree import Node, clauses

_NONLINEAR = ("*", "/", "%", "&", "|", "^", "<<", ">>")


class Lemma(msgspec.Struct, frozen=True, dict=True):
    path: str
    signature: str
    owner: str  # the type or trait that it belongs to, with its generics
    generics: tuple[str, ...]
    parameters: tuple[tuple[str, str], ...]
    requires: tuple[str, ...]
    ensures: tuple[str, ...]
    symbols: frozenset[str]  # of its conclusion
    broadcast: bool
    tracked: tuple[str, ...]  # for each parameter: "" for a spec value, else "&", "&mut" or "owned"
    admitted: bool = False  # or an axiom, going by its text

    @property
    def callable(self) -> bool:
        """With spec arguments alone."""
        return not any(self.tracked)

    @property
    def name(self) -> str:
        return self.path.rpartition("::")[2]

    @property
    def is_method(self) -> bool:
        return bool(self.parameters) and self.parameters[0][0] == "self"

    @cached_property
    def premises(self) -> list[Node]:
        return [parse_expression(text) for text in self.requires]

    @cached_property
    def conclusions(self) -> list[Node]:
        return [parse_expression(text) for text in self.ensures]


def head(node: Node) -> str:
    """The function or operator at the top of a term, if it is one that a lemma could be about."""
    if node.kind == "method" or (node.kind == "call" and node[0].kind == "name"):
        path = re.sub(r"::<.*", "", node.text or node[0].text)
        return path.rpartition("::")[2]
    if node.kind == "name" and node.text.isupper() and len(node.text) > 1:
        return node.text
    return node.text if node.is_("binary", *_NONLINEAR) or node.kind == "field" else "[]" * (node.kind == "index")


def symbols(claims: Iterable[Node]) -> frozenset[str]:
    return frozenset(head(part) for claim in claims for part in claim.walk()) - {""}


def lemma_of(function: Function, prefix: str, declared: Iterable[Node] = ()) -> Lemma | None:
    """`declared` is the contract that a trait gives it. None unless it is a proof function with a conclusion."""
    if function.mode != "proof" or function.scope.in_macro:
        return None
    try:
        signature = function.signature
    except ParseError:
        return None
    requires, ensures = (
        [claim for specs in (signature.specs, *declared) for claim in clauses(specs, keyword)]
        for keyword in ("requires", "ensures")
    )
    if not ensures:
        return None
    parameters = tuple(
        (name, binder[1].text or "&" * binder[0].text.startswith("&") + (function.scope.self_type or "Self"))
        for name, binder in zip(function.parameter_names, signature.parameters, strict=True)
    )
    opening = [token for token in function.tokens if token.end <= (signature.specs.start or function.end)]
    own = function.tokens[: next(n for n, token in enumerate(function.tokens) if token.text == "(")]
    generics = [
        t.text for before, t in itertools.pairwise(own) if before.text in ("<", ",", "const") and t.kind is Lexeme.WORD
    ]
    return Lemma(
        f"{prefix}::{function.path}",
        spell(opening),
        function.scope.self_type,
        tuple(name for name in generics if name != "const"),
        parameters,
        tuple(map(show, requires)),
        tuple(map(show, ensures)),
        symbols(ensures),
        "broadcast" in function.modifiers,
        tuple(map(_passing, signature.parameters)),
        is_admitted(function),
    )


def _passing(binder: Node) -> str:
    written = binder[1].text or binder[0].text
    if re.match(r"&\s*('\w+\s+)?mut\b", written):
        return "&mut"
    return "" if not binder.text else "&" if written.startswith("&") else "owned"
