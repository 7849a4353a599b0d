"""Audits everything that has changed in a git working tree since a commit."""

import contextlib
import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from verus_agent.verus_adapter.audit import audit, base_of, check_proof_only, only_gains_proof
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.changes import Action, Change, Line, changes, keyed
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.findings import Findings, Verdict
from verus_agent.verus_adapter.git import Baseline
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.install import present_verus
from verus_agent.verus_adapter.locate import Located
from verus_agent.verus_adapter.placeholders import placeholders_in
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.removed import lost_asserts
from verus_agent.verus_adapter.roles import ASSUMING, Role
from verus_agent.verus_adapter.runner import Outcome, Runner, require_verdict
from verus_agent.verus_adapter.survey import CompileError
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.source import Source, Span
from verus_agent.verus_adapter.syntax.tokens import ParseError, flatten

_ACTIONS: dict[str, Action] = {"A": "added", "D": "removed"}


@dataclass(frozen=True)
class Revision:
    """The files that differ from the baseline, by their real paths, and the Verus crates that hold some of them."""

    baseline: Baseline
    letters: Mapping[Path, str]
    crates: Sequence[Located]
    left_out: int  # changed files beyond the path that was named

    async def old_text(self, path: Path) -> bytes:
        return b"" if self.letters[path] == "A" else await self.baseline.text(path)


async def audit_revision(
    revision: Revision, requested: str | None, flags: Sequence[str], jobs: Jobs, *, repair: bool = False
) -> Findings:
    """The crates of one repository may each need a Verus of their own."""
    findings, rest = Findings(repair=repair), dict(revision.letters)
    for located in revision.crates:
        verus = present_verus(requested, [located])
        new = await located.open(verus, flags)
        files = {path: real for path in new.sources if (real := path.resolve()) in revision.letters}
        old = new.with_texts({path: await revision.old_text(real) for path, real in files.items()})
        await _audit_crate(Runner(verus, old, jobs), new, findings)
        if findings.verdict is Verdict.BROKEN:
            return findings
        for real in set(files.values()) - {path.resolve() for path in new.included}:
            if revision.letters[real] != "T":
                rest.pop(real, None)
    for path in sorted(rest):
        findings.changes += await _other_file(revision, path)
        findings.lower(Verdict.MORE_THAN_PROOF)
    findings.changes.sort(key=lambda change: list(Role).index(change.role))
    if revision.left_out:
        findings.notes.append(f"changed files outside the path, which were not audited: {revision.left_out}")
    return findings


async def _audit_crate(runner: Runner, new: Crate, findings: Findings) -> None:
    old = runner.crate
    texts = {path: source.text for path, source in new.sources.items() if source.text != old.sources[path].text}
    base = base_of(old, texts, repair=findings.repair)
    try:
        findings.add(new.root, await audit(runner.on(base), texts))
    except CompileError as error:
        findings.broken(base, error)
    except Violation as violation:
        listed = [change for path in texts for change in _source_changes(old, new.sources[path])]
        run = await runner.on(new).verify(Patch(new.sources))
        require_verdict(run)
        if run.program:
            listed += (change for path in texts for change in _resolved_trust(old, new.sources[path], run.program))
        findings.changes += [change for change in listed if change not in findings.changes]  # crates may share a file
        if all(change.role is Role.PROOF for change in listed):  # then only the guard can say what is wrong
            findings.refuse(violation)
        findings.lower(Verdict.MORE_THAN_PROOF)
        findings.errors += run.errors
        findings.verified += [new.root] * (run.outcome is Outcome.VERIFIED)
    else:
        findings.changes += lost_asserts(old, texts) if findings.repair else ()
        places = dict(zip(_placeholders(base), _placeholders(old), strict=True))
        for span in map(places.__getitem__, check_proof_only(base, texts)):
            source, holder = old.sources[span.path], old.target_at(span)
            line = Line(number := source.position(span.start)[0], source.line(number))
            findings.changes.append(Change(Role.TRUST, "removed", span.path, holder.name if holder else "", [line]))


def _placeholders(crate: Crate) -> Iterator[Span]:
    return (found.span for target in crate.targets for found in placeholders_in(target))


def _functions(old: Crate, after: Source) -> Iterator[tuple[Target | None, Target]]:
    """Each new or changed function, after its old version."""
    before = old.sources[after.path]
    earlier = keyed(before) if before.readable_items else {}
    for key, now in keyed(after).items() if after.readable_items else ():
        if isinstance(now, Function):
            if not isinstance(was := earlier.get(key), Function):
                yield None, Target(after, now)
            elif before.text[was.start : was.end] != after.text[now.start : now.end]:
                yield Target(before, was), Target(after, now)


def _source_changes(old: Crate, after: Source) -> list[Change]:
    honest = [now.function for was, now in _functions(old, after) if was and only_gains_proof(old, was, now)]
    try:
        return list(changes(old.sources[after.path], after, honest))
    except ParseError as error:
        return [Change(Role.FILE, "changed", after.path, after.path.name, note=f"a version does not parse: {error}")]


def _resolved_trust(old: Crate, after: Source, program: Program) -> Iterator[Change]:
    """What only Verus can show: calls of trusted lemmas, and assumptions under another name."""
    imported = old.invocation.dependencies
    for was, now in _functions(old, after):
        if (entry := program.entry(now)) is None:
            continue
        before, words = ([token.text for token in flatten(t.function.tokens)] if t else [] for t in (was, now))
        notes = ["it assumes something under another name"] * (entry.assumptions > sum(w in ASSUMING for w in words))
        for path in dict.fromkeys(entry.callees):
            name, callee = path.rpartition("::")[2], program.functions.get(path)
            is_new = name not in ASSUMING and (name not in words or words.count(name) > before.count(name))
            if is_new and callee and (callee.is_trusted_lemma or any(d.admits(path, callee.module) for d in imported)):
                shown = program.targets[path].name if path in program.targets else path
                notes.append(f"it calls {shown}, an axiom or admitted lemma")
        heading = Line(number := after.position(now.function.head)[0], after.line(number))
        action: Action = "changed" if was else "added"
        if notes:
            yield Change(Role.TRUST, action, after.path, now.name, (), [heading], "; ".join(notes))


async def _other_file(revision: Revision, path: Path) -> list[Change]:
    """Any file may matter to a build. Rust and TOML are shown line by line."""
    letter = revision.letters[path]
    whole = Change(Role.FILE, _ACTIONS.get(letter, "changed"), path, path.name)
    if path.suffix not in (".rs", ".toml") or letter == "T" or path.is_symlink() or path.is_dir():
        return [whole]
    before, after = await revision.old_text(path), b"" if letter == "D" else path.read_bytes()
    if path.suffix == ".rs":
        with contextlib.suppress(ParseError):
            return list(changes(Source(path, before), Source(path, after))) or [whole]
    sides = [text.decode("utf-8-sig", "replace").splitlines() for text in (before, after)]
    steps = [step for step in difflib.SequenceMatcher(None, sides[0], sides[1]).get_opcodes() if step[0] != "equal"]
    old = [Line(at + 1, sides[0][at]) for _, start, end, _, _ in steps for at in range(start, end)]
    new = [Line(at + 1, sides[1][at]) for _, _, _, start, end in steps for at in range(start, end)]
    return [replace(whole, old=old, new=new)]
