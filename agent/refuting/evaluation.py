"""Runs specs and code on concrete values. It knows numbers, booleans, sequences and vectors, and decides nothing."""

import copy
import itertools
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from verus_agent.agent.logic.terms import ORDERS, conjuncts
from verus_agent.agent.refuting.values import METHODS, OPERATORS, VECTOR_METHODS, Unknown, Value, at, limits, literal
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.syntax.expressions import Parser, parse_expression
from verus_agent.verus_adapter.syntax.items import Function, Item
from verus_agent.verus_adapter.syntax.tree import Node

type Scope = ChainMap[str, Value]
_WIDEST, _DEEPEST, _LARGEST = 24, 60, 2**128
_EMPTY = {"Vec::new": list, "Vec::with_capacity": lambda _: [], "Seq::empty": tuple}


@dataclass
class _Jump(Exception):
    word: str
    value: Value = None


class Evaluator:
    """Each step uses up `fuel`. Whatever it cannot do raises `Unknown`. `watch` sees each state at a loop's head."""

    def __init__(self, crate: Crate, fuel: int, watch: Callable[[Node, Scope], None] = lambda *_: None) -> None:
        self.fuel, self._depth, self._watch = fuel, 0, watch
        self._items: dict[str, list[Item]] = defaultdict(list)
        for item in (item for source in crate.parsed for item in source.items if item.kind in ("fn", "const")):
            self._items[item.name].append(item)

    def call(self, function: Function, arguments: Sequence[Value]) -> Value:
        if not function.has_body or function.has_attribute("external_body") or self._depth > _DEEPEST:
            raise Unknown
        self._depth += 1
        try:
            return self.value(function.body, entry(function, arguments))
        except _Jump as jump:
            return jump.value
        finally:
            self._depth -= 1

    def value(self, node: Node, scope: Scope) -> Value:
        self.fuel -= 1
        if self.fuel < 0 or not (evaluate := getattr(self, f"_{node.kind}", None)):
            raise Unknown
        try:
            return evaluate(node, scope)
        except (
            ArithmeticError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:  # a value of a kind that it does not know
            raise Unknown from error

    def _all(self, nodes: Sequence[Node], scope: Scope) -> list[Value]:
        return [self.value(node, scope) for node in nodes]

    def _named(self, path: str) -> Item:
        (item,) = self._items[path.rpartition("::")[2]]
        return item

    def _literal(self, node: Node, _: Scope) -> Value:
        return literal(node.text)

    def _name(self, node: Node, scope: Scope) -> Value:
        ty, _, name = node.text.rpartition("::")
        if node.text in scope or node.text in ("true", "false"):
            return scope[node.text] if node.text in scope else literal(node.text)
        if name in ("MIN", "MAX") and ty:
            return limits(ty)[name == "MAX"]
        tokens = self._named(name).tokens
        start = [token.op for token in tokens].index("=") + 1
        return self.value(Parser(tokens[start:-1], tokens[-1].start).expression(), ChainMap())

    def _trigger(self, node: Node, scope: Scope) -> Value:
        return self.value(node[0], scope)

    _attributed = _trigger

    def _view(self, node: Node, scope: Scope) -> Value:
        value = self.value(node[0], scope)
        return tuple(value) if isinstance(value, list) else value

    def _unary(self, node: Node, scope: Scope) -> Value:
        value = self.value(node[0], scope)
        if (node.text == "!" and not isinstance(value, bool)) or ("mut" in node.text and not isinstance(value, list)):
            raise Unknown
        return (not value) if node.text == "!" else -value if node.text == "-" else value

    def _binary(self, node: Node, scope: Scope) -> Value:
        left = self.value(node[0], scope)
        if node.text in ("&&", "||", "==>"):
            return self.value(node[1], scope) if left != (node.text == "||") else node.text != "&&"
        result = OPERATORS[node.text](left, self.value(node[1], scope))
        if isinstance(result, int) and abs(result) > _LARGEST:
            raise Unknown
        return result

    def _chain(self, node: Node, scope: Scope) -> bool:
        return all(self.value(link, scope) for link in conjuncts(node, chains=True))

    def _cast(self, node: Node, scope: Scope) -> Value:
        (low, high), value = limits(node.text), self.value(node[0], scope)
        if not low <= value <= high:
            raise Unknown
        return int(value)

    def _index(self, node: Node, scope: Scope) -> Value:
        return at(*self._all(node.kids, scope))

    def _macro(self, node: Node, scope: Scope) -> Value:
        name, _, group = node.text.partition("!")
        listed = parse_expression(f"[{group.strip()[1:-1]}]")
        items = self._all(listed.kids, scope)
        return {"seq": tuple, "vec": list}[name](items[:1] * min(items[1], 999) if listed.kind == "repeat" else items)

    def _method(self, node: Node, scope: Scope) -> Value:
        receiver, *arguments = self._all(node.kids, scope)
        if not isinstance(receiver, list | tuple):
            raise Unknown
        return (VECTOR_METHODS if isinstance(receiver, list) else METHODS)[node.text](receiver, *arguments)

    def _call(self, node: Node, scope: Scope) -> Value:
        if node[0].text in ("old", "final"):
            return scope[f"old({node[1].text})" if node[0].text == "old" else node[1].text]
        arguments, parts = self._all(node.kids[1:], scope), node[0].text.split("::")
        if empty := _EMPTY.get(f"{parts[0]}::{parts[-1]}"):
            return empty(*arguments)  # type: ignore[operator]
        if not isinstance(function := self._named(node[0].text), Function):
            raise Unknown
        return self.call(function, arguments)

    def _quantifier(self, node: Node, scope: Scope) -> bool:
        """Over the numbers near those in scope, which must hold all that its bounds allow."""
        sizes = [len(v) if isinstance(v, list | tuple) else abs(v) for v in scope.values() if v is not None]
        reach, is_all = min(max(sizes, default=0) + 2, _WIDEST), {"forall": True, "exists": False}[node.text]
        ranges = [limits(binder[1].text or "int") for binder in node[0].kids]
        domains = [range(int(max(low, -reach - 1)), reach + 2) for low, _ in ranges]
        guard = node[2][0] if is_all and node[2].is_("binary", "==>") else node[2]
        bounds = [part for part in conjuncts(guard) if part.kind == "chain" or part.is_("binary", *ORDERS)]
        bounds = [] if is_all and guard is node[2] else bounds
        is_complete = True
        for values in itertools.product(*domains):
            inner = scope.new_child({binder[0].text: v for binder, v in zip(node[0].kids, values, strict=True)})
            if all(self.value(bound, inner) for bound in bounds):
                if self.value(node[2], inner) != is_all:
                    return not is_all
                is_complete &= all(abs(value) <= reach for value in values)
        if not is_complete:
            raise Unknown
        return is_all

    def _if(self, node: Node, scope: Scope) -> Value:
        branch = node[1] if self.value(node[0], scope) else node[2]
        return self.value(branch, scope) if branch else None

    def _block(self, node: Node, scope: Scope) -> Value:
        inner, last = scope.new_child(), None
        for statement in () if node.text.startswith("proof") else node.kids:
            last = self.value(statement, inner)
        return last

    def _statement(self, node: Node, scope: Scope) -> None:
        if not (node[0].kind == "call" and node[0][0].text.startswith("reveal")):
            self.value(node[0], scope)

    def _assert(self, _node: Node, _scope: Scope) -> None:
        """Proof text does nothing."""

    _assertforall = _broadcast = _assert

    def _let(self, node: Node, scope: Scope) -> None:
        if node[0].text.removeprefix("mut ") != node[0][0].text:
            raise Unknown
        if not node.text:
            scope.maps[0][node[0][0].text] = self.value(node[2], scope) if node[2] else None

    def _assign(self, node: Node, scope: Scope) -> None:
        place, new = node[0], self.value(node[1], scope)
        new = new if node.text == "=" else OPERATORS[node.text[:-1]](self.value(place, scope), new)
        if place.kind == "index":
            VECTOR_METHODS["set"](*self._all(place.kids, scope), new)
        elif place.kind == "name" and (holders := [held for held in scope.maps if place.text in held]):
            holders[0][place.text] = new
        else:
            raise Unknown

    def _jump(self, node: Node, scope: Scope) -> None:
        if node.text not in ("return", "break", "continue"):
            raise Unknown
        raise _Jump(node.text, *self._all(node.kids, scope))

    def _turns(self, loop: Node, scope: Scope) -> Iterator[Scope]:
        if loop.kind == "for" and loop[0][1].kind == "range":
            low, high = self._all(loop[0][1].kids, scope)
            for counter in range(low, high + (loop[0][1].text == "..=")):
                self._watch(loop, inner := scope.new_child({loop[0][0].text: counter}))
                yield inner
        elif loop.kind == "for":
            raise Unknown
        while loop.kind != "for":
            self._watch(loop, scope)
            if loop.kind == "while" and not self.value(loop[0], scope):
                return
            yield scope

    def _while(self, node: Node, scope: Scope) -> None:
        for inner in self._turns(node, scope):
            try:
                self.value(node[2], inner)
            except _Jump as jump:
                if jump.word == "return":
                    raise
                if jump.word == "break":
                    return

    _loop = _for = _while


def outcome(evaluator: Evaluator, target: Target, arguments: Sequence[Value]) -> tuple[Scope, Value]:
    """The scope of the postconditions after a call, and its result. A lemma's body does not count."""
    function = target.function
    scope = entry(function, arguments)
    changing = [list(value) if isinstance(value, list) else value for value in arguments]
    result = evaluator.call(function, changing) if function.mode == "exec" else None
    for binder, name, value in zip(function.signature.parameters, function.parameter_names, changing, strict=True):
        if binder[1].text.startswith("&mut"):
            scope[name] = value
    if function.mode == "exec":
        scope[function.signature.result[0].text] = result
    return scope, result


def entry(function: Function, arguments: Sequence[Value]) -> Scope:
    given = dict(zip(function.parameter_names, arguments, strict=True))
    return ChainMap(given | {f"old({name})": copy.copy(value) for name, value in given.items()})
