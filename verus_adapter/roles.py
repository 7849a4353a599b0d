"""Says what each token of an item is to a reviewer: trust, contract, code and so on."""

import itertools
from collections.abc import Iterator, Sequence
from enum import Enum

from verus_agent.verus_adapter.crate import Target, is_admitted
from verus_agent.verus_adapter.strip import proof_spans
from verus_agent.verus_adapter.syntax.items import NO_MEASURE, Function, Item
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tokens import Lexeme, Token, flatten

ASSUMING = frozenset({"assume", "assume_", "admit"})
_TRUSTING = ASSUMING | {"assume_new", "new_assuming_finite", "inline_air_stmt", "unsafe"}
_UNCHECKED = (
    "external_body",
    "external_fn_specification",
    "external_type_specification",
    "external_trait_specification",
)
_HEADERS = ("requires", "ensures", "recommends", "returns")


class Role(Enum):
    """The gravest first."""

    TRUST = "trust"
    CONTRACT = "contract"
    SPECIFICATION = "specification"
    CODE = "code"
    ITEM = "item"
    FILE = "file"
    PROOF = "proof"
    DOCUMENTATION = "documentation"


def is_verified(function: Function) -> bool:
    """Whether the text shows that Verus reads the function at all."""
    return function.scope.in_verus or function.has_attribute("verus_spec", "verus_verify")


def roles(source: Source, item: Item, tokens: Sequence[Token]) -> dict[Role, list[Token]]:
    """`tokens` are the item's own: flat, and less those of the items inside it."""
    stretches = list(_stretches(source, item))
    found: dict[Role, list[Token]] = {}
    for token in tokens:
        role = next(role for start, end, role in stretches if start <= token.start < end)
        found.setdefault(Role.DOCUMENTATION if token.kind is Lexeme.DOC else role, []).append(token)
    return found


def _stretches(source: Source, item: Item) -> Iterator[tuple[int, int, Role]]:
    """They overlap, and the first that holds a token decides."""
    if not isinstance(item, Function):
        yield item.start, item.end, Role.ITEM
    elif item.mode == "spec":
        yield item.start, item.end, Role.SPECIFICATION
    else:
        if is_verified(item):
            body = item.tokens[-1]
            yield item.start, body.start + (not item.has_body), Role.CONTRACT
            calls = (pair for pair in itertools.pairwise(body.inner) if pair[0].text in _HEADERS)
            yield from ((word.start, group.end, Role.CONTRACT) for word, group in calls if group.text == "(")
            yield from ((span.start, span.end, Role.PROOF) for span in proof_spans(Target(source, item)))
        yield item.start, item.end, Role.PROOF if item.mode == "proof" else Role.CODE


def trusted(item: Item) -> Iterator[tuple[int, int]]:
    """The stretches that Verus takes without proof. Such a token counts as trust, whatever its role."""
    yield from ((start, group.end) for start, group in item.attribute_tokens if _waives(group))
    is_declared = item.kind == "assume_specification" or "axiom" in item.modifiers
    if item.has_attribute(*_UNCHECKED) or is_declared or "unsafe" in item.modifiers:
        yield item.start, item.end
    if isinstance(item, Function) and is_admitted(item):
        yield item.head, item.tokens[-1].start
    yield from _trusting(item.tokens)


def _waives(attribute: Token) -> bool:
    """Whether it tells Verus to check less."""
    words = (token.text for token in flatten([attribute]) if token.kind is Lexeme.WORD)
    return any(word.startswith(("external", "assume")) or word == NO_MEASURE for word in words)


def _trusting(tokens: Sequence[Token]) -> Iterator[tuple[int, int]]:
    """By the words alone, so that it also sees into macros and imports."""
    for index, token in enumerate(tokens):
        following = next((later for later in tokens[index + 1 : index + 2] if later.kind is Lexeme.GROUP), token)
        if token.text in _TRUSTING and not (index and tokens[index - 1].op == "."):
            yield token.start, following.end
        elif token.text == "[" and index and tokens[index - 1].text in ("#", "!") and _waives(token):
            yield tokens[index - 1].start, token.end
        elif token.kind is Lexeme.GROUP:
            yield from _trusting(token.inner)
