"""Puts a proof that someone else wrote to the gate."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from verus_agent.verus_adapter.crate import Crate, absolute
from verus_agent.verus_adapter.described import described
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.gate import Accepted, Rejected, gate
from verus_agent.verus_adapter.guard.alignment import check_text
from verus_agent.verus_adapter.guard.violation import Reason, Violation
from verus_agent.verus_adapter.locate import Located, locate
from verus_agent.verus_adapter.runner import Outcome, Runner, require_verdict
from verus_agent.verus_adapter.syntax.source import Span


@dataclass(frozen=True)
class Pairing:
    """Two versions of a file, a crate or a workspace."""

    before: Path
    after: Path
    crates: Sequence[Located]

    def counterpart(self, path: Path) -> Path:
        if path == self.before or not path.is_absolute():
            return self.after if path == self.before else path
        old, new = (self.before, self.after) if self.before.is_dir() else (self.before.parent, self.after.parent)
        return absolute(new / os.path.relpath(path, old))

    def _read(self, path: Path) -> bytes:
        try:
            return self.counterpart(path).read_bytes()
        except OSError as error:
            raise Violation(Reason.ITEM, Span(path, 0, 0), f"{self.counterpart(path)}: {error.strerror}") from None

    def texts(self, crate: Crate) -> dict[Path, bytes]:
        """The new text of each source file that changed."""
        new = {path: self._read(path) for path in crate.sources}
        return {path: text for path, text in new.items() if text != crate.sources[path].text}

    def check_text(self) -> None:
        """The part of the audit that needs no Verus. Only the crates' own sources may differ at all."""
        crates = [found.read() for found in self.crates]
        sources = {path for crate in crates for path in crate.sources}
        others = {path for crate in crates for path in crate.included}
        if self.before.is_dir():
            old, new = _files(self.before), _files(self.after)
            for added in sorted(new - old):
                raise Violation(Reason.ITEM, Span(self.before / added, 0, 0), f"the file {added} is new")
            others |= {self.before / name for name in old} - sources
        for path in sorted(others):
            if self._read(path) != path.read_bytes():
                raise Violation(Reason.ITEM, Span(path, 0, 0), f"{path.name} differs, and holds no proofs")
        for crate in crates:
            check_text(crate.sources, crate.changed(self.texts(crate)))


def _files(folder: Path) -> set[Path]:
    """Less what building leaves behind."""
    found = set()
    for parent, folders, names in os.walk(folder):
        is_package = "Cargo.toml" in names
        folders[:] = [name for name in folders if name != ".git" and not (is_package and name == "target")]
        found |= {Path(parent, name).relative_to(folder) for name in names if name not in ("Cargo.lock", ".git")}
    return found


async def pair_up(before: Path, after: Path) -> Pairing:
    before, after = (absolute(p.parent if p.name == "Cargo.toml" else p) for p in (before, after))
    if not after.exists():
        raise ToolError(f"{after} does not exist")
    crates = await locate(before)
    if before.is_dir() != after.is_dir():
        raise ToolError("BEFORE and AFTER must both be files, or both be folders")
    if module := next((found.only for found in crates if found.only), None):
        raise ToolError(f"{module} is one module of {crates[0].root}; name the two crates")
    return Pairing(before, after, crates)


async def audit(runner: Runner, pairing: Pairing) -> Accepted | Rejected:
    """Raises `Violation`, or `CompileError` if the old version does not compile."""
    verdict = await gate(runner, await described(runner), pairing.texts(runner.crate))
    if isinstance(verdict, Rejected) and verdict.run.outcome is Outcome.CRASHED:
        require_verdict(verdict.run)
    return verdict
