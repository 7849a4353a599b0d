"""Finds and reads a crate's files as rustc would. `cfg` is not evaluated: every file that exists is read."""

# ruff: noqa: PTH112, PTH113

import os
import stat
from collections.abc import Iterator
from os.path import isdir, isfile  # pathlib's raise for a name that is too long
from pathlib import Path

from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.syntax import limits
from verus_agent.verus_adapter.syntax.items import Item
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tokens import Lexeme, Token, TooDeep, flatten

_INCLUDES = ("include", "include_str", "include_bytes")


def read_crate(root: Path) -> tuple[dict[Path, Source], dict[Path, bytes]]:
    """The modules' files, and those that `include!` and its kin read."""
    sources: dict[Path, Source] = {}
    included: dict[Path, bytes] = {}
    seen: set[tuple[Path, Path]] = set()

    def visit(route: Path, module: tuple[str, ...], attributes: tuple[str, ...], folder: Path, depth: int) -> None:
        path = _place(route)
        # Two declarations may share a file, and yet look for its submodules in different folders.
        if (key := (path, absolute(folder))) in seen:
            return
        seen.add(key)
        if depth > limits.MODULE_FILES:
            raise ToolError(f"{path}: module files nest more than {limits.MODULE_FILES} deep, which is the limit")
        if path not in sources:
            sources[path] = _source(path, module, attributes, route)
        for child, item, child_folder in _submodules(sources[path], folder):
            if isfile(child):
                inherited = (*item.scope.attributes, *item.attributes)
                visit(child, (*item.scope.module, item.name), inherited, child_folder, depth + 1)
        for file in map(_place, filter(isfile, _included(sources[path]))):
            if file not in included:
                included[file] = _read(file, limits.INCLUDED_BYTES)

    visit(root, (), (), root.parent, 0)
    return sources, included


def absolute(path: Path) -> Path:
    """Without `..`, but with links kept: rustc looks for modules beside the link, not its target."""
    return Path(os.path.normpath(path.absolute()))


def _place(route: Path) -> Path:
    """A scratch copy holds no links, so `..` out of a linked folder would lead to another file there."""
    if ".." not in route.parts:
        return route
    path = absolute(route)
    if path.resolve() != route.resolve():
        raise ToolError(f"{route} leaves a linked folder by `..`; name the crate by its real path, or avoid the link")
    return path


def _read(path: Path, limit: int) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"cannot read {path}: it is not a regular file")
        if status.st_size > limit:
            raise ToolError(f"{path} has {status.st_size:,} bytes, and the limit is {limit // 2**20} MiB; split it")
        return path.read_bytes()
    except OSError as error:
        raise ToolError(f"cannot read {path}: {error.strerror}") from None


def _source(path: Path, module: tuple[str, ...], attributes: tuple[str, ...], route: Path) -> Source:
    source = Source(path, _read(path, limits.FILE_BYTES), module, attributes, route)
    try:
        _ = source.readable_items
    except TooDeep as error:
        line, column = source.position(error.offset)
        raise ToolError(f"{path}:{line}:{column}: {error}, which is the limit") from None
    return source


def _relative_path(literal: Token) -> str:
    """A scratch copy cannot redirect an absolute path, so such a file is no part of the crate."""
    text = literal.text.lstrip("r#").rstrip("#")[1:-1] if literal.kind is Lexeme.LITERAL else ""
    return "" if Path(text).is_absolute() else text


def _path_attributes(item: Item) -> list[str]:
    """More than one when `cfg_attr` chooses."""
    tokens = list(flatten(attribute for _, attribute in item.attribute_tokens))
    triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
    return [_relative_path(value) for key, equals, value in triples if (key.text, equals.text) == ("path", "=")]


def _submodules(source: Source, folder: Path) -> Iterator[tuple[Path, Item, Path]]:
    """Each file that a `mod name;` may mean, with that item and the folder of its own submodules."""
    folders = {source.module: [folder]}
    for item in source.readable_items:
        parent, name = item.scope.module, item.name.removeprefix("r#")
        if item.kind != "mod" or parent not in folders:
            continue
        bases = [source.path.parent] if parent == source.module else folders[parent]
        named = [base / path for base in bases for path in _path_attributes(item)]
        is_always_named = any(attribute.startswith("path=") for attribute in item.attributes)
        usual = [] if is_always_named else [here / name for here in folders[parent]]
        if item.tokens[-1].text == "{":
            folders[*parent, item.name] = [found for found in dict.fromkeys(named + usual) if isdir(found)]
            continue
        yield from ((path, item, path.parent) for path in named)
        yield from ((path, item, own) for own in usual for path in (own.parent / f"{name}.rs", own / "mod.rs"))


def _included(source: Source) -> Iterator[Path]:
    if b"include" in source.text and source.readable_items:
        tokens = list(flatten(source.tokens))
        for macro, bang, argument in zip(tokens, tokens[1:], tokens[3:], strict=False):
            if macro.text in _INCLUDES and bang.text == "!":
                yield source.path.parent / _relative_path(argument)
