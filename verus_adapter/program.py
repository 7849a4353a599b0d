"""What Verus knows about a crate's types and names, looked up by what the source says."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from verus_agent.verus_adapter import vir
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tokens import spell
from verus_agent.verus_adapter.ty import OPAQUE, Ty, parse_type

_ALIAS_DEPTH = 2
_BUILT_IN = (
    "bool",
    "char",
    "str",
    "tuple",
    "spec_fn",
    "slice",
    "array",
    "Seq",
    "Set",
    "ISet",
    "Map",
    "IMap",
    "Multiset",
)
SELF = "Self%"  # the type parameter of a trait's methods


@dataclass(frozen=True)
class Prototype:
    parameters: tuple[Ty, ...]
    result: Ty
    generics: tuple[str, ...] = ()
    is_exec: bool = False  # and has no counterpart in spec

    def given(self, arguments: Sequence[Ty]) -> Prototype:
        bindings = self.bindings(arguments)
        parameters = tuple(ty.given(bindings) for ty in self.parameters)
        return Prototype(parameters, self.result.given(bindings), (), self.is_exec)

    def bindings(self, arguments: Sequence[Ty]) -> dict[str, Ty]:
        """The generics as the first arguments' types settle them. The others are `OPAQUE`."""
        bindings: dict[str, Ty] = {}

        def unify(formal: Ty, actual: Ty) -> None:
            if formal.name in self.generics and actual.name[0] not in "?{":
                bindings.setdefault(formal.name, actual)
            elif formal.peeled != formal:
                unify(formal.peeled, actual.peeled)
            else:
                for pair in zip(formal.args, actual.peeled.args, strict=False):
                    unify(*pair)

        for pair in zip(self.parameters, arguments, strict=False):
            unify(*pair)
        return dict.fromkeys(self.generics, OPAQUE) | bindings


