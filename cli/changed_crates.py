"""From the files of a commit to the Verus crates that they are in, and to the text that the commit gives those."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from verus_agent.cli.git import Index
from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.locate import Located, crates_around, is_verified_package, nearest_manifest
from verus_agent.verus_adapter.temporary import temporary_folder

_VERUS = re.compile(rb"\bverus\s*!|\bvstd\s*::|\bverus_(spec|verify)\b")


async def crates_of(files: Sequence[Path], roots: Sequence[Path]) -> tuple[list[Located], set[Path]]:
    """Every Verus crate that holds one of the files, and the files that such crates share with another.

    Leaves out plain Rust, and a verified package's build script, tests and examples.
    """
    near: dict[Path, tuple[Located, Crate]] = {}

    def add(crates: Iterable[Located]) -> None:
        for located in crates:
            if located.root not in near:
                near[located.root] = located, located.read()

    add(map(Located, roots))
    files = [file for file in files if file.is_file()]
    for file in {file.parent: file for file in files}.values():
        add(sorted(await crates_around(file), key=lambda located: located.cargo_target is None))
    held = {path for _, crate in near.values() for path in crate.sources}
    add(Located(file) for file in files if file not in held)
    modules = {path for _, crate in near.values() for path in crate.sources if path != crate.root}
    verus = {
        located: crate.sources.keys()
        for located, crate in near.values()
        if located.cargo_target or located.root in roots or (located.root not in modules and _stands_alone(crate))
    }
    counts = Counter(path for paths in verus.values() for path in paths)
    changed = [located for located, paths in verus.items() if not paths.isdisjoint(files)]
    return changed, {path for path, count in counts.items() if count > 1}


def _stands_alone(crate: Crate) -> bool:
    manifest = nearest_manifest(crate.root.parent)
    is_verus = any(_VERUS.search(source.text) for source in crate.sources.values())
    return is_verus and not (manifest and is_verified_package(manifest))


def staged_version(crate: Crate, index: Index) -> Crate | None:
    """Under the files' real names. None if the commit does not hold the crate's root."""
    try:
        with temporary_folder() as folder:

            def copy(path: Path) -> Path:
                return folder / path.relative_to("/")

            def real(path: Path) -> Path:
                return "/" / path.relative_to(folder) if path.is_relative_to(folder) else path

            for path, text in crate.texts.items():  # git may not track them all
                if path not in index.unstaged:
                    copy(path).parent.mkdir(parents=True, exist_ok=True)
                    copy(path).write_bytes(text)
            index.export(copy(index.top))
            if not copy(crate.root).is_file():
                return None
            staged = Crate.load(copy(crate.root), crate.invocation)
    except OSError as error:
        raise ToolError(f"cannot work in the temporary folder: {error}") from None
    sources = {
        real(path): replace(source, path=real(path), route=source.route and real(source.route))
        for path, source in staged.sources.items()
    }
    return replace(crate, sources=sources, included={real(path): text for path, text in staged.included.items()})
