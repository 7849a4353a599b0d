"""Strips the proofs of some functions of a verified crate, and looks for them again.

Verus is modular: a function's obligations depend on its callees' contracts and not on their bodies. So the search
runs on a hollow copy, in which the drawn functions are stripped together and every other body is stubbed. Nothing
that passes there counts until the gate has accepted it among the original proofs of the whole crate.
"""

import random
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from pathlib import Path

from verus_agent.agent.prover import prove_crate
from verus_agent.agent.report import CrateReport, Progress, Status
from verus_agent.agent.settings import Settings
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.described import described
from verus_agent.verus_adapter.diagnostics import Diagnostic, Kind
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.gate import Accepted, gate
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.runner import Outcome, Runner, require_verdict
from verus_agent.verus_adapter.strip import (
    gives_value,
    has_own_proof,
    human_proof,
    labelled,
    proof_spans,
    restore,
    strip,
)
from verus_agent.verus_adapter.survey import CompileError, blame, survey


class Stripped(Enum):
    FAILS = "fails"
    STILL_VERIFIES = "still verifies"
    DOES_NOT_COMPILE = "does not compile"


@dataclass(frozen=True)
class Reproved:
    """New proofs that the gate accepted together. In `before` they are stripped, and all else is the original."""

    labels: Sequence[str]
    before: Crate
    accepted: Accepted


@dataclass(frozen=True)
class Round:
    reproved: Sequence[Reproved]
    unsolved: Mapping[str, str]  # each with the reason


