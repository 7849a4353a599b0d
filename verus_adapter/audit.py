"""Puts a proof that someone else wrote to the gate."""

import itertools
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.crate import Crate, Target, absolute
from verus_agent.verus_adapter.described import described
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.findings import Findings, Verdict
from verus_agent.verus_adapter.gate import Accepted, Rejected, gate
from verus_agent.verus_adapter.guard.alignment import check_text
from verus_agent.verus_adapter.guard.parts import without_parts
from verus_agent.verus_adapter.guard.removals import without_placeholders
from verus_agent.verus_adapter.guard.violation import Reason, Violation
from verus_agent.verus_adapter.locate import Located, locate
from verus_agent.verus_adapter.placeholders import placeholders_in, removable_groups
from verus_agent.verus_adapter.removed import edited_functions, lost_asserts, removed_parts, spliced
from verus_agent.verus_adapter.runner import Outcome, Runner, require_verdict
from verus_agent.verus_adapter.survey import CompileError
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.toolchain import Verus

_MOST_CHOICES = 4096  # of which placeholders of one function went


@dataclass(frozen=True)
class Pairing:
    """Two versions of a file, a crate or a workspace."""

    before: Path
    after: Path
    crates: Sequence[Located]
    repair: bool = False  # whether proof text may also go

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
            texts = self.texts(crate)
            check_proof_only(base_of(crate, texts, repair=self.repair), texts)


def _files(folder: Path) -> set[Path]:
    """Less what building leaves behind."""
    found = set()
    for parent, folders, names in os.walk(folder):
        is_package = "Cargo.toml" in names
        folders[:] = [name for name in folders if name != ".git" and not (is_package and name == "target")]
        found |= {Path(parent, name).relative_to(folder) for name in names if name not in ("Cargo.lock", ".git")}
    return found


async def pair_up(before: Path, after: Path, *, repair: bool = False) -> Pairing:
    before, after = (absolute(p.parent if p.name == "Cargo.toml" else p) for p in (before, after))
    if not after.exists():
        raise ToolError(f"{after} does not exist")
    crates = await locate(before)
    if before.is_dir() != after.is_dir():
        raise ToolError("BEFORE and AFTER must both be files, or both be folders")
    if module := next((found.only for found in crates if found.only), None):
        raise ToolError(f"{module} is one module of {crates[0].root}; name the two crates")
    return Pairing(before, after, crates, repair)


def base_of(crate: Crate, texts: Mapping[Path, bytes], *, repair: bool) -> Crate:
    """For a repair, the crate less the parts that went, so that the rest of the change must be insertions."""
    return crate.with_texts(without_parts(crate, removed_parts(crate, texts))) if repair else crate


def check_proof_only(crate: Crate, texts: Mapping[Path, bytes]) -> list[Span]:
    """The placeholders that the new texts replace with proofs. Raises `Violation` for any other removal or change."""
    changed = crate.changed(texts)
    filled = [span for was, now in edited_functions(crate, texts) for span in _filled(crate, was, now)]
    check_text({**crate.sources, **crate.changed(without_placeholders(crate, filled))}, changed)
    return filled


def _filled(crate: Crate, was: Target, now: Target) -> list[Span]:
    """A guess, which the guard then checks."""
    held = placeholders_in(was)
    if (lost := len(held) - len(placeholders_in(now))) <= 0:
        return []
    groups = removable_groups(held)
    choices = (pick for size in range(len(groups), 0, -1) for pick in itertools.combinations(groups, size))
    for choice in itertools.islice(choices, _MOST_CHOICES):
        spans = [found.span for group in choice for found in group]
        if len(spans) == lost and only_gains_proof(crate, was, now, spans):
            return spans
    return []


def only_gains_proof(crate: Crate, was: Target, now: Target, filled: Collection[Span] = ()) -> bool:
    """Whether the guard would pass the text of this one function's change."""
    try:
        check_text(
            {**crate.sources, **crate.changed(without_placeholders(crate, filled))}, crate.changed(spliced(was, now))
        )
    except Violation:
        return False
    return True


async def audit(runner: Runner, texts: Mapping[Path, bytes]) -> Accepted | Rejected:
    """Raises `Violation`, or `CompileError` if the old version does not compile."""
    filled = check_proof_only(runner.crate, texts)
    verdict = await gate(runner, await described(runner), texts, filled=filled)
    if isinstance(verdict, Rejected) and verdict.run.outcome is Outcome.CRASHED:
        require_verdict(verdict.run)
    return verdict


async def audit_pair(pairing: Pairing, verus: Verus, flags: Sequence[str], jobs: Jobs) -> Findings:
    findings = Findings(repair=pairing.repair)

    def moved(error: Diagnostic) -> Diagnostic:
        return error.moved(lambda span: replace(span, path=pairing.counterpart(span.path)))

    try:
        pairing.check_text()
        for located in pairing.crates:
            old = await located.open(verus, flags)
            crate = base_of(old, texts := pairing.texts(old), repair=pairing.repair)
            findings.add(pairing.counterpart(crate.root), await audit(Runner(verus, crate, jobs), texts))
            findings.changes += lost_asserts(old, texts) if pairing.repair else ()
            if findings.errors:
                break
    except Violation as violation:
        findings.refuse(violation)
    except CompileError as error:
        findings.broken(crate, error)
    if findings.verdict is not Verdict.BROKEN:
        findings.errors = list(map(moved, findings.errors))
    return findings