class Program:
    def __init__(self, log: str, locate: Callable[[vir.Entry], Target | None], sources: Sequence[Source] = ()) -> None:
        self._sources = sources
        self.functions: dict[str, vir.Entry] = {}
        self.targets: dict[str, Target] = {}  # this crate's functions, by Verus's path
        self._entries: dict[Target, vir.Entry] = {}
        self._by_name: dict[str, list[vir.Entry]] = defaultdict(list)
        self._datatypes: dict[str, vir.Entry] = {}
        self._prototypes: dict[tuple[str, str, str], Prototype | None] = {}
        self._methods: dict[tuple[str, Ty, str], vir.Entry | None] = {}
        for entry in vir.entries(log):
            name = entry.path.rpartition("::")[2]
            if entry.text.startswith("(Datatype"):
                self._datatypes[name] = self._datatypes[entry.path] = entry
                self._datatypes.setdefault(f"crate::{entry.path.partition('::')[2]}", entry)
                continue
            self.functions[entry.path] = entry
            self._by_name[name].append(entry)
            if target := locate(entry):
                self.targets[entry.path] = target
                if target not in self._entries or name == target.function.name:
                    self._entries[target] = entry

    def entry(self, target: Target) -> vir.Entry | None:
        """None for a function that Verus does not see, such as one that `cfg` removes."""
        return self._entries.get(target)

    def parameters(self, target: Target) -> dict[str, Ty]:
        found = self.signature(target)
        return dict(zip(target.function.parameter_names, found.parameters if found else (), strict=False))

    def signature(self, target: Target) -> Prototype | None:
        entry = self.entry(target)
        return prototype_of(entry) if entry else None

    @cached_property
    def _machines(self) -> set[str]:
        """The path of each state machine's module, as a prefix."""
        inside = (self._entries[target] for target in self._entries if target.function.scope.machine)
        return {f"{entry.path.partition('::')[0]}::{entry.module}::" for entry in inside}

    def is_generated(self, path: str) -> bool:
        """Whether a state machine's macro wrote the function."""
        return path not in self.targets and any(map(path.startswith, self._machines))

    def reach(self, paths: Iterable[str], through: Callable[[vir.Entry], bool]) -> list[vir.Entry]:
        """The functions named, and those that they mention, nearest first, going on from each that is `through`.

        A generated function is always gone through, since it only stands between the user's own.
        """
        found = {path: self.functions[path] for path in paths if path in self.functions}
        pending = list(found.values())
        for entry in pending:
            for path in vir.functions_in(entry.text):
                if path not in found and path in self.functions:
                    found[path] = self.functions[path]
                    pending += [found[path]] * (through(found[path]) or self.is_generated(path))
        return list(found.values())

    def result(self, target: Target) -> Ty:
        entry = self.entry(target)
        return vir.variable(vir.get(entry.signature, ":ret"))[1] if entry else OPAQUE

    def locals(self, target: Target) -> dict[str, list[Ty]]:
        """The types of the variables of each name, in the order of their declarations."""
        entry, found = self.entry(target), defaultdict(list)
        for part in vir.lists(vir.get(entry.tree, ":body") if entry else []):
            if part[:1] == ["PatternBinding"]:
                name, ty = vir.variable(part)
                found[name].append(ty)
        return found

    def prototype(self, name: str, owner: str = "", within: str = "") -> Prototype | None:
        """The signature of a free function, or of a method or associated function of the type `owner`.

        `within` tells namesakes apart: it is the path of the receiver's type, or the end of a function's module path.
        """
        if (name, owner, within) not in self._prototypes:
            options = [(entry, prototype_of(entry)) for entry in self._by_name.get(name, ())]
            options.sort(
                key=lambda option: (not _lies_within(option[0], option[1], within), option[0].path not in self.targets)
            )
            fitting = (found for entry, found in options if self._belongs(entry, found, owner))
            declared = (
                found for entry, found in options if owner and entry.path in self.targets and SELF in found.generics
            )
            self._prototypes[name, owner, within] = next(fitting, None) or next(declared, None)
        return self._prototypes[name, owner, within]

    def method(self, name: str, receiver: Ty) -> vir.Entry | None:
        """The crate's function that `receiver.name(..)` means: that of the matching `impl`, else a trait's."""
        if (key := (name, receiver, receiver.path)) not in self._methods:
            own = (entry for entry in self._by_name.get(name, ()) if entry.path.startswith(f"{self._crate}::"))
            takers = {
                entry: found.parameters[0].peeled for entry in own if _takes_self(entry, found := prototype_of(entry))
            }
            fitting = [entry for entry, ty in takers.items() if _covers(ty, receiver, prototype_of(entry).generics)]
            fitting = [e for e in fitting if takers[e].name != SELF or self._may_implement(receiver, e)]
            fitting.sort(key=lambda e: (takers[e].name in prototype_of(e).generics, takers[e].name != SELF))
            self._methods[key] = next(iter(fitting), None)
        return self._methods[key]

    def _may_implement(self, ty: Ty, declared: vir.Entry) -> bool:
        """A type that has none of a trait's methods lacks the trait, unless all of them have defaults."""
        trait = declared.path.rpartition("::")[0] + "::"
        names = [path.removeprefix(trait) for path in self.functions if path.startswith(trait)]
        having = set[str]().union(*map(self.receivers, names))
        is_blanket = not all(self.is_concrete(Ty(name)) for name in having)
        return not having or is_blanket or ty.name in having or not self.is_concrete(ty)

    def is_concrete(self, ty: Ty) -> bool:
        """Whether its head is one type: no parameter, alias or guess."""
        return ty.is_integer or bool(ty.path) or ty.name in self._datatypes or ty.name in _BUILT_IN

    def only_ours(self, name: str) -> bool:
        """Whether the crate, and nothing else that it reaches, has a function of this name."""
        return {entry.path.partition("::")[0] for entry in self._by_name.get(name, ())} == {self._crate}

    def receivers(self, name: str) -> set[str]:
        """The types that have a method of this name, also by a macro."""
        firsts = (ty for entry in self._by_name.get(name, ()) for ty in prototype_of(entry).parameters[:1])
        return {ty.peeled.name for ty in firsts} - {SELF}

    def _belongs(self, entry: vir.Entry, prototype: Prototype, owner: str) -> bool:
        target, container = self.targets.get(entry.path), ["", *entry.path.split("::")[1:]][-2]
        if not owner:
            return not (container[:1].isupper() or "impl&" in container)
        if target and (target.function.scope.owner == owner or owner == "Self"):
            return bool(target.function.scope.owner)
        return owner in (container, *(ty.peeled.name for ty in prototype.parameters[:1]))

    def fields(self, ty: Ty) -> dict[str, Ty]:
        if ty.name == "tuple":
            return {str(position): part for position, part in enumerate(ty.args)}
        variants = list(self.variants(ty).values())
        return variants[0] if len(variants) == 1 else {}

    @cached_property
    def _crate(self) -> str:
        return next(iter(self.targets), "").partition("::")[0]

    @cached_property
    def _aliases(self) -> dict[str, Ty]:
        items = (item for source in self._sources for item in source.items if item.scope.container == "mod")
        plain = (item for item in items if item.kind == "type" and [t.text for t in item.tokens[2:3]] == ["="])
        found = {item.name: parse_type(spell(item.tokens[3:-1])) for item in plain if item.name not in self._datatypes}
        for _ in range(_ALIAS_DEPTH):
            found = {name: ty.given(found) for name, ty in found.items()}
        return found

    def type_named(self, text: str) -> Ty:
        """A type as the source spells it, with the crate's plain aliases resolved."""
        return parse_type(text).given(self._aliases) if self._aliases else parse_type(text)

    def qualified(self, ty: Ty, module: str) -> Ty:
        """For printing: with a path on each of the crate's types that lies outside the module."""
        args = tuple(self.qualified(arg, module) for arg in ty.args)
        is_foreign = self.is_ours(ty) and ty.home.rpartition("::")[0] != module
        return Ty(f"crate::{ty.home}" if is_foreign else ty.name, args, ty.path)

    def is_ours(self, ty: Ty) -> bool:
        return bool(ty.path) and ty.path.partition("::")[0] in (self._crate, "crate")

    def variants(self, ty: Ty) -> dict[str, dict[str, Ty]]:
        """Each with its fields. A struct has one."""
        if ty.name not in self._datatypes:
            return {}
        generics, variants = _variants(self._datatypes.get(ty.path, self._datatypes[ty.name]))
        given = dict(zip(generics, ty.args, strict=False))
        return {name: {key: of.given(given) for key, of in fields.items()} for name, fields in variants.items()}


