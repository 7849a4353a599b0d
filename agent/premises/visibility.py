"""Which of a crate's functions a module can see, and by what path."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.syntax.items import Function, Item
from verus_agent.verus_adapter.syntax.tokens import Lexeme, Token

type Module = tuple[str, ...]
Viewer = Module | None  # None stands outside the crate
_NAMED = ("mod", "fn", "struct", "enum", "union", "trait", "type")


@dataclass(frozen=True)
class _Definition:
    path: Module
    is_function: bool = False  # a function may share its name with a module


def _reach(item: Item) -> Viewer:
    """The module within which an item is visible. None if that is everywhere."""
    module = item.scope.module
    modifier = next((word for word in item.modifiers if word.startswith("pub")), "pub(self)")
    if modifier == "pub":
        return None
    steps = modifier.partition("(")[2].rstrip(") ").strip().removeprefix("in ").replace(" ", "").split("::")
    for step in steps:
        module = {"crate": (), "self": module, "super": module[:-1]}.get(step, (*module, step))
    return module


def _sees(viewer: Viewer, reach: Viewer) -> bool:
    return reach is None or (viewer is not None and viewer[: len(reach)] == reach)


def imports(tokens: Sequence[Token], prefix: Module = ()) -> Iterator[tuple[Module, str]]:
    """Each path of a `use` tree, with the name that it gets, which is `*` for a glob."""
    commas = [-1, *(n for n, token in enumerate(tokens) if token.text in (",", ";")), len(tokens)]
    for part in filter(None, (tokens[a + 1 : b] for a, b in itertools.pairwise(commas))):
        words = [token.text for token in part if token.kind is Lexeme.WORD]
        if part[-1].text == "{":
            yield from imports(part[-1].inner, (*prefix, *words))
        elif part[-1].text == "*":
            yield (*prefix, *words), "*"
        elif words[-2:-1] == ["as"]:
            yield (*prefix, *words[:-2]), words[-1]
        elif path := prefix if words == ["self"] else (*prefix, *words):
            yield path, path[-1]


class Visibility:
    """Reads declarations and `pub use`. What a macro declares is not seen."""

    def __init__(self, crate: Crate) -> None:
        items = [item for source in crate.parsed for item in source.items if not item.scope.in_macro]
        items = [item for item in items if item.scope.container == "mod"]
        # By module: each name, what it stands for, and how far it is visible.
        self._members: dict[Module, dict[tuple[str, _Definition], Viewer]] = defaultdict(dict)
        self._types: dict[str, list[_Definition]] = defaultdict(list)
        self._paths: dict[Viewer, dict[_Definition, Module]] = {}
        for item in items:
            if item.kind in _NAMED:
                definition = _Definition((*item.scope.module, item.name), item.kind == "fn")
                self._members[item.scope.module][item.name, definition] = _reach(item)
                self._types[item.name] += [definition] * (item.kind not in ("mod", "fn"))
        exports = [item for item in items if item.kind == "use" and _reach(item) != item.scope.module]
        while sum(map(self._export, exports)):
            pass

    def _export(self, use: Item) -> int:
        """How many names the `use` added to its module."""
        members, reach = self._members[use.scope.module], _reach(use)
        count = len(members)
        for path, alias in imports(use.tokens[1:]):
            source = self._module(use.scope.module, path if alias == "*" else path[:-1])
            for (name, definition), own in list(self._members[source].items()) if source is not None else ():
                if (alias == "*" or name == path[-1]) and _sees(use.scope.module, own):
                    members.setdefault(
                        (name if alias == "*" else alias, definition), reach if _sees(reach, own) else own
                    )
        return len(members) - count

    def _module(self, start: Module, path: Module) -> Module | None:
        for step in path:
            named = (d.path for name, d in self._members[start] if name == step and not d.is_function)
            found = {"crate": (), "self": start, "super": start[:-1]}.get(step, next(named, None))
            if found is None:
                return None
            start = found
        return start

    def _visible(self, viewer: Viewer) -> dict[_Definition, Module]:
        """A definition's own path wins over a re-export, and a short re-export over a long one."""
        if viewer not in self._paths:
            paths = self._paths[viewer] = {_Definition(()): ()}
            for exported in (False, True):
                modules = list(paths)
                for module in modules:
                    for (name, definition), reach in self._members.get(module.path, {}).items():
                        is_own = definition.path == (*module.path, name)
                        usable = not module.is_function and name != "_" and _sees(viewer, reach)
                        if usable and definition not in paths and (exported or is_own):
                            paths[definition] = (*paths[module], name)
                            modules.append(definition)
        return self._paths[viewer]

    def path(self, function: Function, viewer: Viewer) -> str | None:
        """From the crate's root, or None if the viewer cannot call the function."""
        scope, visible = function.scope, self._visible(viewer)
        if not scope.owner:
            found = visible.get(_Definition((*scope.module, function.name), True))
            return "::".join(found) if found else None
        if scope.container == "impl" and not _sees(viewer, _reach(function)):
            return None
        # An `impl` may stand anywhere: it is its type, or its trait, that must be visible.
        if self._types.get(scope.trait) and not self._nearest(scope.trait, function, viewer):
            return None
        if found := self._nearest(scope.owner, function, viewer):
            return "::".join((*found, function.name))
        # A value of a type can be at hand where the type has no name, and a foreign type has none in this crate.
        is_method = any(token.text == "self" for group in function.tokens if group.text == "(" for token in group.inner)
        return function.path if is_method and scope.container != "trait" else None

    def _nearest(self, name: str, function: Function, viewer: Viewer) -> Module | None:
        here = _Definition((*function.scope.module, name))
        options = self._types.get(name, [])
        return next(filter(None, map(self._visible(viewer).get, [here] if here in options else options)), None)
