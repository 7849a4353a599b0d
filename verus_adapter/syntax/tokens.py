"""Token trees, from tree-sitter-rust.

The whole file is parsed as the body of one macro call, so plain Rust and `verus! { }` come out alike.
A group's tokens are built on first use: most bodies in a large crate are never looked at.
"""

import codecs
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cache

import tree_sitter
import tree_sitter_rust

from verus_agent.verus_adapter.syntax import limits

_OPERATORS = frozenset((
    "<==>", "=~~=", "!~~=", "==>", "<==", "===", "!==", "=~=", "!~=", "&&&", "|||", "..=", "...", "<<=",
    ">>=", "==", "!=", "<=", ">=", "&&", "||", "<<", ">>", "+=", "-=", "*=", "/=", "%=", "^=", "&=", "|=",
    "->", "=>", "::", "..",
))  # fmt: skip
_LITERALS = frozenset({"string_literal", "raw_string_literal", "char_literal", "integer_literal", "float_literal"})
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_WRAPPER = b"m!{"


class ParseError(Exception):
    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset


class TooDeep(ParseError):
    """The text may be sound, but it nests beyond a limit of ours."""


class Lexeme(Enum):
    WORD = "word"
    LITERAL = "literal"
    LIFETIME = "lifetime"
    PUNCT = "punct"
    GROUP = "group"
    DOC = "doc"


class Token:
    """One token, or one bracketed group, whose `text` is its opening bracket.

    Punctuation comes one character at a time, because `>>` may close two generics. `op` is the longest
    operator that starts at a token, and for anything else equals `text`.
    """

    __slots__ = ("_inner", "_node", "end", "kind", "op", "start", "text")

    def __init__(
        self,
        kind: Lexeme,
        text: str,
        start: int,
        end: int,
        node: tuple[tree_sitter.Node, bytes] | None = None,
    ) -> None:
        self.kind = kind
        self.text = self.op = text
        self.start = start
        self.end = end
        self._node = node
        self._inner: list[Token] = []

    @property
    def inner(self) -> list[Token]:
        if self._node is not None:
            self._inner, self._node = _convert(*self._node), None
        return self._inner

    def __repr__(self) -> str:
        return f"Token({self.text!r} at {self.start})"


@cache
def _parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_rust.language()))


def tokenize(source: bytes) -> list[Token]:
    try:
        source.decode()
    except UnicodeDecodeError as error:
        raise ParseError("the file is not UTF-8", error.start) from None
    skipped = len(source) - len(source.removeprefix(codecs.BOM_UTF8))
    if source.startswith(b"#!/", skipped):
        skipped = len(source.split(b"\n", 1)[0])
    # Rust has no `~`, which Verus uses in `=~=`. Any other punctuation of the same width can stand in.
    masked = b" " * skipped + source[skipped:].replace(b"~", b"^")
    root = _parser().parse(_WRAPPER + masked + b"\n}").root_node
    if root.has_error or root.child_count != 1:
        raise ParseError("unbalanced brackets or an unfinished literal", _first_error(root))
    while root.type != "token_tree":
        root = root.children[-1]
    _limit_nesting(root, limits.BRACKETS)
    return _convert(root, source)


def _limit_nesting(group: tree_sitter.Node, room: int) -> None:
    """Each level takes three nodes, so most groups are too small to look into."""
    if room < 0:
        raise TooDeep(f"brackets nest more than {limits.BRACKETS} deep", group.start_byte - len(_WRAPPER))
    for child in group.named_children:
        if child.descendant_count >= 3 * room and child.type == "token_tree":
            _limit_nesting(child, room - 1)


def _first_error(node: tree_sitter.Node) -> int:
    while broken := [child for child in node.children if child.has_error]:
        node = broken[0]
    return max(node.start_byte - len(_WRAPPER), 0)


def _convert(group: tree_sitter.Node, source: bytes) -> list[Token]:
    tokens: list[Token] = []
    for node in group.children[1:-1]:
        kind, start, end = node.type, node.start_byte - len(_WRAPPER), node.end_byte - len(_WRAPPER)
        if kind == "token_tree":
            tokens.append(Token(Lexeme.GROUP, chr(source[start]), start, end, (node, source)))
            continue
        text = source[start:end].decode()
        last = tokens[-1] if tokens and tokens[-1].end == start else None
        if kind.endswith("comment"):
            if node.child_by_field_name("doc") or node.child_by_field_name("inner"):
                text = text.rstrip()
                tokens.append(Token(Lexeme.DOC, text, start, start + len(text.encode())))
        elif kind in _LITERALS:
            tokens.append(Token(Lexeme.LITERAL, text, start, end))
        elif not (text[0].isalpha() or text[0] == "_" or kind == "identifier"):
            tokens += (Token(Lexeme.PUNCT, char, at, at + 1) for at, char in enumerate(text, start))
        elif last and last.text == "'":
            tokens[-1] = Token(Lexeme.LIFETIME, "'" + text, last.start, end)
        elif last and last.text[0].isdigit():  # Verus's own suffixes, as in `0int`
            tokens[-1] = Token(Lexeme.LITERAL, last.text + text, last.start, end)
        else:
            tokens.append(Token(Lexeme.WORD, text, start, end))
    run, run_start = "", -1
    for token in reversed(tokens):
        if token.kind is Lexeme.PUNCT:
            run = token.text + (run[:3] if token.end == run_start else "")
            run_start = token.start
            if len(run) > 1:
                token.op = next((run[:n] for n in (4, 3, 2) if run[:n] in _OPERATORS), token.text)
    return tokens


def flatten(tokens: Iterable[Token]) -> Iterator[Token]:
    """Every token in order, with each bracket as a token of its own."""
    for token in tokens:
        if token.kind is Lexeme.GROUP:
            yield Token(Lexeme.PUNCT, token.text, token.start, token.start + 1)
            yield from flatten(token.inner)
            yield Token(Lexeme.PUNCT, _CLOSERS[token.text], token.end - 1, token.end)
        else:
            yield token


def spell(tokens: Iterable[Token]) -> str:
    """The tokens on one line, without comments, spaced where the source is."""
    parts, end = [], None
    for token in flatten(tokens):
        if token.kind is not Lexeme.DOC:
            parts.append(token.text if end in (None, token.start) else " " + token.text)
            end = token.end
    return "".join(parts)
