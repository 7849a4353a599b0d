"""Checks many drafts in one Verus run: that each needs a proof, that its witness is one, and that it is not vacuous."""

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum

from verus_agent.curriculum.families.draft import OWN, Draft, crate
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.crate import Crate, standalone
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.runner import Outcome, Runner, require_verdict
from verus_agent.verus_adapter.syntax.items import NO_MEASURE
from verus_agent.verus_adapter.temporary import temporary_folder
from verus_agent.verus_adapter.toolchain import Verus

# A fifth of Verus's own resource limit, so that a witness still holds in a file of its own.
_FLAGS = ("--rlimit=2", "--multiple-errors=0")


class Verdict(Enum):
    KEPT = "kept"
    DUPLICATE = "duplicate"
    VACUOUS = "vacuous"
    UNAIDED = "proved unaided"
    UNPROVED = "witness rejected"
    DEAR = "over the resource limit"


def _variants(draft: Draft, number: int) -> tuple[str, str, str]:
    """The witness with its definitions; the task; and the claim that its preconditions contradict one another."""
    own = f"_{number}"
    proved = f"{draft.definitions}\n{draft.function(proved=True)}".replace(OWN, own)
    task = replace(draft, name=f"{draft.name}_unaided").function(proved=False).replace(OWN, own)
    probe = Draft("probe", draft.parameters, draft.requires, ["false"], ()).function(proved=False)
    return proved, f"#[verifier::{NO_MEASURE}]\n" * bool(draft.result) + task, probe if draft.requires else ""


async def screen(verus: Verus, drafts: Sequence[Draft]) -> list[Verdict]:
    """The drafts are of one family, so that their theories agree."""
    variants = [_variants(draft, number) for number, draft in enumerate(drafts)]
    theory = dict.fromkeys(item for draft in drafts for item in draft.theory)
    failures = await _failures(verus, list(dict.fromkeys(filter(None, itertools.chain(theory, *variants)))))
    if broken := theory.keys() & failures.keys():
        raise ToolError(f"Verus {await verus.version()} rejects a lemma of the generator's:\n{min(broken)}")

    def verdict(proved: str, task: str, probe: str) -> Verdict:
        if Kind.RESOURCE_LIMIT in map(failures.get, (proved, task, probe)):
            return Verdict.DEAR
        if probe and probe not in failures:
            return Verdict.VACUOUS
        return Verdict.UNAIDED if task not in failures else Verdict.UNPROVED if proved in failures else Verdict.KEPT

    return [verdict(*texts) for texts in variants]


async def _failures(verus: Verus, items: Sequence[str]) -> dict[str, Kind]:
    named = [item.replace(OWN, f"_{number}") for number, item in enumerate(items)]
    text = crate(named)
    ends = list(itertools.accumulate(named, lambda end, item: text.index(item, end) + len(item), initial=0))[1:]
    with temporary_folder() as folder:
        (root := folder / "drafts.rs").write_text(text)
        runner = Runner(verus, Crate.load(root, standalone(root, _FLAGS)), Jobs(1))
        run = await runner.try_out(Patch(runner.crate.sources), [""])
    require_verdict(run)
    if run.outcome is Outcome.DID_NOT_COMPILE or any(error.kind.aborts for error in run.errors):
        raise ToolError(f"Verus {await verus.version()} refuses the generator's text: {run.errors[0].message}")
    places = ((next(span for span in error.spans if span.path == root), error.kind) for error in run.errors)
    return {items[bisect.bisect(ends, span.start)]: kind for span, kind in places}
