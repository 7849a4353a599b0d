"""`verus-agent shrink`."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from verus_agent.agent.report import CrateReport
from verus_agent.agent.settings import Settings
from verus_agent.agent.upkeep.shrinking import Shrunk, shrink_crate
from verus_agent.cli.call import Call
from verus_agent.cli.messages import diagnostic, header, place, plural, say, shown
from verus_agent.cli.patches import lines_added, patch
from verus_agent.cli.progress import live_progress
from verus_agent.cli.prove import compile_errors
from verus_agent.cli.request import Request
from verus_agent.cli.runtime import ERROR, OBLIGATIONS_REMAIN, VERIFIED
from verus_agent.verus_adapter import writeback
from verus_agent.verus_adapter.locate import Located
from verus_agent.verus_adapter.removed import edited_functions
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.survey import CompileError
from verus_agent.verus_adapter.toolchain import Verus


@dataclass
class Shrinking(Call):
    """Finds crates and settings as `prove` does."""

    texts: list[str] = field(default_factory=list)  # for the user
    status: int = VERIFIED

    async def prove(self, located: Located, verus: Verus, settings: Settings) -> CrateReport:
        crate = await located.open(verus, self.request.flags)
        try:
            shrunk = await shrink_crate(Runner(verus, crate, self.jobs), settings, located.only, self.request.progress)
        except CompileError as error:
            self.texts.append(compile_errors(error, crate))
            self.status = ERROR
            return CrateReport(crate, compiles=False)
        if shrunk.accepted and self.request.write:
            writeback.write(crate, shrunk.accepted)
        self.texts += _describe(shrunk)
        self.status = max(self.status, OBLIGATIONS_REMAIN if shrunk.errors else VERIFIED)
        self.reports.append(report := CrateReport(crate, accepted=shrunk.accepted))
        return report

    @property
    def summary(self) -> str:
        if self.status != VERIFIED and not any(report.accepted for report in self.reports):
            return "nothing was shrunk"
        lines, seconds = plural(-sum(map(lines_added, self.reports)), "line"), self.result.seconds
        if not any(report.accepted for report in self.reports):
            return f"nothing can go, as found in {seconds:.1f} s"
        return f"{lines} {'removed' if self.request.write else 'can go, as found'} in {seconds:.1f} s"


def _describe(shrunk: Shrunk) -> Iterator[str]:
    crate, texts = shrunk.crate, shrunk.accepted.texts if shrunk.accepted else {}
    yield from (diagnostic(error, crate.sources) for error in shrunk.errors)
    if shrunk.errors:
        yield header("error", f"{shown(crate.root)} does not verify; `verus-agent prove` may complete it")
    for was, now in edited_functions(crate, texts):
        before, after = (t.source.text.count(b"\n", t.function.start, t.function.end) + 1 for t in (was, now))
        yield header("shrunk", f"{was.name}, from {before} lines to {after}") + f"  {place(was.span, crate.sources)}"
    for target in filter(shrunk.kept.__contains__, crate.targets):
        yield header("note", f"`{target.name}` may keep more than it needs: {shrunk.kept[target]}")
    if texts:
        old, new = crate.mentions, crate.with_texts(texts).mentions
        for target in (t for t in crate.targets if t.function.mode == "proof"):
            if old[target.function.name] > new[target.function.name] == 1:
                yield header("note", f"nothing in the crate calls `{target.name}` any more; a lemma is never removed")


async def run(**options: Any) -> int:  # noqa: ANN401 - fields of `Request`
    with live_progress() as progress:
        await (call := Shrinking(Request(progress=progress, **options))).run()
    if not call.request.write:
        sys.stdout.buffer.write(b"".join(map(patch, call.reports)))
    for text in (*call.texts, call.summary):
        say(text, err=not call.request.write)
    return call.status
