"""`verus-agent bench --strip`: draws functions of a verified crate, and keeps the record."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import trio

from verus_agent.agent.reprove import Reproved, Reprover, Stripped
from verus_agent.agent.settings import Settings
from verus_agent.cli.bench_record import Record, TaskResult, keep
from verus_agent.verus_adapter.strip import human_proof, labelled

UNCOUNTED = (Stripped.STILL_VERIFIES.value, Stripped.DOES_NOT_COMPILE.value)
_ROUND = 64  # functions that share their Verus runs; an interrupted round is lost
_SPARE = 2  # a run costs much the same for more functions, so screening draws this many for each one wanted


@dataclass(frozen=True)
class Sampler:
    reprover: Reprover
    settings: Settings
    record: Record
    digest: str
    out: Path | None

    def _key(self, label: str) -> str:
        return f"{self.reprover.runner.crate.invocation.name}/{label}"

    def _known(self, label: str) -> TaskResult | None:
        result = self.record.tasks.get(self._key(label))
        return result if result and result.digest == self.digest else None

    def _note(self, label: str, result: TaskResult) -> None:
        self.record.tasks[self._key(label)] = result

    async def run(self, drawn: Sequence[str], sample: int | None) -> dict[str, TaskResult]:
        """The results up to the function that completes the sample, with those that do not count."""
        failing: set[str] = set()
        while True:
            counted = [label for label in drawn if not ((known := self._known(label)) and known.outcome in UNCOUNTED)]
            due = [label for label in counted[:sample] if not self._known(label)][:_ROUND]
            if not due:
                end = drawn.index(counted[sample - 1]) + 1 if sample and sample <= len(counted) else len(drawn)
                return {self._key(label): self.record.tasks[self._key(label)] for label in drawn[:end]}
            if missing := len(set(due) - failing):
                unseen = [label for label in counted if label not in failing and not self._known(label)]
                failing |= await self._screen(unseen[: _SPARE * missing + 8])
            else:
                await self._reprove(due)
            if self.out:
                self.record.save(self.out)

    async def _screen(self, labels: Sequence[str]) -> set[str]:
        screened = await self.reprover.screen(labels)
        for label, outcome in screened.items():
            if outcome is not Stripped.FAILS:
                self._note(label, TaskResult(outcome.value, 0, digest=self.digest))
        return {label for label, outcome in screened.items() if outcome is Stripped.FAILS}

    async def _reprove(self, labels: Sequence[str]) -> None:
        """The functions share their Verus runs, so each is charged an equal part of the round."""
        meter = self.reprover.runner.meter
        started, runs, checks = trio.current_time(), meter.verus_runs, meter.checks
        done = await self.reprover.reprove(labels, self.settings)
        seconds = round((trio.current_time() - started) / len(labels), 2)
        runs, checks = (math.ceil(n / len(labels)) for n in (meter.verus_runs - runs, meter.checks - checks))

        def note(label: str, outcome: str, lines: int, detail: str, kept: str | None = None) -> None:
            human = len(human_proof(self.reprover.targets[label]).splitlines())
            self._note(label, TaskResult(outcome, seconds, runs, checks, lines, self.digest, detail, human, kept))

        for label, reason in done.unsolved.items():
            note(label, "unsolved", 0, reason)
        for group in done.reproved:
            kept = self._keep(group)
            before, after = labelled(group.before), labelled(group.before.with_texts(group.accepted.texts))
            for label in group.labels:
                was, now = (
                    t.source.text.count(b"\n", t.function.start, t.function.end) for t in (before[label], after[label])
                )
                trusted = group.accepted.reliances[before[label]].trusted
                note(label, "solved", now - was, "; ".join(f"trusts {name}" for name in trusted), kept)

    def _keep(self, group: Reproved) -> str | None:
        """The root file's path under both `stripped` and `proofs`."""
        if not self.out:
            return None
        name = hashlib.sha256(" ".join((self.digest, *group.labels)).encode()).hexdigest()[:8]
        keep(group.before, {}, group.before.folder, self.out / "stripped" / name)
        keep(group.before, group.accepted.texts, group.before.folder, self.out / "proofs" / name)
        return f"{name}/{group.before.root.relative_to(group.before.folder).as_posix()}"
