"""Runs specs and code on numbers, booleans, sequences, vectors and strings. It decides nothing."""

import copy
import itertools
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from verus_agent.agent.logic.terms import ascending, conjuncts
from verus_agent.agent.refuting.values import (
    METHODS,
    NUMBER_METHODS,
    OPERATORS,
    VECTOR_METHODS,
    OutOfRange,
    Unknown,
    Value,
    at,
    limits,
    literal,
)
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.syntax.expressions import Parser, parse_expression
from verus_agent.verus_adapter.syntax.items import Function, Item
from verus_agent.verus_adapter.syntax.tree import NONE, Node, names

type Scope = ChainMap[str, Value]
_WIDEST, _NEAR, _DEEPEST, _LARGEST = 128, 8, 60, 2**128
_EMPTY = {"Vec::new": list, "Vec::with_capacity": lambda _: [], "Seq::empty": tuple}


@dataclass
class _Jump(Exception):
    word: str
    value: Value = None


@lru_cache(maxsize=2)
def _items(crate: Crate) -> Mapping[str, list[Item]]:
    found = defaultdict[str, list[Item]](list)
    for item in (item for source in crate.parsed for item in source.items if item.kind in ("fn", "const")):
        found[item.name].append(item)
    return found


class Evaluator:
    """Each step uses up `fuel`. Whatever it cannot do raises `Unknown`.

    `watch` sees each state at a loop's head, and whether it is the first.
    """

    def __init__(self, crate: Crate, fuel: int, watch: Callable[[Node, Scope, bool], None] = lambda *_: None) -> None:
        self.fuel, self._depth, self._watch = fuel, 0, watch
        self._items, self._results = _items(crate), dict[object, Value]()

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

    def named(self, path: str) -> Item:
        (item,) = self._items[path.rpartition("::")[2]]
        return item

    def _literal(self, node: Node, _: Scope) -> Value:
        return literal(node.text)

    def _name(self, node: Node, scope: Scope) -> Value:
        ty, _, name = node.text.rpartition("::")
        if node.text in scope or node.text in ("true", "false"):
            return scope[node.text] if node.text in scope else literal(node.text)
        if node.text == "None":
            return ()
        if name in ("MIN", "MAX") and ty:
            return limits(ty)[name == "MAX"]
        tokens = self.named(name).tokens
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
            raise OutOfRange
        return int(value)

    def _index(self, node: Node, scope: Scope) -> Value:
        return at(*self._all(node.kids, scope))

    def _macro(self, node: Node, scope: Scope) -> Value:
        name, _, group = node.text.partition("!")
        listed = parse_expression(f"[{group.strip()[1:-1]}]")
        items = self._all(listed.kids, scope)
        if listed.kind == "repeat":
            self.fuel -= items[1] // 8
            items = [copy.deepcopy(items[0]) for _ in range(items[1] if self.fuel >= 0 else 0)]
        return {"seq": tuple, "vec": list}[name](items)

    def _method(self, node: Node, scope: Scope) -> Value:
        receiver, *arguments = self._all(node.kids, scope)
        if not isinstance(receiver, list | tuple):
            return NUMBER_METHODS[node.text](receiver, *arguments)
        return (VECTOR_METHODS if isinstance(receiver, list) else METHODS)[node.text](receiver, *arguments)

    def _call(self, node: Node, scope: Scope) -> Value:
        if node[0].text in ("old", "final"):
            return scope[f"old({node[1].text})" if node[0].text == "old" else node[1].text]
        arguments, parts = self._all(node.kids[1:], scope), node[0].text.split("::")
        if parts == ["Some"]:
            return tuple(arguments)
        if empty := _EMPTY.get(f"{parts[0]}::{parts[-1]}"):
            return empty(*arguments)  # type: ignore[operator]
        if not isinstance(function := self.named(node[0].text), Function):
            raise Unknown
        if function.mode != "spec":
            return self.call(function, arguments)
        if (key := (id(function), repr(arguments))) not in self._results:
            self._results[key] = self.call(function, arguments)
        return self._results[key]

    def _quantifier(self, node: Node, scope: Scope) -> bool:
        is_all = {"forall": True, "exists": False}[node.text]
        return (all if is_all else any)(self.value(node[2], inner) for inner in self.instances(node, scope))

    def instances(self, quantifier: Node, scope: Scope) -> Iterator[Scope]:
        """All that its bounds allow. If those are too many, some near the numbers in scope, and then `Unknown`."""
        guard = quantifier[2] if quantifier.text == "exists" else NONE
        guard = quantifier[2][0] if not guard and quantifier[2].is_("binary", "==>") else guard
        links = [part for part in map(ascending, conjuncts(guard, chains=True)) if part.is_("binary", "<", "<=")]
        variables, domains, is_complete = [binder[0].text for binder in quantifier[0].kids], [], True
        for binder in quantifier[0].kids:
            floor, ceiling = limits(binder[1].text or "int")
            low = max([floor, *self._ends(binder[0].text, 1, links, variables, scope)])
            high = min([ceiling, *self._ends(binder[0].text, 0, links, variables, scope)])
            if high - low > _WIDEST:
                is_complete, low, high = False, max(low, min(high, 0) - _NEAR), min(high, max(low, 0) + _NEAR)
            domains.append(range(int(low), int(high) + 1))
        for values in itertools.product(*domains):
            yield scope.new_child(dict(zip(variables, values, strict=True)))
        if not is_complete:
            raise Unknown

    def _ends(self, name: str, side: int, links: Sequence[Node], bound: Sequence[str], scope: Scope) -> Iterator[int]:
        """What limits a variable from above (side 0) or below, also through another variable."""
        for link in (link for link in links if link[side].is_("name", name)):
            other, gap = link[1 - side], (link.text == "<") * (1 if side else -1)
            if other.is_("name", *bound):
                rest = [each for each in links if each is not link]
                yield from (end + gap for end in self._ends(other.text, side, rest, bound, scope))
            elif names(other).isdisjoint(bound):
                yield self.value(other, scope) + gap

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
            scope.maps[0][node[0][0].text] = self._moved(node[2], scope) if node[2] else None

    def _moved(self, node: Node, scope: Scope) -> Value:
        """Specs still see the old value of a variable that was moved from."""
        value = self.value(node, scope)
        return copy.deepcopy(value) if node.kind == "name" and isinstance(value, list) else value

    def _assign(self, node: Node, scope: Scope) -> None:
        place, new = node[0], self._moved(node[1], scope)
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
                self._watch(loop, inner := scope.new_child({loop[0][0].text: counter}), counter == low)
                yield inner
        elif loop.kind == "for":
            raise Unknown
        for turn in itertools.count() if loop.kind != "for" else ():
            self._watch(loop, scope, not turn)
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
    changing = copy.deepcopy([*arguments])
    result = evaluator.call(function, changing) if function.mode == "exec" else None
    for binder, name, value in zip(function.signature.parameters, function.parameter_names, changing, strict=True):
        if binder[1].text.startswith("&mut"):
            scope[name] = value
    if function.mode == "exec":
        scope[function.signature.result[0].text] = result
    return scope, result


def entry(function: Function, arguments: Sequence[Value]) -> Scope:
    given = dict(zip(function.parameter_names, arguments, strict=True))
    if function.mode == "spec":
        return ChainMap(given)
    return ChainMap(given | {f"old({name})": copy.deepcopy(value) for name, value in given.items()})
