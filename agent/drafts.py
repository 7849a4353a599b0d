"""Puts unfinished proofs to Verus: to see what still fails with them, and to have them written if the user asks."""

from collections.abc import Mapping
from dataclasses import replace

import trio

from verus_agent.agent.episode import Proof
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.described import described
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.edits import Edit, Patch
from verus_agent.verus_adapter.gate import Accepted, gate_drafts
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.render import render
from verus_agent.verus_adapter.runner import Outcome, Runner
from verus_agent.verus_adapter.steps import Role, with_declarations, without
from verus_agent.verus_adapter.strip import labelled
from verus_agent.verus_adapter.survey import Survey, blame
from verus_agent.verus_adapter.syntax.source import Span


async def obligations_left(
    surveyed: Survey, partial: Mapping[Target, Proof], seconds: float
) -> dict[Target, list[Diagnostic]]:
    """What still fails with each function's best loop clauses in place, which says more than what failed at first."""
    partial = {target: steps for target, steps in partial.items() if steps}
    left: dict[Target, list[Diagnostic]] = {}
    if partial:
        runner = surveyed.runner
        edits = [edit for target, steps in partial.items() for edit in render(target, steps)]
        patch = Patch(runner.crate.sources, edits + surveyed.isolate(partial))
        with trio.move_on_after(seconds):
            async with runner.jobs.one():
                run = await runner.try_out(patch, map(surveyed.module, partial))
            for error in run.errors if run.outcome is Outcome.FAILED else ():
                target, moved = blame(runner, patch, error)
                if target and not patch.blamed(error):
                    left.setdefault(target, []).append(moved)
    return left


async def with_drafts(
    runner: Runner, before: Program | None, proofs: Accepted | None, drafts: Mapping[Target, Proof]
) -> tuple[Accepted | None, set[Target]]:
    """The accepted text with the drafts that the gate lets in as well, and the functions that those are in.

    The gate compares with the user's text, whose program is `before`, or without that with the accepted text.
    """
    proved = proofs.texts if proofs else {}
    crate = runner.crate.with_texts(proved)
    here = labelled(crate)
    now = {target: here[label] for label, target in labelled(runner.crate).items()}
    # Nothing would verify a helper lemma that only a draft calls.
    helpers = {step for draft in drafts.values() for step in with_declarations(draft) if step.role is Role.LEMMA}
    edits = {t: _moved(render(t, without(draft, helpers)), t, now[t]) for t, draft in drafts.items()}
    judge = runner if before else runner.on(crate)
    while edits := {target: own for target, own in edits.items() if own}:
        patch = Patch(crate.sources, [edit for own in edits.values() for edit in own])
        before, drafted = before or await described(judge), [t if judge is runner else now[t] for t in edits]
        try:
            verdict = await gate_drafts(judge, before, {**proved, **patch.texts}, drafted, proofs)
        except Violation as violation:
            spans = [violation.span]
        else:
            if isinstance(verdict, Accepted):
                return verdict, set(edits)
            spans = [span for error in verdict.errors for span in error.spans]
        culprits = set(map(patch.step_at, spans))
        for target in [t for t in edits if culprits.intersection(with_declarations(drafts[t]))] or list(edits)[-1:]:
            del edits[target]
    return proofs, set()


def _moved(edits: list[Edit], was: Target, now: Target) -> list[Edit]:
    """A function's edits, for a text in which proofs have been added around it."""
    path, shift = was.source.path, now.function.start - was.function.start
    return [replace(edit, span=Span(path, edit.span.start + shift, edit.span.end + shift)) for edit in edits]
