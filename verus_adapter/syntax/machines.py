"""Recognises `state_machine!` and `tokenized_state_machine!`, whose functions reach Verus as they are written."""

import itertools

from verus_agent.verus_adapter.syntax.cursor import Cursor
from verus_agent.verus_adapter.syntax.tokens import Lexeme, ParseError, Token, flatten

MACROS = ("state_machine", "tokenized_state_machine")
_CRATES = ("verus_state_machines_macros", "state_machines_macros")


def imported_macros(tokens: list[Token]) -> frozenset[str]:
    """Those that a file imports from Verus, and neither defines nor imports from elsewhere."""
    words, ours, others = [token.text for token in flatten(tokens)], set[str](), set[str]()
    for index, word in enumerate(words):
        if word == "macro_rules":
            others.update(words[index + 2 : index + 3])
        elif word == "use":
            path = list(itertools.takewhile(lambda part: part != ";", itertools.islice(words, index + 1, None)))
            leaves = [leaf for leaf, following in itertools.pairwise([*path, ","]) if following in (",", "}")]
            if next((part for part in path if part != ":"), "") in _CRATES and "as" not in path:
                ours.update(MACROS if "*" in leaves else leaves)
            else:
                others.update(leaves)
    return frozenset(ours.intersection(MACROS) - others)


def declared_machine(call: list[Token], imported: frozenset[str]) -> tuple[str, Token] | None:
    """The name of the machine that a macro call declares, and the group that holds its items."""
    bang = next(index for index, token in enumerate(call) if token.text == "!")
    *crate, macro = (token.text for token in call[:bang] if token.kind is Lexeme.WORD)
    if macro not in (imported if not crate else MACROS if len(crate) == 1 and crate[0] in _CRATES else ()):
        return None
    cursor = Cursor(call[bang + 1].inner, call[bang + 1].end)
    try:
        while cursor.attribute():
            pass
        name, body = cursor.next(), cursor.tokens[-1]
    except ParseError:
        return None
    return (name.text, body) if name.kind is Lexeme.WORD and body.text == "{" else None
