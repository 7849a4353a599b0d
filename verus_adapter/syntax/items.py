"""Finds the items of a file. Signatures are read at once; contracts and bodies when first asked for."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from verus_agent.verus_adapter.syntax import limits
from verus_agent.verus_adapter.syntax.expressions import CLAUSE_WORDS, Parser, spec_attribute
from verus_agent.verus_adapter.syntax.machines import declared_machine
from verus_agent.verus_adapter.syntax.tokens import Lexeme, ParseError, Token, TooDeep, spell
from verus_agent.verus_adapter.syntax.tree import NONE, Node, bound_names

_MODIFIERS = frozenset({
    "pub", "open", "closed", "uninterp", "broadcast", "spec", "proof", "exec", "axiom", "tracked", "ghost",
    "unsafe", "async", "default", "extern",
})  # fmt: skip
_VERUS_MACROS = ("verus", "verus_", "verus_impl", "verus_trait_impl")
NO_MEASURE = "exec_allows_no_decreases_clause"
_CONTAINERS = ("mod", "impl", "trait")
_ITEM_STARTS = _MODIFIERS | {*_CONTAINERS, "fn", "const", "static", "struct", "enum", "use", "type", "#", ""}


@dataclass(frozen=True)
class Scope:
    """Where an item stands."""

    module: tuple[str, ...] = ()
    owner: str = ""  # the type of an `impl`, or a trait
    container: str = "mod"  # or "impl", "trait impl", "trait"
    trait: str = ""
    self_type: str = ""  # the type of an `impl`, with its arguments
    in_verus: bool = False
    in_macro: bool = False  # inside some other macro, which may do anything with the text
    attributes: tuple[str, ...] = ()  # of everything around it
    machine: str = ""  # the macro, for the items of a state machine
    machine_macros: frozenset[str] = frozenset()  # those that the file has from Verus


@dataclass(frozen=True, eq=False)
class Item:
    kind: str
    name: str
    scope: Scope
    modifiers: tuple[str, ...]
    attribute_tokens: tuple[tuple[int, Token], ...]  # each with the offset of its `#`
    tokens: list[Token]  # from the keyword on
    start: int  # of the first attribute or doc comment
    head: int  # of the first modifier, or else the keyword
    children: tuple[Item, ...] = ()

    @property
    def end(self) -> int:
        return self.tokens[-1].end

    @cached_property
    def attributes(self) -> tuple[str, ...]:
        return tuple(_words(token) for _, token in self.attribute_tokens if token.kind is Lexeme.GROUP)

    def has_attribute(self, *words: str) -> bool:
        """Whether an attribute here or further out mentions one of `words`."""
        around = (*self.attributes, *self.scope.attributes)
        return any(word in _split(attribute) for attribute in around for word in words)

    def walk(self) -> Iterator[Item]:
        yield self
        for child in self.children:
            yield from child.walk()


def _words(attribute: Token) -> str:
    return spell(attribute.inner).replace(" ", "")


def _split(attribute: str) -> list[str]:
    return attribute.translate(str.maketrans("():,", "    ")).split()


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Node, ...]  # binders
    result: Node  # a binder; its pattern is NONE when the result has no name
    specs: Node


class Function(Item):
    """A function, or a constant with a contract and a body."""

    @property
    def mode(self) -> str:
        words = {modifier.partition("(")[0] for modifier in self.modifiers}
        if "spec" in words or self.is_invariant:
            return "spec"
        return "proof" if words & {"proof", "axiom"} or self.transition else "exec"

    @property
    def may_diverge(self) -> bool:
        """Whether its loops and recursion need no `decreases`. Only one of the two attributes is inherited."""
        assumed = any("assume_termination" in _split(attribute) for attribute in self.attributes)
        return self.mode == "exec" and (assumed or self.has_attribute(NO_MEASURE))

    @property
    def is_invariant(self) -> bool:
        return bool(self.scope.machine) and "invariant" in self.attributes

    @property
    def transition(self) -> str:
        """The one that a state machine's `#[inductive]` lemma is about."""
        attributes = map(_split, self.attributes if self.scope.machine else ())
        return next((words[-1] for words in attributes if words[:1] == ["inductive"]), "")

    @property
    def path(self) -> str:
        return "::".join(filter(None, (*self.scope.module, self.scope.owner, self.name)))

    @property
    def has_body(self) -> bool:
        return self.tokens[-1].text == "{"

    @cached_property
    def body(self) -> Node:
        with contextlib.suppress(RecursionError):
            body = Parser(self.tokens[-1:], self.end).block() if self.has_body else NONE
            if self._is_shallow(body):
                return body
        raise self._too_deep()

    @cached_property
    def signature(self) -> Signature:
        with contextlib.suppress(RecursionError):
            signature = self._signature()
            if self._is_shallow(signature.specs):
                return signature
        raise self._too_deep()

    @property
    def unreadable(self) -> str:
        """Why its contract or body cannot be parsed, if that is so."""
        try:
            _ = self.signature, self.body
        except ParseError as error:
            return str(error)
        return ""

    def _is_shallow(self, tree: Node) -> bool:
        level = [tree]
        for _ in range(limits.EXPRESSION_DEPTH):
            level = [kid for node in level for kid in node.kids]
            if not level:
                return True
        return False

    def _too_deep(self) -> TooDeep:
        return TooDeep(f"an expression nests more than {limits.EXPRESSION_DEPTH} deep", self.head)

    def _signature(self) -> Signature:
        parser = Parser(self.tokens[:-1], self.tokens[-1].start)
        parser.next()
        parser.next()  # the keyword and the name
        parser.skip_generics()
        parameters, name, returned = [], NONE, NONE
        if parser.sees("("):
            inner = parser.enter("(")
            parameters = inner.separated(lambda: _parameter(inner))
        if parser.eat(":"):
            name, returned = Node("pattern", self.name, (Node("name", self.name),)), parser.type()
        elif parser.eat("->"):
            parser.eat("tracked")
            if parser.sees("(") and any(token.op == ":" for token in parser.peek().inner[:3]):
                name, returned = _parameter(parser.enter("(")).kids
            else:
                returned = parser.type()
        while not parser.sees("", *CLAUSE_WORDS):  # `where` bounds and `by (prover)`
            parser.at += 1
        specs = parser.specs()
        if not parser.done:
            raise parser.error("a clause or the body")
        for start, attribute in self.attribute_tokens:
            if spec := spec_attribute(attribute):
                if not spec.sees("", *CLAUSE_WORDS):
                    name = _parameter(spec)[0]
                    spec.expect("=>")
                specs = Node("specs", "attribute", spec.specs().kids, start, attribute.end)
        return Signature(tuple(parameters), Node("binder", "", (name, returned)), specs)

    @property
    def parameter_names(self) -> list[str]:
        return [next(iter(bound_names(binder)), "_") for binder in self.signature.parameters]


