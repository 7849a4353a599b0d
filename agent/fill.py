"""Replaces placeholders with proofs: takes some out, proves what then fails, and puts back those still needed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import trio

from verus_agent.agent.drafts import with_drafts
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.report import CrateReport, FunctionReport, Progress, Status
from verus_agent.agent.settings import Settings
from verus_agent.agent.versions import Version
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.described import described
from verus_agent.verus_adapter.gate import Accepted, gate
from verus_agent.verus_adapter.guard.removals import without_placeholders
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.placeholders import placeholders_in, removable_groups
from verus_agent.verus_adapter.runner import Outcome, Runner, require_verdict
from verus_agent.verus_adapter.survey import CompileError
from verus_agent.verus_adapter.syntax.source import Span

type Spans = frozenset[Span]  # placeholders, by their places in the user's text


async def fill_crate(
    runner: Runner,
    settings: Settings,
    only: Path | None = None,
    emit: Callable[[Progress], None] = lambda _: None,
) -> CrateReport:
    """`prove_crate`, and then the placeholders. Writes nothing. The report lists those that are left."""
    keep_partial, settings = settings.keep_partial, replace(settings, keep_partial=False)  # drafts come last
    report = await prove_crate(runner, settings, only, emit)
    started = trio.current_time()
    holders = filter(None, dict.fromkeys(map(runner.crate.target_at, report.placeholders)))
    wanted = [target for target in holders if settings.wants(target, only)]
    groups = {
        target: [frozenset(found.span for found in group) for group in removable_groups(placeholders_in(target))]
        for target in wanted
    }
    proved = _Draft(runner.crate).edited(report.accepted.texts if report.accepted else {})
    filling = _Filling(runner, settings, only, emit, proved)
    await filling.whole({target: frozenset[Span]().union(*parts) for target, parts in groups.items() if parts})
    await filling.in_parts({t: parts for t, parts in groups.items() if len(parts) > 1 and t not in filling.filled})
    unproved = [function.target for function in report.functions if function.status is not Status.PROVED]
    accepted = await filling.submit(proved, unproved) or report.accepted
    report = _amended(replace(report, accepted=accepted), wanted, frozenset[Span]().union(*filling.filled.values()))
    if keep_partial:
        drafts = {f.target: f.remainder.draft for f in report.functions if f.remainder.draft}
        accepted, drafted = await with_drafts(runner, None, accepted, drafts)
        functions = [replace(function, drafted=function.target in drafted) for function in report.functions]
        report = replace(report, accepted=accepted, functions=functions)
    emit(Progress("", ""))
    return replace(
        report, seconds=replace(report.seconds, search=report.seconds.search + trio.current_time() - started)
    )


def _amended(report: CrateReport, wanted: Collection[Target], filled: Spans) -> CrateReport:
    """A function that Verus passes is not proved while it holds a placeholder, and has no error to show."""
    left = [span for span in report.placeholders if span not in filled]
    holders = set(map(report.crate.target_at, left))
    reliances = report.accepted.reliances if report.accepted else {}
    known = {target: FunctionReport(target, Status.PLACEHOLDER) for target in wanted}
    known |= {function.target: function for function in report.functions}
    for target, reliance in reliances.items():
        status = Status.PLACEHOLDER if target in holders else Status.PROVED
        function = known[target] if known[target].status is Status.PROVED else FunctionReport(target, status)
        known[target] = replace(function, status=status, given=reliance.given, trusted=reliance.trusted)
    functions = [known[target] for target in report.crate.targets if target in known]
    return replace(report, functions=functions, placeholders=left, filled=sorted(filled))


class _Draft(Version):
    def without(self, going: Mapping[Target, Spans], gone: Mapping[Target, Spans]) -> _Draft:
        """New text holds no placeholder, so those that remain keep their order."""
        spans = []
        for target, chosen in going.items():
            remaining = [found.span for found in placeholders_in(target) if found.span not in gone.get(target, ())]
            pairs = zip(remaining, placeholders_in(self.now[target]), strict=True)
            spans += [here.span for span, here in pairs if span in chosen]
        return self.edited(without_placeholders(self.crate, spans))


@dataclass
class _Filling:
    runner: Runner
    settings: Settings
    only: Path | None
    emit: Callable[[Progress], None]
    draft: _Draft
    filled: dict[Target, Spans] = field(default_factory=dict)

    async def whole(self, going: Mapping[Target, Spans]) -> None:
        """Starts from the user's text, since a loop clause that held only by a placeholder may be false."""
        original, is_first = _Draft(self.runner.crate), True
        while going:
            await self._attempt(self.draft.taking(going, original), going)
            if not is_first and self.filled.keys().isdisjoint(going):
                return
            # A search may not call a failing lemma that stands later. Those are now proved or admitted again.
            order = list(going)
            last = max((index for index, target in enumerate(order) if target.function.mode == "proof"), default=0)
            going, is_first = {target: going[target] for target in order[:last] if target not in self.filled}, False

    async def in_parts(self, groups: Mapping[Target, Sequence[Spans]]) -> None:
        for index in range(max(map(len, groups.values()), default=0)):
            await self._attempt(self.draft, {t: parts[index] for t, parts in groups.items() if index < len(parts)})

    async def _attempt(self, start: _Draft, going: Mapping[Target, Spans]) -> None:
        settings = replace(self.settings, functions=[target.name for target in going])
        try:
            opened = start.without(going, self.filled)
            report = await prove_crate(self.runner.on(opened.crate), settings, self.only, self.emit)
        except CompileError, Violation:  # a placeholder may be the only use of an import, under `deny(warnings)`
            return
        if report.out_of_time:
            return
        failing = {function.target for function in report.functions if function.status is not Status.PROVED}
        won = {target for target in going if opened.now[target] not in failing}
        result = opened.edited(report.accepted.texts if report.accepted else {})
        self.draft = result.taking(result.now.keys() - won, self.draft)
        self.filled |= {target: self.filled.get(target, frozenset[Span]()) | going[target] for target in won}

    async def submit(self, fallback: _Draft, unproved: Collection[Target]) -> Accepted | None:
        """Gates the whole change from the user's text. A function that is refused gets its placeholders back."""
        if not self.filled:
            return None
        self.emit(Progress("", "checking with Verus"))
        program = await described(self.runner)
        while self.filled:
            stubbed = [target for target in unproved if target not in self.filled]
            spans = frozenset[Span]().union(*self.filled.values())
            try:
                verdict = await gate(self.runner, program, self.draft.texts, stubbed, filled=spans)
            except Violation as violation:  # its span is in the old text or the new, by the check that failed
                faulty = {self.runner.crate.target_at(violation.span), self.draft.crate.target_at(violation.span)}
            else:
                if isinstance(verdict, Accepted):
                    return verdict
                if verdict.run.outcome is Outcome.CRASHED:
                    require_verdict(verdict.run)
                faulty = {self.draft.crate.target_at(span) for error in verdict.errors for span in error.spans}
            refused = [t for t in self.filled if t in faulty or self.draft.now[t] in faulty] or list(self.filled)
            self.draft = self.draft.taking(refused, fallback)
            self.filled = {target: spans for target, spans in self.filled.items() if target not in refused}
        return None
