"""A position in a list of tokens, and the grammar that is kept as text: types, paths and patterns."""

from collections.abc import Callable
from typing import Self

from verus_agent.verus_adapter.syntax.tokens import Lexeme, ParseError, Token, flatten, spell
from verus_agent.verus_adapter.syntax.tree import Node

_NOT_BOUND = frozenset({"mut", "ref", "_", "box", "true", "false", "ghost", "tracked"})


class Cursor:
    def __init__(self, tokens: list[Token], end: int) -> None:
        self.tokens = tokens
        self.at = 0
        self._eof = Token(Lexeme.PUNCT, "", end, end)

    @property
    def done(self) -> bool:
        return self.at >= len(self.tokens)

    @property
    def last_end(self) -> int:
        """The tokens may stop in the middle of an operator that was taken whole."""
        return self.tokens[min(self.at, len(self.tokens)) - 1].end

    def peek(self, ahead: int = 0) -> Token:
        index = self.at + ahead
        return self.tokens[index] if index < len(self.tokens) else self._eof

    def next(self) -> Token:
        if self.done:
            raise self.error("more")
        self.at += 1
        return self.tokens[self.at - 1]

    def sees(self, *ops: str) -> bool:
        return self.peek().op in ops

    def eat(self, op: str) -> bool:
        """Takes a word, a group or a whole operator."""
        token = self.peek()
        if token.op != op:
            return False
        self.at += len(op) if token.kind is Lexeme.PUNCT else 1
        return True

    def eat_char(self, char: str) -> bool:
        """Takes one character, even from the front of a longer operator."""
        found = self.peek().text == char
        self.at += found
        return found

    def expect(self, op: str) -> None:
        if not self.eat(op):
            raise self.error(f"`{op}`")

    def error(self, wanted: str) -> ParseError:
        found = self.peek()
        return ParseError(f"expected {wanted}, found `{found.op or 'the end'}`", found.start)

    def enter(self, bracket: str) -> Self:
        group = self.peek()
        self.expect(bracket)
        return type(self)(group.inner, group.end - 1)

    def separated[T](self, item: Callable[[], T]) -> list[T]:
        """All that remains, as a comma-separated list."""
        items = []
        while not self.done:
            items.append(item())
            if not self.done:
                self.expect(",")
        return items

    def node(self, mark: int, kind: str, text: str = "", *kids: Node) -> Node:
        """A node over the tokens taken since `mark`."""
        return Node(kind, text, kids, self.tokens[mark].start, self.last_end)

    def spelled(self, mark: int) -> str:
        return spell(self.tokens[mark : self.at])

    def attribute(self) -> Token | None:
        """Takes one attribute or doc comment, and returns its bracketed group or the comment."""
        if self.peek().kind is Lexeme.DOC:
            return self.next()
        bang = self.peek(1).text == "!"
        if self.sees("#") and self.peek(1 + bang).text == "[":
            self.at += 1 + bang
            return self.next()
        return None

    def skip_generics(self) -> None:
        depth = 0
        while depth or self.peek().text == "<":
            if not self.eat("->"):
                depth += {"<": 1, ">": -1}.get(self.next().text, 0)
                if not depth:
                    return

    def path(self, *, in_type: bool = False) -> str:
        mark = self.at
        self.skip_generics()
        self.eat("::")
        while True:
            self.eat("$")
            if self.peek().kind is not Lexeme.WORD:
                raise self.error("a name")
            self.at += 1
            if (in_type and self.sees("<", "<<")) or (self.peek(2).text == "<" and self.eat("::")):
                self.skip_generics()
            if not (self.sees("::") and self.peek(2).kind is Lexeme.WORD):
                return self.spelled(mark)
            self.expect("::")

    def type(self) -> Node:
        mark = self.at
        while self.eat_char("&") or self.eat_char("*"):
            self.at += self.peek().kind is Lexeme.LIFETIME
            self.at += self.sees("mut", "const")
        if self.eat("dyn") or self.eat("impl"):
            self.type()
            while self.eat("+"):
                self.type()
        elif self.eat("for"):
            self.skip_generics()
            self.type()
        elif self.sees("(", "[", "!") or self.peek().kind is Lexeme.LIFETIME:
            self.at += 1
        else:
            self.eat("?")
            self.eat("unsafe")
            name = self.path(in_type=True)
            if name.startswith("proof_fn"):
                self.eat("[")
            if self.sees("!") and self.peek(1).kind is Lexeme.GROUP:
                self.at += 2
            elif self.eat("(") and self.eat("->"):
                self.eat("tracked")
                self.type()
        return self.node(mark, "type", self.spelled(mark))

    def pattern(self, *, alternatives: bool = True, declares: bool = False) -> Node:
        """A capitalised name is taken for a constant, except where the pattern `declares` variables."""
        mark = self.at
        if alternatives:
            self.eat("|")
        self._one_pattern()
        while (alternatives and self.eat("|")) or self.eat("@") or self.eat("..=") or self.eat(".."):
            if not self.sees("=>", "|", "=", ",", "if", ""):
                self._one_pattern()
        flat = [*flatten(self.tokens[mark : self.at]), self._eof]
        bound = [
            Node("name", token.text, (), token.start, token.end)
            for index, token in enumerate(flat)
            if token.kind is Lexeme.WORD
            and (declares or not token.text[0].isupper())
            and token.text not in _NOT_BOUND
            and flat[index + 1].op not in ("::", ":", "(", "{", "!")
            and flat[index - 2].op != "::"
        ]
        return self.node(mark, "pattern", self.spelled(mark), *bound)

    def _one_pattern(self) -> None:
        while self.eat_char("&") or self.eat("mut") or self.eat("ref") or self.eat("-") or self.eat("..="):
            pass
        if self.sees("(", "[") or self.peek().kind is Lexeme.LITERAL:
            self.at += 1
            return
        name = self.path()
        if self.sees("!") and self.peek(1).kind is Lexeme.GROUP:
            self.at += 2
        elif self.sees("(") or (self.sees("{") and not name.islower() and self._holds_fields()):
            self.at += 1

    def _holds_fields(self) -> bool:
        """Tells `x matches A { f }` from `if x matches A { f(); }`."""
        inner = self.peek().inner
        if inner and inner[0].op == "..":
            return True
        shaped = len(inner) < 2 or inner[1].op in (":", ",") or inner[0].text in ("ref", "mut")
        return shaped and self.peek(1).op != "else"