def _parameter(parser: Parser) -> Node:
    while parser.attribute():
        pass
    mark = parser.at
    mode = "tracked" if parser.peek(1).op != ":" and parser.eat("tracked") else ""
    if parser.sees("&") and parser.peek(1).kind is Lexeme.LIFETIME:
        parser.at += 2
    pattern = parser.pattern(alternatives=False, declares=True)
    return parser.node(mark, "binder", mode, pattern, parser.type() if parser.eat(":") else NONE)


def parse_items(tokens: list[Token], scope: Scope) -> tuple[Item, ...]:
    """Every token lands in exactly one item; what is not understood becomes an item of kind "other"."""
    parser, items = Parser(tokens, 0), []
    while not parser.done:
        item = _item(parser, scope)
        if item.kind == "attribute":
            scope = replace(scope, attributes=(*scope.attributes, _words(item.tokens[-1])))
        items.append(item)
    return tuple(items)


def _item(parser: Parser, scope: Scope) -> Item:
    first, start, attributes, modifiers = parser.at, parser.peek().start, [], []
    is_inner = (parser.sees("#") and parser.peek(1).text == "!") or parser.peek().text[:3] in ("//!", "/*!")
    if is_inner and parser.attribute():
        return Item("attribute", "", scope, (), (), parser.tokens[first : parser.at], start, start)
    while (at := parser.peek().start) >= 0 and (attribute := parser.attribute()):
        attributes.append((at, attribute))
    head = parser.peek().start
    while _sees_modifier(parser):
        mark = parser.at
        parser.at += 1 + (parser.peek(1).text == "(" or parser.peek(1).kind is Lexeme.LITERAL)
        modifiers.append(parser.spelled(mark))
    if parser.done:
        return Item("other", "", scope, (), (), parser.tokens[first:], start, start)
    mark, keyword = parser.at, parser.peek().text
    kind, name = _skip_item(parser, scope)
    tokens = parser.tokens[mark : parser.at]
    has_block = keyword in ("const", "static") and tokens[-1].text == "{"
    shape = Function if kind == "fn" or has_block else Item
    item = shape(kind, name, scope, tuple(modifiers), tuple(attributes), tokens, start, head)
    if kind == "macro" and not scope.in_macro and (machine := declared_machine(tokens, scope.machine_macros)):
        state = Scope((*scope.module, machine[0]), "State", "impl", self_type="State", in_verus=True, machine=name)
        state = replace(state, attributes=(*scope.attributes, *item.attributes))
        return replace(item, children=parse_items(machine[1].inner, state))
    inside = _inner_scope(item)
    groups = [token for token in tokens[-2:] if token.kind is Lexeme.GROUP]
    if inside and groups:
        return replace(item, children=parse_items(groups[-1].inner, inside))
    return item


