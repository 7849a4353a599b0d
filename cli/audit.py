"""`verus-agent audit`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import msgspec

from verus_agent.cli.messages import diagnostic, header, in_crate, place, say, shown, visible
from verus_agent.cli.revision import revision_since
from verus_agent.cli.runtime import ERROR, OBLIGATIONS_REMAIN, VERIFIED
from verus_agent.verus_adapter.audit import audit_pair, pair_up
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.changes import Change
from verus_agent.verus_adapter.findings import Findings, Verdict
from verus_agent.verus_adapter.install import present_verus
from verus_agent.verus_adapter.since import audit_revision

FORMAT = 1
_ENDINGS = {
    Verdict.UNCHANGED: ("accepted", VERIFIED),
    Verdict.ACCEPTED: ("accepted", VERIFIED),
    Verdict.UNVERIFIED: ("rejected", OBLIGATIONS_REMAIN),
    Verdict.MORE_THAN_PROOF: ("rejected", OBLIGATIONS_REMAIN),
    Verdict.BROKEN: ("error", ERROR),
}


async def run(
    paths: Sequence[Path],
    since: str | None,
    repair: bool,
    output_format: str,
    verus: str | None,
    jobs: int,
    flags: Sequence[str],
) -> int:
    if since is None:
        pairing = await pair_up(*paths, repair=repair)
        findings = await audit_pair(pairing, present_verus(verus, pairing.crates), flags, Jobs(jobs))
    else:
        revision = await revision_since(since, paths[0] if paths else None)
        findings = await audit_revision(revision, verus, flags, Jobs(jobs), repair=repair)
    if output_format == "json":
        say(msgspec.json.encode(as_data(findings)).decode())
    else:
        say("\n".join(describe(findings)), err=findings.verdict is Verdict.BROKEN)
    return _ENDINGS[findings.verdict][1]


def describe(findings: Findings) -> Iterator[str]:
    sources = findings.sources
    yield from map(_change, findings.changes)
    yield from (diagnostic(error, sources) for error in findings.errors)
    yield from (header("note", note) for note in findings.notes)
    for name in findings.trusted:
        yield header("trusted", f"the new proof calls {name}, an axiom or admitted lemma")
    if findings.verdict is Verdict.MORE_THAN_PROOF:
        yield from (header("note", f"Verus verifies the new {visible(shown(root))}") for root in findings.verified)
    yield header(_ENDINGS[findings.verdict][0], findings.summary)


def _change(change: Change) -> str:
    numbered = [("-", "red", line) for line in change.old] + [("+", "green", line) for line in change.new]
    where = shown(change.path) + "".join(f":{line.number}" for line in (change.new or change.old)[:1])
    width = max((len(str(line.number)) for _, _, line in numbered), default=0)
    lines = [header(f"{change.role.value} {change.action}", visible(change.subject)) + f"  {visible(where)}"]
    lines += [
        click.style(f"  {line.number:>{width}} {sign} {visible(line.text)}", fg=color) for sign, color, line in numbered
    ]
    return "\n".join([*lines, *[f"  = {visible(change.note)}"] * bool(change.note), ""])


def as_data(findings: Findings) -> dict[str, object]:
    sources = findings.sources
    return {
        "format": FORMAT,
        "verdict": findings.verdict.name.lower(),
        "changes": msgspec.to_builtins(findings.changes, enc_hook=str),
        "errors": [
            {"message": error.message, "places": [place(span, sources) for span, _ in in_crate(error, sources)]}
            for error in findings.errors
        ],
        "trusted": findings.trusted,
        "verified": list(map(str, findings.verified)),
        "notes": findings.notes,
    }
