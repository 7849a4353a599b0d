"""The contract that a state machine's macro gives an `#[inductive]` lemma.

Its facts only guide tactics, and Verus knows the real ones, so whatever cannot be read is left out.
"""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from verus_agent.agent.logic.terms import choice, implies, method, negate, op, substitute, var
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.syntax.expressions import Parser
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.tokens import ParseError, Token, flatten
from verus_agent.verus_adapter.syntax.tree import NONE, Node, bound_names

_PRE, _POST, _UNKNOWN = var("pre"), var("post"), var("?")
_WRITES = ("update", "init", "add", "remove", "deposit", "withdraw")


def inductive_contract(target: Target, fields: list[str]) -> Node:
    lemma = target.function
    beside = [item for item in target.source.items if item.scope.machine and item.scope.module == lemma.scope.module]
    invariants = [item.name for item in beside if isinstance(item, Function) and item.is_invariant]
    has_pre = lemma.parameter_names[:1] == [_PRE.text]
    state = _State({name: Node("field", name, (_PRE,)) if has_pre else _UNKNOWN for name in fields}, {}, [])
    given = [method(_PRE, name) for name in invariants if has_pre]
    for item in beside:
        definition = item.tokens[2].inner if item.kind == "macro" and item.tokens[1].text == "!" else []
        if definition and definition[0].text == lemma.transition:
            state.run(definition[-1])
            given += state.facts
            given += (op(Node("field", name, (_POST,)), "==", value) for name, value in state.fields.items())
    requires = Node("clause", "requires", tuple(fact for fact in given if _UNKNOWN not in fact))
    return Node("specs", "", (requires, Node("clause", "ensures", tuple(method(_POST, name) for name in invariants))))


@dataclass(frozen=True)
class _State:
    """Part of the way through a transition, in terms of `pre` and the arguments."""

    fields: dict[str, Node]
    lets: dict[Node, Node]
    facts: list[Node]

    def run(self, block: Token) -> None:
        inside = replace(self, lets=dict(self.lets))
        for tokens in _statements(block.inner):
            try:
                inside._statement(Parser(tokens, block.end))
            except ParseError:
                words = [token.text for token in flatten(tokens)]
                written = (name for verb, name in itertools.pairwise(words) if verb in _WRITES)
                self.fields.update({name: _UNKNOWN for name in written if name in self.fields})

    def _value(self, parser: Parser, *, structs: bool = True) -> Node:
        return substitute(parser.expression(structs=structs), self.lets)

    def _statement(self, parser: Parser) -> None:
        parser.eat("birds_eye")
        if parser.sees("{"):
            self.run(parser.next())
        elif parser.eat("if"):
            self._conditional(parser)
        elif parser.sees("let") or parser.peek(1).text == "let":
            self._let(parser)
        elif parser.eat("require") or parser.eat("assert"):
            self.facts.append(self._value(parser))
        elif parser.eat("update") or parser.eat("init"):
            name = parser.next().text
            parser.expect("=")
            self.fields[name] = self._value(parser)
        elif parser.sees("add", "remove", "have", "deposit", "withdraw", "guard"):
            self._shard(parser)
        else:
            raise parser.error("a statement of a transition")

    def _let(self, parser: Parser) -> None:
        parser.at += 1 + (not parser.sees("let"))
        pattern = parser.pattern()
        if parser.eat(":"):
            parser.type()
        parser.expect("=")
        value = self._value(parser)
        self.lets.update({var(name): value if name == pattern.text else _UNKNOWN for name in bound_names(pattern)})

    def _conditional(self, parser: Parser) -> None:
        condition = self._value(parser, structs=False)
        then, otherwise = (_State(dict(self.fields), dict(self.lets), []) for _ in range(2))
        if condition.kind == "iflet":
            then.lets.update(dict.fromkeys(map(var, bound_names(condition[0])), _UNKNOWN))
            condition = _UNKNOWN
        then.run(parser.next())
        if parser.eat("else"):
            otherwise._statement(parser)
        self.facts.extend(implies(condition, fact) for fact in then.facts)
        self.facts.extend(implies(negate(condition), fact) for fact in otherwise.facts)
        for name in self.fields:
            first, second = then.fields[name], otherwise.fields[name]
            self.fields[name] = first if first == second else choice(condition, first, second)

    def _shard(self, parser: Parser) -> None:
        """One entry of a map, or one element of a set or multiset."""
        verb, name = parser.next().text, parser.next().text
        before, adds = self.fields.get(name, _UNKNOWN), verb in ("add", "deposit")
        words = [token.text for token in flatten(parser.tokens)]
        bound = words[words.index("let") + 1 :] if "let" in words else []
        key = value = NONE
        with contextlib.suppress(ParseError):
            parser.expect("+=" if adds else ">=" if verb in ("have", "guard") else "-=")
            parser.eat("set")
            element = parser.enter("[" if parser.sees("[") else "{")
            key = self._value(element)
            value = (_UNKNOWN if bound else self._value(element)) if element.eat("=>") else NONE
        self.lets.update(dict.fromkeys(map(var, bound), _UNKNOWN))
        if key and not adds:
            self.facts.append(method(before, "contains_key" if value else "contains", key))
            self.facts.extend([op(Node("index", "", (before, key)), "==", value)] if value else [])
        if verb in _WRITES:
            after = method(before, "insert", *filter(None, (key, value))) if adds else method(before, "remove", key)
            self.fields[name] = after if key else _UNKNOWN


def _statements(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    for index, token in enumerate(tokens):
        is_blocklike = tokens[start].text in ("if", "match", "{") and token.text == "{"
        if token.text == ";" or (is_blocklike and [t.text for t in tokens[index + 1 : index + 2]] != ["else"]):
            yield tokens[start : index + 1]
            start = index + 1
