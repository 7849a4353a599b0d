"""A crate: its source files, read once, and the command that verifies them."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.syntax.items import Function, Item
from verus_agent.verus_adapter.syntax.source import Source, Span
from verus_agent.verus_adapter.syntax.tokens import Lexeme, ParseError, Token, flatten

_INCLUDES = ("include", "include_str", "include_bytes")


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
        sources: dict[Path, Source] = {}
        included: dict[Path, bytes] = {}

        def visit(path: Path, module: tuple[str, ...], attributes: tuple[str, ...], folder: Path) -> None:
            source = sources[path] = Source(path, _read(path), module, attributes)
            for child, item, child_folder in _submodules(source, folder):
                if child.is_file() and child not in sources:
                    visit(
                        child, (*item.scope.module, item.name), (*item.scope.attributes, *item.attributes), child_folder
                    )
            included.update((file, _read(file)) for file in _included(source) if file.is_file())

        visit(root, (), (), root.parent)
        return cls(root, invocation, sources, included)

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
    def is_vstd(self) -> bool:
        return self.invocation.name == "vstd" or "--is-vstd" in self.invocation.arguments

    @property
    def vstd(self) -> str:
        """How a path into vstd begins here."""
        return "crate" if self.is_vstd else "::vstd"

    @cached_property
    def parsed(self) -> list[Source]:
        """The files whose brackets balance. What is wrong with the others is the compiler's to say."""
        return [source for source in self.sources.values() if _items(source)]

    @cached_property
    def targets(self) -> list[Target]:
        return [Target(source, function) for source in self.parsed for function in source.functions]

    def target_at(self, span: Span) -> Target | None:
        source = self.sources.get(span.path)
        function = source.function_at(span.start) if source and _items(source) else None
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


def absolute(path: Path) -> Path:
    """Without `..`, but with links kept: rustc looks for modules beside the link, not its target."""
    return Path(os.path.normpath(path.absolute()))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ToolError(f"cannot read {path}: {error.strerror}") from None


def _items(source: Source) -> tuple[Item, ...]:
    try:
        return source.items
    except ParseError:
        return ()


def _relative_path(literal: Token) -> str:
    """A scratch copy cannot redirect an absolute path, so such a file is no part of the crate."""
    text = literal.text.lstrip("r#").rstrip("#")[1:-1] if literal.kind is Lexeme.LITERAL else ""
    return "" if Path(text).is_absolute() else text


def _path_attributes(item: Item) -> list[str]:
    """More than one when `cfg_attr` chooses."""
    tokens = list(flatten(attribute for _, attribute in item.attribute_tokens))
    triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
    return [_relative_path(value) for key, equals, value in triples if (key.text, equals.op) == ("path", "=")]


def _submodules(source: Source, folder: Path) -> Iterator[tuple[Path, Item, Path]]:
    """Each file that a `mod name;` may mean, with that item and the folder of its own submodules."""
    folders = {source.module: folder}
    for item in _items(source):
        if item.kind != "mod":
            continue
        parent, name = item.scope.module, item.name.removeprefix("r#")
        here, module, paths = folders[parent], (*parent, item.name), _path_attributes(item)
        base = source.path.parent if parent == source.module else here
        if item.tokens[-1].text == "{":
            folders[module] = base / paths[0] if paths else here / name
            continue
        for path in paths:
            yield absolute(base / path), item, absolute(base / path).parent
        if not any(attribute.startswith("path=") for attribute in item.attributes):
            for default in (here / f"{name}.rs", here / name / "mod.rs"):
                yield absolute(default), item, here / name


def _included(source: Source) -> Iterator[Path]:
    if b"include" in source.text and _items(source):
        tokens = list(flatten(source.tokens))
        for macro, bang, argument in zip(tokens, tokens[1:], tokens[3:], strict=False):
            if macro.text in _INCLUDES and bang.text == "!":
                yield absolute(source.path.parent / _relative_path(argument))
