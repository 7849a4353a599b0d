"""Parses Verus's expressions, statements and clauses from token trees."""

from dataclasses import replace

from verus_agent.verus_adapter.syntax.cursor import Cursor
from verus_agent.verus_adapter.syntax.precedence import BINARY, COMPARISONS, Level
from verus_agent.verus_adapter.syntax.tokens import Lexeme, Token, spell, tokenize
from verus_agent.verus_adapter.syntax.tree import LOOPS, NONE, Node

CLAUSE_WORDS = (
    "requires", "recommends", "ensures", "default_ensures", "returns", "decreases", "invariant",
    "invariant_except_break", "invariant_ensures", "opens_invariants", "no_unwind", "when", "via", "with",
)  # fmt: skip
_ITEM_WORDS = ("fn", "use", "struct", "enum", "impl", "trait", "mod", "static", "pub", "type", "extern")
_ENDS = ("", ",", ";", "=>")
_PROOF_MACROS = ("proof", "proof_decl")


class Parser(Cursor):
    def expression(self, level: Level = Level.LOWEST, *, structs: bool = True) -> Node:
        """Parses operators that bind at least as tightly as `level`."""
        mark = self.at
        if self.sees("&&&", "|||"):
            bullet = BINARY[self.peek().op]
            self.at += 3
            left = self.expression(Level(bullet + 1), structs=structs)
            left, level = self._respan(mark, left), min(level, bullet)
        else:
            left = NONE if self.sees("..", "..=") else self._unary(structs)
        return self._operators(mark, left, level, structs)

    def _operators(self, mark: int, left: Node, level: Level, structs: bool) -> Node:
        while True:
            negated = self.sees("!") and self.peek(1).text in ("is", "has")
            op = "!" + self.peek(1).text if negated else self.peek().op
            strength = BINARY.get(op)
            if strength is None or strength < level:
                return left
            self.at += 1 + negated if op[-1].isalpha() else len(op)
            if op == "as":
                left = self.node(mark, "cast", self.type().text, left)
            elif op in ("is", "!is"):
                left = self.node(mark, "is", f"{op} {self.path()}", left)
            elif op == "matches":
                left = self.node(mark, "matches", "", left, self.pattern(alternatives=False))
            elif strength is Level.RANGE:
                is_open = self.sees(*_ENDS) or (self.sees("{", *CLAUSE_WORDS) and not structs)
                high = NONE if is_open else self.expression(Level(strength + 1), structs=structs)
                left = self.node(mark, "range", op, left, high)
            else:
                to_the_right = strength in (Level.IMPLIES, Level.ASSIGN)
                right = self.expression(Level(strength + (not to_the_right)), structs=structs)
                ops, operands = [op], [left, right]
                while op in COMPARISONS and self.sees(*COMPARISONS):
                    ops.append(self.peek().op)
                    self.expect(ops[-1])
                    operands.append(self.expression(Level(strength + 1), structs=structs))
                kind = "chain" if len(ops) > 1 else "assign" if strength is Level.ASSIGN else "binary"
                text = op[:2] if op in ("&&&", "|||") else " ".join(ops)
                left = self.node(mark, kind, text, *operands)

    def _respan(self, mark: int, node: Node) -> Node:
        return self.node(mark, node.kind, node.text, *node.kids)

    def _unary(self, structs: bool) -> Node:
        mark = self.at
        if attribute := self.attribute():
            return self._attributed(mark, attribute, self._unary(structs))
        if self.peek().text in ("!", "-", "*", "&"):
            op = self.next().text
            if op == "&" and self.eat("mut"):
                op = "&mut "
            return self.node(mark, "unary", op, self._unary(structs))
        return self._postfix(mark, self._primary(structs))

    def _attributed(self, mark: int, attribute: Token, inner: Node) -> Node:
        words = spell(attribute.inner)
        if words in ("trigger", "verifier::trigger", "verifier(trigger)"):
            return self.node(mark, "trigger", "", inner)
        if inner.kind in LOOPS and (spec := spec_attribute(attribute)):
            head = inner[0]
            if spec.peek(1).op == "=>" and head.kind == "each":
                head = replace(head, kids=(*head.kids[:2], spec._iterator("=>")))
            specs = Node("specs", "attribute", spec.specs().kids, self.tokens[mark].start, attribute.end)
            return self.node(mark, inner.kind, inner.text, head, specs, inner[2])
        return self.node(mark, "attributed", words, inner)

    def _postfix(self, mark: int, node: Node) -> Node:
        while True:
            if self.sees("("):
                node = self.node(mark, "call", "", node, *self._list("("))
            elif self.sees("["):
                node = self.node(mark, "index", "", node, self._single("[", "one index"))
            elif self.eat("@"):
                node = self.node(mark, "view", "", node)
            elif self.eat("?"):
                node = self.node(mark, "try", "", node)
            elif self.sees("->", "."):
                kind = "field" if self.sees(".") else "arrow"
                self.expect(self.peek().op)
                if self.peek().kind is Lexeme.LITERAL:
                    for position in self.next().text.split("."):  # `pair.0.1` holds a float
                        node = self.node(mark, kind, position, node)
                        kind = "field"
                    continue
                name = self.path()
                if kind == "field" and self.sees("("):
                    node = self.node(mark, "method", name, node, *self._list("("))
                else:
                    node = self.node(mark, kind, name, node)
            else:
                return node

    def _list(self, bracket: str) -> list[Node]:
        inner = self.enter(bracket)
        return inner.separated(inner.expression)

    def _single(self, bracket: str, wanted: str) -> Node:
        inner = self.enter(bracket)
        found = inner.separated(inner.expression)
        if len(found) != 1:
            raise inner.error(wanted)
        return found[0]

    def _primary(self, structs: bool) -> Node:
        mark, token, following = self.at, self.peek(), self.peek(1)
        word = token.text
        if token.kind is Lexeme.LITERAL or word in ("true", "false"):
            return self.node(mark, "literal", self.next().text)
        if word == "(":
            items = self._list("(")
            if len(items) == 1 and token.inner[-1].text != ",":
                return self._respan(mark, items[0])
            return self.node(mark, "tuple", "", *items)
        if word == "[":
            if all(part.text != ";" for part in token.inner):
                return self.node(mark, "array", "", *self._list("["))
            inner = self.enter("[")
            element = inner.expression()
            inner.expect(";")
            return self.node(mark, "repeat", "", element, inner.expression())
        if blocklike := self._blocklike():
            return blocklike
        if word in ("forall", "exists", "choose") and following.text == "|":
            self.at += 1
            parts = self._binders(), self._triggers(), self.expression(Level.CLOSURE, structs=structs)
            return self.node(mark, "quantifier", word, *parts)
        if word in ("|", "move") or (word == "proof_fn" and following.text in ("|", "[")):
            return self._closure(structs)
        if word == "assert" and following.text in ("(", "forall"):
            return self._assert()
        if self.eat("let"):
            pattern = self.pattern()
            self.expect("=")
            return self.node(mark, "iflet", "", pattern, self.expression(Level.COMPARE, structs=False))
        if word in ("return", "break", "continue"):
            self.at += 1 + (following.kind is Lexeme.LIFETIME)
            text = self.spelled(mark)
            return self.node(mark, "jump", text, *(() if self.sees(*_ENDS) else (self.expression(),)))
        if word in ("tracked", "ghost") and following.kind is Lexeme.WORD and following.text not in BINARY:
            self.at += 1
            return self.node(mark, "unary", word + " ", self._unary(structs))
        return self._named(structs)

    def _named(self, structs: bool) -> Node:
        mark, path = self.at, self.path()
        if self.sees("!") and self.peek(1).kind is Lexeme.GROUP:
            self.at += 2
            return self.node(mark, "macro", self.spelled(mark))
        if structs and self.sees("{"):
            inner = self.enter("{")
            return self.node(mark, "struct", path, *inner.separated(inner._field))
        return self.node(mark, "name", path)

    def _field(self) -> Node:
        while self.attribute():
            pass
        mark = self.at
        if self.eat(".."):
            return self.node(mark, "init", "..", self.expression())
        name = self.next().text
        value = self.expression() if self.eat(":") else self.node(mark, "name", name)
        return self.node(mark, "init", name, value)

    def _blocklike(self) -> Node:
        """An expression that ends a statement without `;`, or `NONE`."""
        mark, label = self.at, ""
        if self.peek().kind is Lexeme.LIFETIME:
            label = self.next().text
            self.expect(":")
        word, following = self.peek().text, self.peek(1).text
        if word in _PROOF_MACROS and following == "!" and self.peek(2).text == "{":
            self.at += 2
        elif word in ("proof", "unsafe", "const", "async") and following == "{":
            self.at += 1
        if self.sees("{"):
            prefix = "".join(token.text for token in self.tokens[mark : self.at])
            return self.node(mark, "block", prefix, *self.block().kids)
        if self.eat("if"):
            condition, then = self.expression(structs=False), self.block()
            return self.node(mark, "if", "", condition, then, self._blocklike() if self.eat("else") else NONE)
        if self.eat("match"):
            return self.node(mark, "match", "", self.expression(structs=False), *self.enter("{")._arms())
        if word in LOOPS:
            self.at += 1
            head = NONE if word == "loop" else self._each() if word == "for" else self.expression(structs=False)
            return self.node(mark, word, label, head, self.specs(), self.block())
        return NONE

    def _each(self) -> Node:
        mark, pattern = self.at, self.pattern(declares=True)
        self.expect("in")
        iterator = self._iterator(":") if self.peek(1).op == ":" else NONE
        return self.node(mark, "each", "", pattern, self.expression(structs=False), iterator)

    def _iterator(self, separator: str) -> Node:
        mark, name = self.at, self.next().text
        self.expect(separator)
        return self.node(mark, "name", name)

    def _arms(self) -> list[Node]:
        arms = []
        while not self.done:
            while self.attribute():
                pass
            mark, pattern = self.at, self.pattern()
            guard = self.expression() if self.eat("if") else NONE
            self.expect("=>")
            arms.append(self.node(mark, "arm", "", pattern, guard, self._statement_expression()))
            self.eat(",")
        return arms

    def _binders(self) -> Node:
        mark, binders = self.at, []
        if not self.eat_char("|"):
            raise self.error("`|`")
        while not self.eat_char("|"):
            start = self.at
            self.eat("tracked")
            pattern = self.pattern(alternatives=False, declares=True)
            binders.append(self.node(start, "binder", "", pattern, self.type() if self.eat(":") else NONE))
            self.eat(",")
        return self.node(mark, "binders", "", *binders)

    def _triggers(self) -> Node:
        groups = []
        while self.sees("#") and self.peek(1).text == "!":
            mark = self.at
            self.at += 2
            inner = self.enter("[")
            if inner.eat("trigger"):
                groups.append(self.node(mark, "group", "trigger", *inner.separated(inner.expression)))
            else:
                groups.append(self.node(mark, "group", spell(inner.tokens)))
        return Node("triggers", "", tuple(groups))

    def _closure(self, structs: bool) -> Node:
        mark = self.at
        while self.peek().text != "|":
            self.next()
        prefix, binders = self.spelled(mark), self._binders()
        returns = self.type() if self.eat("->") else NONE
        specs = self.specs() if self.sees("requires", "ensures") else Node("specs")
        self._triggers()
        body = self.block() if returns or specs.kids else self.expression(Level.ASSIGN, structs=structs)
        return self.node(mark, "closure", prefix, binders, returns, specs, body)

    def _assert(self) -> Node:
        mark = self.at
        self.expect("assert")
        if self.eat("forall"):
            binders, triggers, premise, claim = self._binders(), self._triggers(), NONE, self.expression()
            if self.eat("implies"):
                premise, claim = claim, self.expression()
            self.expect("by")
            head = Node("quantifier", "forall", (binders, triggers, premise))
            return self.node(mark, "assertforall", "", head, claim, self.block())
        claim, prover, specs, body = self._respan(mark + 1, self._single("(", "one claim")), "", Node("specs"), NONE
        if self.eat("by"):
            if self.sees("("):
                prover, specs = spell(self.next().inner), self.specs()
            body = self.block() if self.sees("{") else NONE
        return self.node(mark, "assert", prover, claim, specs, body)

    def specs(self) -> Node:
        """Any clauses. With none, the node is empty and stands where they would begin."""
        sections, start = [], self.last_end if self.at else self.peek().start
        while self.sees(*CLAUSE_WORDS):
            mark, keyword, claims = self.at, self.next().text, []
            self._triggers()
            while keyword == "with" and not self.sees("", *CLAUSE_WORDS):
                self.at += 1
            while not (self.sees("", ";") or self._sees_clause() or self._sees_body()):
                claims.append(self.expression(structs=False))
                if not self.eat(","):
                    break
            sections.append(self.node(mark, "clause", keyword, *claims))
        return Node("specs", "", tuple(sections), start, sections[-1].end if sections else start)

    def _sees_clause(self) -> bool:
        return self.sees(*CLAUSE_WORDS) and self.peek(1).op not in (".", ",", "@", "==", "::")

    def _sees_body(self) -> bool:
        """A block after a comma is the body, unless what follows shows it to be one more claim."""
        return self.sees("{") and self.peek(1).op not in (",", "==", "==>", "&&")

    def block(self) -> Node:
        mark = self.at
        return self.node(mark, "block", "", *self.enter("{").statements())

    def statements(self) -> list[Node]:
        found = []
        while not self.done:
            if not self.eat(";"):
                found.append(self._statement())
        return found

    def _statement(self) -> Node:
        mark = self.at
        while self.attribute():
            pass
        if self.done or (self.at > mark and self.tokens[mark + 1].text == "!"):
            return self.node(mark, "item", self.spelled(mark))  # inner attributes
        if self.sees("let"):
            start, let = self.at, self._let()
            return let if start == mark else self.node(mark, "attributed", spell(self.tokens[mark:start]), let)
        if self._sees_item():
            kind = "broadcast" if self.at == mark and self.peek(1).text == "use" else "item"
            ends = (";",) if "use" in (self.peek().text, self.peek(1).text) else (";", "{")
            while self.next().text not in ends or self.sees(",", ";"):
                pass
            return self.node(mark, kind, self.spelled(mark))
        self.at = mark
        node = self._statement_expression()
        return self.node(mark, "statement", "", node) if self.eat(";") else node

    def _sees_item(self) -> bool:
        word, following = self.peek(), self.peek(1)
        if word.text == "macro_rules" or word.text in _ITEM_WORDS:
            return True
        modifier = word.text in ("const", "proof", "spec", "exec", "unsafe", "broadcast", "open", "closed")
        return modifier and following.kind is Lexeme.WORD and following.text not in BINARY

    def _statement_expression(self) -> Node:
        mark = self.at
        if attribute := self.attribute():
            if spell(attribute.inner) != "trigger":
                return self._attributed(mark, attribute, self._statement_expression())
            self.at = mark
        if self.sees("assert") and self.peek(1).text in ("(", "forall"):
            return self._assert()
        node = self._blocklike()
        if not node and self.peek(1).op == "!" and self.peek(2).text == "{":
            node = self._named(True)
        if not node:
            return self.expression()
        if self.sees(".", "?", "@", "&&&", "|||", "==", "==>", "=~=", "as", "+"):
            return self._operators(mark, self._postfix(mark, node), Level.LOWEST, True)
        return node

    def _let(self) -> Node:
        mark = self.at
        self.expect("let")
        mode = self.next().text if self.sees("ghost", "tracked") and self.peek(1).op not in ("=", ":") else ""
        pattern = self.pattern(declares=True)
        declared = self.type() if self.eat(":") else NONE
        value = self.expression() if self.eat_char("=") else NONE
        otherwise = self.block() if self.eat("else") else NONE
        self.expect(";")
        return self.node(mark, "let", mode, pattern, declared, value, otherwise)


def spec_attribute(attribute: Token) -> Parser | None:
    """A parser over the arguments of `#[verus_spec(..)]`, also when `cfg_attr` wraps it."""
    tokens = attribute.inner
    if tokens and tokens[0].text == "cfg_attr":
        tokens = tokens[-1].inner
    for index, token in enumerate(tokens):
        if token.text == "verus_spec":
            arguments = tokens[index + 1 : index + 2]
            return Parser(arguments[0].inner if arguments else [], attribute.end)
    return None


def parse_expression(text: str) -> Node:
    source = text.encode()
    parser = Parser(tokenize(source), len(source))
    node = parser.expression()
    if not parser.done:
        raise parser.error("the end")
    return node
