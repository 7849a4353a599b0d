"""Refuses a request that would have us, cargo or the compiler read or write files outside one folder.

It is no sandbox: a crate's build scripts and macros can do what they like.
"""

import contextlib
import glob
import os
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from verus_agent.verus_adapter.cargo import dependencies
from verus_agent.verus_adapter.crate import Crate, absolute
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.locate import Located, locate
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tokens import Lexeme, ParseError, Token, flatten

_INCLUDES = ("include", "include_str", "include_bytes")
_GENERATED = ["concat", "!", "(", "env", "!", "(", '"OUT_DIR"', ")", ","]
_MANIFEST_PATHS = ("path", "build", "workspace")


@dataclass(frozen=True)
class Folder:
    top: Path  # resolved

    def require(self, path: Path) -> None:
        if not Path(os.path.realpath(path)).is_relative_to(self.top):
            raise ToolError(f"{path} leads outside {self.top}, the folder that this server was given")

    def path(self, name: str | Path) -> Path:
        """What a client names, from the folder. It is then safe to ask cargo about."""
        if "\0" in str(name):
            raise ToolError("a path cannot hold a null character")
        self.require(path := absolute(self.top / name))
        seen: set[Path] = set()
        for folder in (path, *path.parents):
            if folder.is_relative_to(self.top):
                self._manifest(folder / "Cargo.toml", seen)
        return path

    async def crates(self, path: Path) -> list[Located]:
        crates = await locate(path)
        for located in crates:
            await self.admit(located)
        return crates

    async def admit(self, located: Located) -> None:
        self._crate(located.read())
        if target := located.cargo_target:
            self.require(target.workspace)  # cargo writes there
            self.path(target.manifest)
            for dependency in await dependencies(target):
                if dependency.root.is_relative_to(self.top):  # the others are cargo's own downloads
                    self._crate(dependency.crate)

    def _manifest(self, manifest: Path, seen: set[Path]) -> None:
        if not os.path.isfile(manifest) or manifest.resolve() in seen:  # noqa: PTH113 - it never raises
            return
        self.require(manifest)
        seen.add(manifest.resolve())
        try:
            table = tomllib.loads(manifest.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise ToolError(f"cannot read {manifest}: {error}") from None
        for name in _named(table, manifest.parent):
            self.require(named := manifest.parent / name)
            self._manifest(named / "Cargo.toml", seen)

    def _crate(self, crate: Crate) -> None:
        texts = crate.texts
        for path in texts:
            self.require(path)
        for path, text in texts.items():
            source = crate.sources.get(path) or Source(path, text)
            with contextlib.suppress(ParseError):  # the compiler gets no further either
                for token in _file_names(source.tokens) if b"path" in text or b"include" in text else ():
                    if not _stays(token, path, crate):
                        line = source.position(token.start)[0]
                        raise ToolError(
                            f"{path}:{line} may name a file outside {self.top}, the folder that this server was given. "
                            "`#[path]` and `include!` need a plain relative path here"
                        )


def _named(value: object, folder: Path) -> Iterator[str]:
    """The paths in a manifest: of dependencies, patches, targets and members."""
    for key, inner in value.items() if isinstance(value, dict) else ():
        if key in _MANIFEST_PATHS and isinstance(inner, str):
            yield inner
        elif key == "members" and isinstance(inner, list):
            yield from (name for pattern in inner for name in glob.glob(str(pattern), root_dir=folder))  # noqa: PTH207
        elif key != "metadata":
            for part in inner if isinstance(inner, list) else [inner]:
                yield from _named(part, folder)


def _file_names(tokens: Sequence[Token], in_attribute: bool = False) -> Iterator[Token]:
    """The token that stands where the compiler expects a file's name, wherever that is."""
    for index, token in enumerate(tokens):
        following, word = tokens[index + 1 : index + 3], token.text.removeprefix("r#")
        ahead = [later.text for later in following]
        if in_attribute and word == "path" and ahead[:1] == ["="]:
            yield following[-1]
        elif word in _INCLUDES and ahead[:1] == ["!"] and following[-1].inner:
            inner = list(flatten(following[-1].inner))
            is_generated = [part.text for part in inner[:-2]] == _GENERATED and ".." not in inner[-2].text
            yield from () if is_generated and "\\" not in inner[-2].text else inner[:1]
        elif word in _INCLUDES and (word != "include" or ahead[:1] == ["as"]):  # under another name, it would be unseen
            yield token
        elif token.kind is Lexeme.GROUP:
            opens = token.text == "[" and index > 0 and tokens[index - 1].text in ("#", "!")
            yield from _file_names(token.inner, in_attribute or opens)


def _stays(literal: Token, file: Path, crate: Crate) -> bool:
    """Verus reads a copy of the crate, from which `..` is safe only on the way to a file that was copied too."""
    name = literal.text.lstrip("r#").rstrip("#")[1:-1]
    if literal.kind is not Lexeme.LITERAL or "\\" in name or name.startswith("/"):
        return False
    return ".." not in Path(name).parts or absolute(file.parent / name) in crate.texts