@lru_cache(maxsize=1024)
def _variants(datatype: vir.Entry) -> tuple[list[str], dict[str, dict[str, Ty]]]:
    generics = [str(vir.items(part)[1]).strip('"') for part in vir.items(vir.get(datatype.tree, ":typ_params"))]
    return generics, {
        str(vir.get(variant, ":name")).strip('"'): {
            str(vir.items(field)[1]): vir.to_type(vir.items(vir.items(field)[2])[1])
            for field in vir.items(vir.get(variant, ":fields"))
        }
        for variant in vir.items(vir.get(datatype.tree, ":variants"))
    }


def _takes_self(entry: vir.Entry, prototype: Prototype) -> bool:
    return bool(prototype.parameters) and vir.variable(vir.items(vir.get(entry.signature, ":params"))[0])[0] == "self"


def _covers(formal: Ty, actual: Ty, generics: Sequence[str]) -> bool:
    formal, actual = formal.peeled, actual.peeled
    if formal.name in generics or actual.name in ("?", "_") or formal == OPAQUE:
        return True
    same = formal.name == actual.name and not formal.is_namesake(actual)
    same &= formal.name != "tuple" or len(formal.args) == len(actual.args)
    return same and all(_covers(*pair, generics) for pair in zip(formal.args, actual.args, strict=False))


def _lies_within(entry: vir.Entry, prototype: Prototype, within: str) -> bool:
    receivers = [path for ty in prototype.parameters[:1] for path in (ty.peeled.path, f"crate::{ty.peeled.home}")]
    return bool(within) and (
        within in receivers or f"crate::{entry.module}".endswith(f"::{within}".removeprefix("::crate"))
    )


@lru_cache(maxsize=4096)
def prototype_of(entry: vir.Entry) -> Prototype:
    parameters = (vir.variable(part)[1] for part in vir.items(vir.get(entry.signature, ":params")))
    generics = (str(name).strip('"') for name in vir.items(vir.get(entry.signature, ":typ_params")))
    is_exec = entry.mode == "exec" and not re.search(r":autospec\s+\(\s*Fun", entry.text)
    return Prototype(tuple(parameters), vir.variable(vir.get(entry.signature, ":ret"))[1], tuple(generics), is_exec)
