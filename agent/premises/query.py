"""Looks lemmas up for a person: by words, or by a pattern in which `_` stands for any term."""

import re
from collections.abc import Sequence

from verus_agent.agent.logic.terms import ascending, conjuncts
from verus_agent.agent.premises.lemma import Lemma, symbols
from verus_agent.agent.premises.matching import match
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import Node, names


def find(query: str, lemmas: Sequence[Lemma]) -> list[Lemma]:
    """Best first. Of equals, a proved one before an admitted one, and then the one with the shorter contract."""
    if not query.strip():
        raise ToolError("the query is empty; give words, or a pattern such as `_ * _ <= _ * _`")
    scores = _by_words(query, lemmas) if re.fullmatch(r"[\w\s:]+", query) else _by_pattern(query, lemmas)
    return sorted(
        scores, key=lambda lemma: (-scores[lemma], lemma.admitted, len("".join((*lemma.requires, *lemma.ensures))))
    )


def _by_words(query: str, lemmas: Sequence[Lemma]) -> dict[Lemma, int]:
    words = query.lower().split()
    return {
        lemma: sum(word in lemma.path.lower() for word in words)
        for lemma in lemmas
        if all(word in " ".join((lemma.path, lemma.signature, *lemma.ensures)).lower() for word in words)
    }


def _by_pattern(query: str, lemmas: Sequence[Lemma]) -> dict[Lemma, int]:
    """A variable in the pattern also stands for any term, but the same one each time."""
    try:
        pattern = ascending(parse_expression(query))
    except ParseError as error:
        raise ToolError(f"`{query}` is neither words nor an expression: {error}") from None
    variables, needed = {name for name in names(pattern) if name.islower()}, symbols([pattern])

    def holds(term: Node) -> bool:
        options = [ascending(part) for part in conjuncts(term, chains=True)]
        options += [part.with_kids(*part.kids[::-1]) for part in options if part.is_("binary", "==", "=~=")]
        return any(match(pattern, option, variables, {}) is not None for option in options)

    return {
        lemma: 1 + any(map(holds, lemma.conclusions))
        for lemma in lemmas
        if needed <= lemma.symbols and any(holds(term) for claim in lemma.conclusions for term in claim.walk())
    }
