"""A crate: its source files, read once, and the command that verifies them."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from verus_agent.verus_adapter.modules import absolute, read_crate
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.source import Source, Span
from verus_agent.verus_adapter.syntax.tokens import flatten

__all__ = ["Crate", "Dependency", "Invocation", "Target", "absolute", "is_admitted", "option", "standalone"]


@dataclass(frozen=True)
class Target:
    """A function and the file that it stands in."""

    source: Source
    function: Function

    @property
    def name(self) -> str:
        return self.function.path

    @property
    def span(self) -> Span:
        return Span(self.source.path, self.function.head, self.function.tokens[1].end)


@dataclass(frozen=True)
class Dependency:
    """Another Verus crate that this one imports."""

    name: str  # as the importer spells it
    crate_name: str  # as Verus's paths begin
    root: Path

    @cached_property
    def crate(self) -> Crate:
        return Crate.load(self.root, standalone(self.root, ()))

    @cached_property
    def _admitted(self) -> set[tuple[str, str]]:
        functions = (target.function for target in self.crate.targets)
        return {("::".join(f.scope.module), f.name) for f in functions if f.mode == "proof" and is_admitted(f)}

    def admits(self, path: str, module: str) -> bool:
        """Whether Verus's path names an admitted lemma here. Verus imports no bodies, so its log cannot say."""
        return path.startswith(f"{self.crate_name}::") and (module, path.rpartition("::")[2]) in self._admitted


def is_admitted(function: Function) -> bool:
    """Whether the text shows that a function is taken on trust, in whole or in part."""
    pairs = itertools.pairwise(flatten(function.tokens[-1:]))
    assumes = any(word.text in ("admit", "assume") and bracket.text == "(" for word, bracket in pairs)
    return assumes or "axiom" in function.modifiers or function.has_attribute("external_body")


@dataclass(frozen=True)
class Invocation:
    """How to call Verus on a crate, less the root file."""

    name: str
    arguments: tuple[str, ...]
    cwd: Path
    env: Mapping[str, str] = field(repr=False)  # may hold secrets
    dependencies: tuple[Dependency, ...] = ()  # the direct ones, less vstd
    flags: tuple[str, ...] = ()  # those of the arguments that the user gave
    by_cargo: bool = False


@dataclass(frozen=True, eq=False)
class Crate:
    root: Path
    invocation: Invocation
    sources: Mapping[Path, Source]
    included: Mapping[Path, bytes]  # what `include!` and its kin read; never edited

    @classmethod
    def load(cls, root: Path, invocation: Invocation) -> Crate:
        return cls(root, invocation, *read_crate(root))

    def changed(self, texts: Mapping[Path, bytes]) -> dict[Path, Source]:
        return {path: replace(self.sources[path], text=text) for path, text in texts.items()}

    def with_texts(self, texts: Mapping[Path, bytes]) -> Crate:
        return replace(self, sources={**self.sources, **self.changed(texts)})

    @property
    def texts(self) -> dict[Path, bytes]:
        """Of every file, as it was read."""
        return {**self.included, **{path: source.text for path, source in self.sources.items()}}

    @property
    def folder(self) -> Path:
        """The deepest one that holds every file."""
        return Path(os.path.commonpath([path.parent for path in (*self.sources, *self.included)]))

    @property
    def detours(self) -> set[Path]:
        """The folders that a `#[path]` with `..` goes through. They must exist, though they may hold no source."""
        routes = (source.route for source in self.sources.values() if source.route)
        return {
            absolute(end)
            for route in routes
            for part in route.parents
            if part.name == ".."
            for end in (part, part.parent)
        }

    @property
    def is_vstd(self) -> bool:
        return self.invocation.name == "vstd" or "--is-vstd" in self.invocation.arguments

    @property
    def vstd(self) -> str:
        """How a path into vstd begins here."""
        return "crate" if self.is_vstd else "::vstd"

    @cached_property
    def parsed(self) -> list[Source]:
        """The files whose brackets balance. What is wrong with the others is the compiler's to say."""
        return [source for source in self.sources.values() if source.readable_items]

    @cached_property
    def targets(self) -> list[Target]:
        return [Target(source, function) for source in self.parsed for function in source.functions]

    @cached_property
    def mentions(self) -> Counter[str]:
        """How often each token stands in it."""
        return Counter(token.text for source in self.parsed for token in flatten(source.tokens))

    def holder(self, spans: Iterable[Span]) -> Target | None:
        """The function at fault for an error with these spans. One in a trait's declaration is its implementation's."""
        return next((target for target in map(self.target_at, spans) if target and target.function.has_body), None)

    def target_at(self, span: Span) -> Target | None:
        source = self.sources.get(span.path)
        function = source.function_at(span.start) if source and source.readable_items else None
        return Target(source, function) if source and function else None


def standalone(root: Path, flags: Sequence[str]) -> Invocation:
    """Plain `verus ROOT`, for a crate without cargo."""
    name = option(flags, "--crate-name") or re.sub(r"\W|^(?=\d)", "_", root.stem, flags=re.ASCII)
    defaults = {"--crate-type": "lib", "--crate-name": name}
    missing = [f"{key}={value}" for key, value in defaults.items() if option(flags, key) is None]
    return Invocation(name, (*missing, *flags), Path.cwd(), os.environ, flags=tuple(flags))


def option(arguments: Sequence[str], name: str) -> str | None:
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        key, equals, value = argument.partition("=")
        if key == name:
            return value if equals else following
    return None
