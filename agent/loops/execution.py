"""Symbolic execution: each way through some statements, in terms of the state at their start.

Its results only suggest candidates, so where it cannot follow the code it says `UNKNOWN` or guesses.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from verus_agent.agent.logic.definitions import Definitions, arguments
from verus_agent.agent.logic.elaborate import normalize
from verus_agent.agent.logic.env import COLLECTIONS, Env
from verus_agent.agent.logic.linear import minus
from verus_agent.agent.logic.simplify import bind, simplify, variant_test
from verus_agent.agent.logic.terms import (
    EMPTY,
    FALSE,
    TRUE,
    UNKNOWN,
    at,
    conjuncts,
    length,
    method,
    negate,
    number,
    op,
    root,
    substitute,
    var,
    view,
)
from verus_agent.agent.logic.translate import condition_of, spec_of
from verus_agent.verus_adapter.syntax.tree import LOOPS, NONE, Node, bound_names
from verus_agent.verus_adapter.ty import OPAQUE, Ty

if TYPE_CHECKING:
    from verus_agent.agent.loops.shape import Shape

_MOST_PATHS = 24
_MUTATORS = (
    "insert",
    "remove",
    "truncate",
    "append",
    "extend_from_slice",
    "resize",
    "take",
    "next",
    "pop_front",
)


@dataclass(frozen=True)
class Write:
    sequence: Node
    index: Node  # NONE for a push
    value: Node


@dataclass(frozen=True)
class Path:
    env: Env
    values: Mapping[Node, Node] = field(default_factory=dict)  # of the places that changed, and of new variables
    declared: frozenset[str] = frozenset()
    conditions: tuple[Node, ...] = ()
    writes: tuple[Write, ...] = ()
    insertions: tuple[Node, ...] = ()  # each `set.insert(key)` and `map.insert(key, value)`
    accesses: tuple[Node, ...] = ()  # each `sequence[index]` evaluated
    claims: tuple[tuple[Node, ...], ...] = ()  # asserts and callees' preconditions, each after its conditions
    loops: tuple[tuple[Shape, Path], ...] = ()  # those passed, each with the way to it
    jump: str = ""
    result: Node = NONE

    def read(self, term: Node) -> Node:
        return simplify(substitute(term, self.values)) if self.values else term

    @property
    def changed(self) -> list[Node]:
        return [place for place in self.values if root(place).text not in self.declared]

    def assuming(self, condition: Node) -> Path:
        return replace(self, conditions=(*self.conditions, *conjuncts(condition)))

    def setting(self, place: Node, value: Node) -> Path:
        kept = {other: held for other, held in self.values.items() if place not in other}
        return replace(self, values={**kept, place: value})


@dataclass(frozen=True)
class Executor:
    definitions: Definitions
    locals: Mapping[str, Sequence[Ty]]
    skips_loops: bool = False  # to ask what later code wants, rather than what it does

    def run(self, statements: Iterable[Node], start: Path) -> list[Path]:
        paths = [start]
        for statement in statements:
            after = ([path] if path.jump else self._step(statement, replace(path, result=NONE)) for path in paths)
            paths = [path for found in after for path in found if FALSE not in path.conditions][:_MOST_PATHS]
        return paths

    def spec(self, node: Node, path: Path) -> Node:
        return path.read(spec_of(node, path.env, self.definitions))

    def type_of(self, name: str, declared: Node, value: Node, env: Env) -> Ty:
        """Verus's log gives types by name, so namesakes are told apart by what their own `let` shows."""
        options = list(dict.fromkeys(self.locals.get(name, ())))
        shown = (
            env.program.type_named(declared.text) if declared else env.exact_type(spec_of(value, env, self.definitions))
        )
        return shown if shown in options or not options else options[0]

    def declare(self, pattern: Node, value: Node, path: Path, declared: Node = NONE, code: Node = NONE) -> Path:
        names = bound_names(pattern)
        parts = bind(pattern, value) or {}
        alone = (declared, code) if len(names) == 1 else (NONE, NONE)
        types = {name: self.type_of(name, *alone, path.env) for name in names}
        for name in names:
            path = path.setting(var(name), parts.get(var(name), UNKNOWN))
        return replace(path, env=path.env.bind(types), declared=path.declared | set(names))

    def branches(self, test: Node, path: Path) -> tuple[Path, Path]:
        if test.kind == "iflet":
            return self._matching(test[0], self.spec(test[1], path), self._effects(test[1], path))
        yes, no = condition_of(test, path.env, self.definitions)
        after = self._effects(test, path)
        return after.assuming(path.read(yes)), after.assuming(path.read(no))

    def _matching(self, pattern: Node, value: Node, path: Path) -> tuple[Path, Path]:
        if (test := variant_test(pattern, value)) == TRUE:
            return self.declare(pattern, value, path), path
        return self.declare(pattern, value, path.assuming(test)), path.assuming(negate(test))

    def arms(self, match: Node, path: Path) -> list[tuple[Path, Node]]:
        value, rest, found = self.spec(match[0], path), self._effects(match[0], path), []
        for arm in match.kids[1:]:
            taken, missed = self._matching(arm[0], value, rest)
            found.append((self.branches(arm[1], taken)[0] if arm[1] else taken, arm[2]))
            rest = rest if arm[1] else missed
        return found

    def _step(self, node: Node, path: Path) -> list[Path]:
        match node.kind:
            case "statement":
                return [after if after.jump else replace(after, result=NONE) for after in self._step(node[0], path)]
            case "attributed":
                return self._step(node[0], path)
            case "block":
                return [self._leave(after, path, node) for after in self.run(node.kids, path)]
            case "if":
                yes, no = self.branches(node[0], path)
                return [*self._step(node[1], yes), *(self._step(node[2], no) if node[2] else [no])]
            case "match":
                return [after for taken, body in self.arms(node, path) for after in self._step(body, taken)]
            case "let" | "assign" | "jump":
                value = node[2] if node.kind == "let" else node[-1] if node.kids else NONE
                evaluated = self._step(value, path) if value else [replace(path, result=UNKNOWN)]
                return [after if after.jump else self._finish(node, after) for after in evaluated]
            case "assert":
                return [self._claim(path.read(normalize(node[0], path.env)), path)]
            case kind if kind in LOOPS:
                return [path] if self.skips_loops else self._over_loop(node, path)
        return [replace(self._effects(node, path), result=self.spec(node, path))]

    def _leave(self, inside: Path, outside: Path, block: Node) -> Path:
        """A block's own variables end with it."""
        own = {name for kid in block.kids if kid.kind == "let" for name in bound_names(kid[0])}
        if block.text == "proof_decl!":
            return inside
        values = {place: value for place, value in inside.values.items() if root(place).text not in own}
        values |= {place: value for place, value in outside.values.items() if root(place).text in own}
        return replace(inside, values=values, env=outside.env, declared=outside.declared)

    def _finish(self, node: Node, path: Path) -> Path:
        value = path.result or UNKNOWN
        if node.kind == "jump":
            return replace(path, jump=node.text)
        path = replace(path, result=NONE)
        if node.kind == "let":
            return self.declare(node[0], value, path, node[1], node[2])
        path = self._effects(node[0], path)
        if node.text != "=":
            value = simplify(op(self.spec(node[0], path), node.text[:-1], value))
        return self._store(spec_of(node[0], path.env, self.definitions), value, path)

    def _store(self, place: Node, value: Node, path: Path) -> Path:
        if place.kind == "index":
            index = path.read(place[1])
            sequence = place[0].with_kids(place[0][0], path.read(place[0][1])) if place[0].kind == "index" else place[0]
            path = replace(path, writes=(*path.writes, Write(sequence, index, value)))
            return self._replace(place[0], method(path.read(place[0]), "update", index, value), path)
        return self._replace(place, value, path)

    def _replace(self, place: Node, value: Node, path: Path) -> Path:
        while place.kind == "view" or place.is_("unary", "&", "&mut "):
            place = place[0]
        holder = next((part[0] for part in reversed(list(place.walk())) if part.kind == "index"), None)
        if holder:
            return path.setting(holder, UNKNOWN)
        return path.setting(place, value) if root(place).text in path.env.variables else path

    def _claim(self, claim: Node, path: Path) -> Path:
        return replace(path, claims=(*path.claims, (*path.conditions, claim)))

    def _effects(self, node: Node, path: Path) -> Path:
        """What evaluating an expression reads, requires and changes."""
        if node.kind in ("closure", "quantifier"):
            return path
        for kid in node.kids:
            path = self._effects(kid, path)
        if node.kind == "index" or node.is_("method", "get_char", "set"):
            access = at(spec_of(node[0], path.env, self.definitions), self.spec(node[1], path))
            path = replace(path, accesses=(*path.accesses, access))
        if node.kind == "assign":
            return self._store(spec_of(node[0], path.env, self.definitions), UNKNOWN, path)
        return self._call(node, path) if node.kind in ("call", "method") else path

    def _call(self, node: Node, path: Path) -> Path:
        places = [spec_of(argument, path.env, self.definitions) for argument in arguments(node)]
        if callee := self.definitions.callee(node, path.env):
            actual = node.with_kids(*node.kids[: node.kind == "call"], *places)
            for claim in self.definitions.contract(callee, "requires"):
                path = self._claim(path.read(self.definitions.at_call(claim, callee, actual, path.env)), path)
        elif node.kind == "method" and path.env.type_of(places[0]).element != OPAQUE:
            given = [path.read(place) for place in places[1:]]
            if after := self._sequence_call(node.text, places[0], given, path):
                return after
        elif node.is_("method", "insert") and path.env.type_of(view(places[0])).name in ("Set", "Map"):
            made = node.with_kids(places[0], *map(path.read, places[1:]))
            path = replace(path, insertions=(*path.insertions, made))
        if places and path.env.type_of(places[0]).name in COLLECTIONS:
            return path
        found = path.env.prototype(node) if node.text not in _MUTATORS or callee else None
        for position, place in enumerate(places):
            is_borrowed = found.parameters[position].name == "&mut" if found else place.is_("unary", "&mut ")
            if is_borrowed or (not found and position == 0 and node.text in _MUTATORS):
                path = self._replace(place, UNKNOWN, path)
        return path

    def _sequence_call(self, name: str, sequence: Node, given: list[Node], path: Path) -> Path | None:
        held = path.read(sequence)
        match name, given:
            case "set", [index, value]:
                path = replace(path, writes=(*path.writes, Write(sequence, index, value)))
                return self._replace(sequence, method(held, "update", index, value), path)
            case "swap", [first, second]:
                half = self._sequence_call("set", sequence, [first, simplify(at(held, second))], path)
                return self._sequence_call("set", sequence, [second, simplify(at(held, first))], half or path)
            case "push" | "push_back", [value]:
                path = replace(path, writes=(*path.writes, Write(sequence, NONE, value)))
                return self._replace(sequence, method(held, "push", value), path)
            case "pop" | "pop_back", []:
                last = at(sequence, minus(simplify(length(held)), number(1)))
                return self._replace(
                    sequence, method(held, "drop_last"), replace(path, accesses=(*path.accesses, last))
                )
            case "clear", []:
                return self._replace(sequence, EMPTY, path)
        return None

    def _over_loop(self, loop: Node, path: Path) -> list[Path]:
        """Passes an inner loop in one step: it forgets what the loop changes, and keeps what it found."""
        from verus_agent.agent.loops.shape import Shape  # the shape of a loop is itself found by executing it

        inner = Shape.of(loop, path.env, self)
        found: list[Path] = []
        after = path
        for place in inner.changed:
            after = after.setting(place, UNKNOWN)
        accesses = (*after.accesses, *(a for p in inner.paths for a in p.accesses))
        after = replace(after, accesses=accesses, loops=(*after.loops, (inner, path)))
        for way_out in inner.exits:
            never = path.read(inner.never(way_out, path))
            leaves = way_out.jump.startswith("return") or way_out.jump.partition(" ")[2] not in (
                "",
                loop.text,
            )
            taken = replace(after.assuming(negate(never)), jump=way_out.jump * leaves, result=UNKNOWN)
            for place in way_out.changed:
                if way_out.values[place].kind == "literal":
                    taken = taken.setting(place, way_out.values[place])
            found.append(taken)
            after = after.assuming(never)
        for place in inner.changed:
            if not any(place in way.values for way in inner.rounds):
                after = after.setting(place, path.read(place))
        return [*found, after] if loop.kind != "loop" or not found else found