@dataclass
class Reprover:
    """Functions go by their labels; see `labelled`."""

    runner: Runner
    original: Program
    emit: Callable[[Progress], None]
    _whole: set[str] = field(default_factory=set)  # functions that do not compile as stubs
    _verifies: bool = False

    @classmethod
    async def open(cls, runner: Runner, emit: Callable[[Progress], None]) -> Reprover:
        emit(Progress("", "reading the crate with Verus"))
        return cls(runner, await described(runner), emit)

    @cached_property
    def targets(self) -> dict[str, Target]:
        return labelled(self.runner.crate)

    @cached_property
    def _proved(self) -> dict[str, Target]:
        entries = {label: self.original.entry(t) for label, t in self.targets.items() if has_own_proof(t)}
        return {label: self.targets[label] for label, entry in entries.items() if entry and not entry.assumptions}

    def drawn(self, seed: int, only: Path | None = None) -> list[str]:
        """The functions that have proof text and assume nothing, in seeded order."""
        labels = sorted(label for label, t in self._proved.items() if only in (None, t.source.path) and proof_spans(t))
        random.Random(seed).shuffle(labels)
        return labels

    def _hollow(self, labels: Collection[str]) -> Runner:
        stubbed = [target for label, target in self._proved.items() if label not in labels and label not in self._whole]
        targets = [self.targets[label] for label in labels]
        modules = tuple(entry.module for entry in map(self.original.entry, targets) if entry)
        return replace(self.runner.on(strip(self.runner.crate, targets, stubbed)), focus=modules)

    async def screen(self, labels: Sequence[str]) -> dict[str, Stripped]:
        """What becomes of each function without its proof."""
        found = {label: Stripped.DOES_NOT_COMPILE for label in labels if gives_value(self.targets[label])}
        while left := [label for label in labels if label not in found]:
            self.emit(Progress("", f"stripping {len(left)} functions"))
            runner = self._hollow(left)
            try:
                failing = _labels(runner.crate, (await survey(runner)).failing)
            except CompileError as error:
                blamed = _blamed(runner, error.diagnostics)
                stubs = blamed.intersection(self._proved) - self._whole - set(left)
                self._whole |= stubs
                found |= dict.fromkeys(blamed.intersection(left), Stripped.DOES_NOT_COMPILE)
                if stubs or blamed.intersection(left):
                    continue
                if len(left) == 1:
                    await self.require_verified()
                    return found | {left[0]: Stripped.DOES_NOT_COMPILE}
                return found | await self.screen(left[: len(left) // 2]) | await self.screen(left[len(left) // 2 :])
            found |= {label: Stripped.FAILS if label in failing else Stripped.STILL_VERIFIES for label in left}
        return found

    async def reprove(self, labels: Sequence[str], settings: Settings) -> Round:
        """For functions that fail once stripped."""
        runner = self._hollow(labels)
        names = [self.targets[label].name for label in labels]
        stripped = {self.targets[label].name: human_proof(self.targets[label]) for label in labels}
        report = await prove_crate(
            runner, replace(settings, functions=names, stripped=stripped), None, self.emit, self.original
        )
        unsolved = _reasons(report, labels)
        proved = runner.crate.with_texts(report.accepted.texts if report.accepted else {})
        pending, reproved = [[label for label in labels if label not in unsolved]], []
        for group in filter(None, pending):
            self.emit(Progress("", f"verifying the whole crate with {len(group)} new proofs"))
            verdict = await self._gate(runner.crate, proved, group)
            if isinstance(verdict, Reproved):
                reproved.append(verdict)
                continue
            unsolved |= {label: f"the gate refused the proof: {why}" for label, why in verdict.items()}
            rest = [label for label in group if label not in verdict]
            # Proofs that each hold alone may still close a cycle together, or upset one of the original proofs.
            pending += [rest] if verdict else [rest[: len(rest) // 2], rest[len(rest) // 2 :]]
        await self.require_verified()
        return Round(reproved, unsolved)

    async def _gate(self, hollow: Crate, proved: Crate, group: Sequence[str]) -> Reproved | dict[str, str]:
        """If the group is refused, the functions that are certainly at fault, with the reasons."""
        before, after = (restore(version, self.runner.crate, group) for version in (hollow, proved))
        texts = {path: s.text for path, s in after.sources.items() if s.text != before.sources[path].text}
        runner = self.runner.on(before)
        try:
            verdict = await gate(runner, await described(runner), texts)
        except (Violation, CompileError) as error:
            return {group[0]: str(error)} if len(group) == 1 else {}
        if isinstance(verdict, Accepted):
            self._verifies = True
            return Reproved(group, before, verdict)
        require_verdict(verdict.run)
        obligations = [error for error in verdict.errors if error.kind is not Kind.OTHER and not error.kind.aborts]
        faults = {label: error.message for error in obligations for label in _blamed(runner.on(after), [error])}
        if own := {label: why for label, why in faults.items() if label in group}:
            return own
        await self.require_verified()
        return {group[0]: verdict.errors[0].message} if len(group) == 1 else {}

    async def require_verified(self) -> None:
        """A full run is dear, and an accepted proof has already shown that the other functions verify."""
        if not self._verifies:
            self.emit(Progress("", "verifying the crate as it stands"))
            run = await self.runner.verify(Patch(self.runner.crate.sources))
            require_verdict(run)
            if run.outcome is not Outcome.VERIFIED:
                where = ", ".join(sorted(_blamed(self.runner, run.errors))[:5]) or run.errors[0].message
                raise ToolError(f"only a crate that verifies can be stripped, and Verus rejects this one: {where}")
            self._verifies = True


def _labels(crate: Crate, targets: Collection[Target | None]) -> set[str]:
    return {label for label, target in labelled(crate).items() if target in targets}


def _blamed(runner: Runner, errors: Sequence[Diagnostic]) -> set[str]:
    return _labels(runner.crate, {blame(runner, Patch(runner.crate.sources), error)[0] for error in errors})


def _reasons(report: CrateReport, labels: Sequence[str]) -> dict[str, str]:
    """Why each function that the search left is unsolved."""
    targets, reports = labelled(report.crate), {function.target: function for function in report.functions}
    reasons = {}
    for label in labels:
        if (function := reports.get(targets[label])) is None:
            reasons[label] = "it fails in one run of Verus and verifies in another"
        elif function.status is not Status.PROVED:
            reasons[label] = ": ".join([function.status.value, *(error.message for error in function.left[:1])])
    return reasons
