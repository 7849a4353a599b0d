"""From `--since REV [PATH]` to the files and the crates that an audit covers."""

from collections.abc import Callable
from pathlib import Path

from verus_agent.cli.changed_crates import crates_of
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.git import Baseline
from verus_agent.verus_adapter.since import Revision


async def revision_since(
    revision: str, path: Path | None, admit: Callable[[Path], object] = lambda _: None
) -> Revision:
    """Without `path`, of the whole repository. `admit` may refuse a Rust file before anything reads it."""
    if path and not path.exists():
        raise ToolError(f"{path} does not exist")
    scope = (path or Path()).resolve()
    scope = scope.parent if scope.name == "Cargo.toml" else scope
    baseline = await Baseline.since(revision, scope if scope.is_dir() else scope.parent)
    everything = await baseline.changed()
    letters = {file: letter for file, letter in everything.items() if not path or file.is_relative_to(scope)}
    rust = sorted(file for file in letters if file.suffix == ".rs")
    for file in rust:
        admit(file)
    crates, _ = await crates_of(rust, ())
    held = {file.resolve() for located in crates for file in located.read().texts}
    letters |= dict.fromkeys(await baseline.untracked(held), "A")
    letters |= {file: letter for file, letter in everything.items() if file in held}
    return Revision(baseline, letters, crates, len(everything.keys() - letters.keys()))