def _sees_modifier(parser: Parser) -> bool:
    if parser.sees("const"):
        return parser.peek(1).text in _MODIFIERS | {"fn"}
    return parser.peek().text in _MODIFIERS and parser.peek(1).op not in ("!", "::")


def _skip_item(parser: Parser, scope: Scope) -> tuple[str, str]:
    mark, keyword, name = parser.at, parser.next().text, parser.peek().text
    if keyword == "macro_rules":
        name = parser.peek(1).text
    if keyword in ("fn", "const", "static", "assume_specification") and parser.peek().text != "(":
        # Braces also occur inside clauses: the body is the block that another item, or nothing, follows.
        may_have_body = True
        while not parser.done and (token := parser.next()).text != ";":
            if keyword != "fn" and token.op == "=" and parser.tokens[parser.at - 2].end < token.start:
                may_have_body = False
            if token.text == "{" and may_have_body and _sees_item_start(parser, scope):
                break
        return keyword, name
    if keyword in ("use", "type", "global"):
        while not parser.done and parser.next().text != ";":
            pass
        return keyword, name
    parser.at = mark
    try:
        macro = parser.path().rpartition("::")[2]
    except ParseError:
        macro = ""
    if macro and parser.sees("!") and parser.peek(1).kind is Lexeme.GROUP:
        parser.at += 2
        parser.eat(";")
        return "macro", macro
    parser.at = mark
    while not parser.done and parser.next().text not in (";", "{"):
        if scope.in_macro and parser.tokens[parser.at - 1].text == "(" and parser.at - mark <= 2:
            break  # a repetition, `$( .. )`
    known = (*_CONTAINERS, "struct", "enum", "union", "group", "macro_rules")
    return (keyword, name) if keyword in known else ("other", "")


def _sees_item_start(parser: Parser, scope: Scope) -> bool:
    token = parser.peek()
    if token.kind is Lexeme.WORD:
        return token.text not in ("else", "as", "is", "matches", *CLAUSE_WORDS)
    return token.text in _ITEM_STARTS or token.kind is Lexeme.DOC or (scope.in_macro and token.text == "$")


def _inner_scope(item: Item) -> Scope | None:
    scope = replace(item.scope, attributes=(*item.scope.attributes, *item.attributes))
    match item.kind:
        case "macro" if item.name in _VERUS_MACROS:
            return replace(scope, in_verus=True)
        case "macro" | "macro_rules":
            return replace(scope, in_macro=True)
        case "other" if scope.in_macro:
            return scope
        case "mod":
            return replace(scope, module=(*scope.module, item.name))
        case "trait":
            return replace(scope, owner=item.name, container="trait")
        case "impl":
            names = _impl_names(item.tokens)
            container = "trait impl" if len(names) > 1 else "impl"
            return replace(
                scope,
                owner=names[-1],
                trait=names[0] * (len(names) > 1),
                container=container,
                self_type=_self_type(item.tokens),
            )
    return None


def _self_type(tokens: list[Token]) -> str:
    parser = Parser(tokens[1:-1], 0)
    try:
        parser.skip_generics()
        first = parser.type()
        return (parser.type() if parser.eat("for") else first).text
    except ParseError, RecursionError:
        return ""


def _impl_names(tokens: list[Token]) -> list[str]:
    """The trait, if any, and the type, each without its path or arguments."""
    parser, names = Parser(tokens[1:-1], 0), [""]
    try:
        while not parser.sees("", "where"):
            if parser.peek().text == "<":
                parser.skip_generics()
            elif parser.eat("for"):
                names.append("")
            elif (token := parser.next()).kind in (Lexeme.WORD, Lexeme.GROUP):
                names[-1] = spell([token])
    except ParseError:
        pass  # a macro's template need not be well formed
    return names
