"""Puts proofs to the gate, and deals with those on which it disagrees with the checker or the cache."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import trio

from verus_agent.agent.deadline import Deadline
from verus_agent.agent.episode import Episode, Proof
from verus_agent.agent.memory import is_helper
from verus_agent.agent.search import Search
from verus_agent.verus_adapter.budget import Budget
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.edits import Edit, Patch, Piece
from verus_agent.verus_adapter.gate import Accepted, gate
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.render import render
from verus_agent.verus_adapter.runner import Outcome, require_verdict
from verus_agent.verus_adapter.steps import Step, with_declarations
from verus_agent.verus_adapter.survey import Survey, blame

_SEARCHES = 3
_PATIENCE = 10  # times the first run, for a run of the gate
# Verus's remark on an `assert forall` spans only the first word.
_BINDERS = re.compile(rb"(?:assert\s+|\(*)(?:forall|exists|choose)\s*\|[^|]*\|")
type Edits = Mapping[Target, Sequence[Edit]]


@dataclass(frozen=True)
class Submitted:
    accepted: Accepted | None = None
    edits: Edits = field(default_factory=dict)  # of each function that is proved in it
    proofs: Mapping[Target, Proof] = field(default_factory=dict)  # of those that a search proved
    undecided: bool = False  # a run of the gate timed out, so a refused proof may have been good


@dataclass(frozen=True)
class _Refusal:
    targets: set[Target | None]
    culprits: set[Step] = field(default_factory=set)
    timed_out: bool = False

    def among(self, targets: Iterable[Target]) -> list[Target]:
        """All of them, if the fault lies in none."""
        return [target for target in targets if target in self.targets] or list(targets)


def _trust(step: Step) -> tuple[bool, float]:
    """Replay and Verus differ mostly in the instances of a quantifier that they come upon."""
    return not any(part.kind == "quantifier" for part in step.code.walk()), step.prior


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
            self.banned |= culprits.intersection(with_declarations(refused)) or {min(refused, key=_trust)}
        self.shrunk = False
        if not self.options and self.searches < _SEARCHES:
            episode = await replace(search, ranker=None).run(target, self.left, self.banned)
            self.options, self.left, self.shrunk = episode.proofs, episode.left, True
            self.searches += 1


async def restore(surveyed: Survey, remembered: Edits, seconds: float, deadline: Deadline) -> Submitted:
    """The remembered proofs that still pass."""
    edits = dict(remembered)
    while edits:
        trial = _Trial(surveyed, edits, seconds)
        if isinstance(verdict := await trial.judge(), Accepted):
            return Submitted(await trial.quietened(verdict, deadline), edits)
        for target in verdict.among(edits):
            del edits[target]
    return Submitted()


async def submit(search: Search, episodes: Iterable[Episode], restored: Submitted, deadline: Deadline) -> Submitted:
    """Adds to the restored proofs. A proof in hand is judged even after the deadline."""
    entries, undecided = {episode.target: _Entry(episode.proofs, episode.left) for episode in episodes}, False
    while entries := {target: entry for target, entry in entries.items() if entry.options}:
        proofs = {target: entry.options[0] for target, entry in entries.items()}
        edits = {**restored.edits, **{target: render(target, proof) for target, proof in proofs.items()}}
        trial = _Trial(search.gym.survey, edits, search.budget.seconds)
        if not isinstance(verdict := await trial.judge(), Accepted):
            undecided |= verdict.timed_out
            for target in verdict.among(entries):
                await entries[target].refuse(search, target, verdict.culprits)
        elif due := {target: entry for target, entry in entries.items() if not (entry.shrunk or entry.reshrunk)}:
            for target, entry in due.items():
                entry.options.insert(0, await search.reshrink(target, entry.options[0]))
                entry.reshrunk = True
        else:
            return Submitted(await trial.quietened(verdict, deadline), edits, proofs, undecided)
    return replace(restored, undecided=undecided)


class _Trial:
    """The proofs of some functions in one text, with the other failing functions stubbed."""

    def __init__(self, surveyed: Survey, edits: Edits, seconds: float) -> None:
        self._surveyed, self._crate = surveyed, surveyed.runner.crate
        self._unproved = [target for target in surveyed.failing if target not in edits]
        self._timeout = seconds * len(edits) + _PATIENCE * surveyed.first.seconds
        kept: dict[object, Edit] = {}
        for target in filter(edits.__contains__, surveyed.failing):
            for edit in edits[target]:  # the functions of one module share a helper lemma
                text = "".join("".join(piece.text for piece in edit.pieces).split())
                kept.setdefault((target.function.scope.module, text) if is_helper(target, edit) else len(kept), edit)
        self._patch = Patch(self._crate.sources, kept.values())

    async def judge(self) -> Accepted | _Refusal:
        runner, patch = self._surveyed.runner, self._patch
        try:
            verdict = await gate(runner, self._surveyed.program, patch.texts, self._unproved, self._timeout)
        except Violation as violation:
            return _Refusal(set(map(self._crate.target_at, (violation.span, patch.original(violation.span)))))
        if isinstance(verdict, Accepted):
            return verdict
        if verdict.run.outcome is Outcome.CRASHED:
            require_verdict(verdict.run)
        return _Refusal(
            {blame(runner, patch, error)[0] for error in verdict.errors},
            set(filter(None, map(patch.blamed, verdict.errors))),
            verdict.run.outcome is Outcome.TIMED_OUT,
        )

    async def quietened(self, accepted: Accepted, deadline: Deadline) -> Accepted:
        """Marks `#![auto]` each new quantifier whose triggers Verus would remark on in every run."""
        sources, edits = self._crate.changed(accepted.texts), []
        remarks = (remark for remark in accepted.remarks if remark.message.startswith("automatically chose triggers"))
        for span in dict.fromkeys(span for remark in remarks for span in remark.spans if self._patch.is_new(span)):
            if binders := _BINDERS.match(accepted.texts[span.path], span.start):
                edits.append(Edit.insert(sources[span.path], binders.end(), Piece(" #![auto]")))
        if edits:
            texts = {**accepted.texts, **Patch(sources, edits).texts}
            with trio.move_on_at(deadline.end):
                verdict = await gate(
                    self._surveyed.runner, self._surveyed.program, texts, self._unproved, self._timeout
                )
                return verdict if isinstance(verdict, Accepted) else accepted
        return accepted
