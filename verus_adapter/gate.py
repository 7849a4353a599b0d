"""The only place where a proof is accepted: the guard, then plain Verus on the exact text."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.described import described
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.edits import Edit, Patch
from verus_agent.verus_adapter.guard.alignment import check_text
from verus_agent.verus_adapter.guard.meaning import check_meaning
from verus_agent.verus_adapter.guard.parts import Part, without_parts
from verus_agent.verus_adapter.guard.removals import without_placeholders
from verus_agent.verus_adapter.placeholders import placeholders_in
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.runner import Outcome, Run, Runner
from verus_agent.verus_adapter.survey import stubs
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.vir import Entry


@dataclass(frozen=True)
class Reliance:
    """What a proved function rests on without proof."""

    given: tuple[str, ...]  # callees that still fail
    trusted: tuple[str, ...]  # axioms and admitted lemmas that the new text calls, or a filled function anywhere


@dataclass(frozen=True)
class Accepted:
    """Only this module makes one, and only its texts are ever written."""

    texts: Mapping[Path, bytes]
    exact: bool  # nothing was stubbed: the whole crate verifies
    reliances: Mapping[Target, Reliance]
    trusted: tuple[str, ...]
    remarks: Sequence[Diagnostic] = ()  # Verus's warnings and notes, with spans in the new text


@dataclass(frozen=True)
class Rejected:
    """Spans are those of the new text, without stubs."""

    run: Run
    errors: Sequence[Diagnostic]


async def gate(
    runner: Runner,
    before: Program,
    texts: Mapping[Path, bytes],
    unproved: Collection[Target] = (),
    timeout: float = math.inf,
    *,
    filled: Collection[Span] = (),
) -> Accepted | Rejected:
    """Judges new texts for some of the crate's files. Raises `Violation` for a dishonest change.

    Functions in `unproved` must be untouched. Their bodies are stubbed in the copy that Verus sees.
    The placeholders at `filled` must be gone. Nothing else may be.
    """
    old = runner.crate
    changed = old.changed(texts)
    inserted = check_text({**old.sources, **old.changed(without_placeholders(old, filled))}, changed)
    new = Crate(old.root, old.invocation, {**old.sources, **changed}, old.included)
    counterparts = _counterparts(old, new, inserted)
    lost = Counter(map(old.target_at, set(filled)))
    edited = {was: lost[was] for was, now in counterparts.items() if lost[was] or _holds(now, inserted)}
    if edited.keys() & unproved:
        raise ValueError("a function cannot be both edited and stubbed")
    edits: list[Edit] = stubs(counterparts[target] for target in unproved)
    patch = Patch(new.sources, edits)
    run = await runner.on(new).verify(patch, timeout=timeout)
    gained: dict[str, list[str]] = {}
    if run.program:
        anywhere = inserted[0] if inserted else Span(old.root, 0, 0)
        gained = check_meaning(before, run.program, edited, unproved, anywhere)
    if run.outcome is not Outcome.VERIFIED or run.program is None:
        return Rejected(run, [error.moved(patch.original) for error in run.errors])
    after = run.program
    open_paths = {path: target.name for path, target in before.targets.items() if target in unproved}

    def is_trusted(entry: Entry) -> bool:
        return entry.is_trusted_lemma or any(d.admits(entry.path, entry.module) for d in old.invocation.dependencies)

    def trusted(callees: Sequence[str]) -> tuple[str, ...]:
        known = (path for path in callees if path in after.functions and path not in open_paths)
        return tuple(dict.fromkeys(_name(path, after) for path in known if is_trusted(after.functions[path])))

    def reliance(target: Target) -> Reliance:
        paths = [path for path in gained if before.targets.get(path) == target]
        given = (
            open_paths[callee] for path in paths for callee in after.functions[path].callees if callee in open_paths
        )
        called, assumes = [callee for path in paths for callee in gained[path]], False
        for path in paths if lost[target] else ():  # its old text was never part of a proof until now
            called += (callee for callee in after.functions[path].callees if callee in after.targets)
            assumes |= after.functions[path].assumptions > len(placeholders_in(counterparts[target]))
        return Reliance(tuple(dict.fromkeys(given)), trusted(called) + ("assume",) * assumes)

    reliances = {target: reliance(target) for target in edited}
    remarks = [remark.moved(patch.original) for remark in run.diagnostics]
    exact = not unproved and not runner.focus
    return Accepted(texts, exact, reliances, trusted([c for new in gained.values() for c in new]), remarks)


async def gate_repair(
    runner: Runner, removed: Collection[Part], texts: Mapping[Path, bytes], unproved: Collection[Target] = ()
) -> Accepted | Rejected:
    """As `gate`, but those parts may be gone. The guard takes them out itself, and judges the rest as insertions.

    Raises `CompileError` if the crate does not compile without them. It need not compile with them.
    """
    old, shorter = runner.crate, without_parts(runner.crate, removed)
    base = runner.on(old.with_texts(shorter))
    now, cut = dict(zip(old.targets, base.crate.targets, strict=True)), {old.target_at(part.span) for part in removed}
    if cut.intersection(unproved):
        raise ValueError("a function cannot be both edited and stubbed")
    texts = {path: texts.get(path, old.sources[path].text) for path in {**shorter, **texts}}
    verdict = await gate(base, await described(base), texts, [now[target] for target in unproved])
    if isinstance(verdict, Rejected):
        return verdict
    edited = (target for target in old.targets if target in cut or now[target] in verdict.reliances)
    return replace(verdict, reliances={t: verdict.reliances.get(now[t], Reliance((), ())) for t in edited})


async def gate_drafts(
    runner: Runner, before: Program, texts: Mapping[Path, bytes], drafts: Collection[Target], proofs: Accepted | None
) -> Accepted | Rejected:
    """Judges texts that hold some accepted proofs and also the drafts of failing functions. Raises `Violation`.

    A draft proves nothing. It must be honest proof text that compiles.
    """
    old = runner.crate
    inserted = check_text(old.sources, old.changed(texts))
    new, proved = runner.on(old.with_texts(texts)), proofs.reliances if proofs else {}
    counterparts = _counterparts(old, new.crate, inserted)
    edited = {was: 0 for was, now in counterparts.items() if _holds(now, inserted)}
    if not edited.keys() <= {*drafts, *proved}:
        raise ValueError("an edit is neither a draft nor an accepted proof")
    run = await new.describe(Patch(new.crate.sources))
    if run.program is None or run.errors:
        return Rejected(run, run.errors)
    check_meaning(before, run.program, edited, (), inserted[0])
    return Accepted(texts, False, proved, proofs.trusted if proofs else ())


def _name(path: str, program: Program) -> str:
    return program.targets[path].name if path in program.targets else path


def _holds(target: Target, spans: Sequence[Span]) -> bool:
    function = target.function
    return any(span.path == target.source.path and function.start <= span.start < function.end for span in spans)


def _counterparts(old: Crate, new: Crate, inserted: Sequence[Span]) -> dict[Target, Target]:
    """Each existing function as it stands in the new text."""

    def is_new(target: Target) -> bool:
        head = target.function.head
        return any(span.path == target.source.path and span.start <= head < span.end for span in inserted)

    return dict(zip(old.targets, (target for target in new.targets if not is_new(target)), strict=True))
