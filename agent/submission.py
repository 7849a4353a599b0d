"""Puts the proofs that were found to the gate, and deals with those on which it disagrees with the checker."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import trio

from verus_agent.agent.deadline import Deadline
from verus_agent.agent.episode import Episode, Proof
from verus_agent.agent.search import Search
from verus_agent.verus_adapter.budget import Budget
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.edits import Edit, Patch, Piece
from verus_agent.verus_adapter.gate import Accepted, gate
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.render import render, without_repeats
from verus_agent.verus_adapter.runner import Outcome, require_verdict
from verus_agent.verus_adapter.steps import Step, with_declarations
from verus_agent.verus_adapter.survey import Survey, blame

_SEARCHES = 3
_PATIENCE = 10  # times the first run, for a run of the gate


@dataclass
class _Entry:
    """A refused proof gives way to a fuller one, and the last of those to a new search without the step at fault."""

    options: list[Proof]
    left: Budget
    searches: int = 1
    banned: set[Step] = field(default_factory=set)
    shrunk: bool = True
    reshrunk: bool = False

    async def refuse(self, search: Search, target: Target, culprits: set[Step]) -> None:
        refused = self.options.pop(0)
        if self.shrunk:
            self.banned |= culprits.intersection(with_declarations(refused)) or {
                min(refused, key=lambda step: step.prior)
            }
        self.shrunk = False
        if not self.options and self.searches < _SEARCHES:
            episode = await search.run(target, self.left, self.banned)
            self.options, self.left, self.shrunk = episode.proofs, episode.left, True
            self.searches += 1


async def submit(
    search: Search, episodes: Iterable[Episode], deadline: Deadline
) -> tuple[Accepted | None, dict[Target, Proof]]:
    """What the gate accepted, and the proofs in it. A proof in hand is judged even after the deadline."""
    surveyed = search.gym.survey
    entries = {episode.target: _Entry(episode.proofs, episode.left) for episode in episodes}
    while entries := {target: entry for target, entry in entries.items() if entry.options}:
        edits = without_repeats((target, render(target, entry.options[0])) for target, entry in entries.items())
        patch = Patch(surveyed.runner.crate.sources, edits)
        unproved = [target for target in surveyed.failing if target not in entries]
        timeout = search.budget.seconds * len(entries) + _PATIENCE * surveyed.first.seconds
        try:
            verdict = await gate(surveyed.runner, surveyed.program, patch.texts, unproved, timeout)
        except Violation as violation:
            places = (violation.span, patch.original(violation.span))
            refused, culprits = set(map(surveyed.runner.crate.target_at, places)), set[Step]()
        else:
            if isinstance(verdict, Accepted):
                due = {target: entry for target, entry in entries.items() if not (entry.shrunk or entry.reshrunk)}
                if not due:
                    proofs = {target: entry.options[0] for target, entry in entries.items()}
                    with trio.move_on_at(deadline.end):
                        verdict = await _quietened(surveyed, patch, verdict, unproved, timeout)
                    return verdict, proofs
                for target, entry in due.items():
                    entry.options.insert(0, await search.reshrink(target, entry.options[0]))
                    entry.reshrunk = True
                continue
            if verdict.run.outcome is Outcome.CRASHED:
                require_verdict(verdict.run)
            refused = {blame(surveyed.runner, patch, error)[0] for error in verdict.errors}
            culprits = set(filter(None, map(patch.blamed, verdict.errors)))
        for target in [target for target in entries if target in refused] or list(entries):
            await entries[target].refuse(search, target, culprits)
    return None, {}


async def _quietened(
    surveyed: Survey, patch: Patch, accepted: Accepted, unproved: Sequence[Target], timeout: float
) -> Accepted:
    """Marks `#![auto]` each new quantifier whose triggers Verus would remark on in every run."""
    sources = surveyed.runner.crate.changed(accepted.texts)
    remarks = (remark for remark in accepted.remarks if remark.message.startswith("automatically chose triggers"))
    edits = []
    for span in dict.fromkeys(span for remark in remarks for span in remark.spans if patch.is_new(span)):
        keyword, _, rest = accepted.texts[span.path][span.start : span.end].partition(b"|")
        if keyword.lstrip(b"(") in (b"forall", b"exists", b"choose"):
            edits.append(Edit.insert(sources[span.path], span.end - len(rest.partition(b"|")[2]), Piece(" #![auto]")))
    if not edits:
        return accepted
    verdict = await gate(
        surveyed.runner, surveyed.program, {**accepted.texts, **Patch(sources, edits).texts}, unproved, timeout
    )
    return verdict if isinstance(verdict, Accepted) else accepted
