"""The ghost variables that candidates may mention, and the steps that declare them."""

from collections.abc import Iterator

from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.terms import EQUALS, fresh, var, view
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.syntax.tokens import flatten
from verus_agent.verus_adapter.syntax.tree import NONE, Node, bound_names, names
from verus_agent.verus_adapter.ty import OPAQUE, Ty


class Ghosts:
    def __init__(self, target: Target) -> None:
        body = target.function.body
        self.taken = {token.text for token in flatten(target.function.tokens)}
        self._names: dict[tuple[Node, Anchor], str] = {}
        self.declarations: dict[str, Step] = {}
        self._untyped: set[str] = set()
        self.shadowed = {name for node in body.walk() if node.kind == "let" for name in bound_names(node[0])}

    def snapshot(self, place: Node, anchor: Anchor, env: Env, *, whole: bool = False) -> tuple[Node, Env]:
        """A name for the place's value at the anchor. A sequence is kept as its view, unless `whole`."""
        value = view(place) if env.type_of(place).element != OPAQUE and not whole else place
        if (place, anchor) not in self._names:
            stem = next(part.text for part in place.walk() if part.kind in ("name", "field"))
            name = self._names[place, anchor] = self._fresh(f"old_{stem}")
            self.declarations[name] = Step(Role.GHOST, anchor, _let(name, NONE, value))
        name = self._names[place, anchor]
        return var(name), env.bind({name: env.exact_type(value)})

    def _fresh(self, preferred: str) -> str:
        name = fresh(self.taken, [preferred])
        self.taken.add(name)
        return name

    def note(self, statement: Node, env: Env) -> None:
        """Tracks the collections whose element type rustc has yet to infer."""
        if statement.kind == "let":
            value = statement[2]
            is_empty = value.text == "vec![]" or (
                value.kind == "call"
                and value[0].text.endswith(("::new", "::with_capacity"))
                and "<" not in value[0].text
            )
            self._untyped -= set(bound_names(statement[0]))
            self._untyped |= set(bound_names(statement[0])) if is_empty and not statement[1] else set()
        elif statement.is_("method", "push", "insert", "push_back"):
            self._untyped.discard(statement[0].text)

    def needs(self, code: Node, env: Env, gap: Anchor) -> Iterator[Step]:
        """What must be declared for `code` to compile at the loop after `gap`."""
        yield from (self.declarations[name] for name in sorted(names(code)) if name in self.declarations)
        for name in sorted(self._untyped & names(code)):
            if _uses_element(code, var(name)):
                key = Node("type", name), gap
                if key not in self._names:
                    self._names[key] = self._fresh(f"_{name}")
                yield Step(
                    Role.GHOST,
                    gap,
                    _let(self._names[key], _spelled(env.type_of(view(var(name)))), view(var(name))),
                )


def _spelled(ty: Ty) -> Node:
    return Node("type", str(ty).replace("?", "_"))


def _let(name: str, declared: Node, value: Node) -> Node:
    return Node("let", "ghost", (Node("pattern", name, (var(name),)), declared, value, NONE))


def _uses_element(code: Node, collection: Node) -> bool:
    """Whether an element is a receiver. Verus's operators are methods, which need its type at once."""

    def is_element(node: Node) -> bool:
        node = node[0] if node.kind == "trigger" else node
        return node.kind == "index" and node[0] in (collection, view(collection))

    return any(
        any(map(is_element, node.kids[: -1 if node.kind == "chain" else 1]))
        for node in code.walk()
        if node.kind in ("binary", "chain", "method", "field", "index", "view", "unary", "is")
        and node.text not in (*EQUALS, "!=", "&&", "||", "==>")
    )
