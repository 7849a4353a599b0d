"""The output formats that tools read: one line for each finding, GitHub's annotations, JSON and SARIF."""

import importlib.metadata
import itertools
import os
import urllib.parse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from verus_agent.cli.findings import RULES, Finding, findings
from verus_agent.cli.messages import shown, visible
from verus_agent.cli.result import Edit, Location, Result

type Json = dict[str, object]


def concise(finding: Finding) -> str:
    place, start = finding.location, finding.location.start
    return visible(f"{shown(Path(place.path))}:{start.line}:{start.column}: {finding.level}: {finding.text}")


def _base() -> Path:
    """GitHub reads paths from the top of the checkout, whatever the step's own folder."""
    return Path(os.environ.get("GITHUB_WORKSPACE") or Path.cwd())


def _relative(name: str) -> Path:
    path = Path(name)
    pairs = ((path, _base()), (path.resolve(), _base().resolve()))
    return next((file.relative_to(top) for file, top in pairs if file.is_relative_to(top)), path)


def _escaped(text: str, also: str = "") -> str:
    """So that no text can end its own command, or start another."""
    return visible("".join(f"%{ord(c):02X}" if c in "%\r\n" + also else c for c in text))


def annotation(finding: Finding) -> str:
    start, end = finding.location.start, finding.location.end
    properties: Json = {"title": f"verus-agent ({finding.rule})", "file": _relative(finding.location.path)}
    properties |= {"line": start.line, "endLine": end.line}
    if start.line == end.line:  # GitHub takes columns only then
        properties |= {"col": start.column, "endColumn": end.column}
    related = (
        f"{_relative(label.location.path)}:{label.location.start.line}: {label.text}"
        for label in finding.related
        if label.text
    )
    level, text = finding.level.replace("note", "notice"), "\n".join([finding.text, *finding.details, *related])
    listed = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in properties.items())
    return f"::{level} {listed}::{_escaped(text)}"


def _text(text: str) -> Json:
    """In SARIF, braces stand for arguments, and `[a](b)` is a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _artifact(name: str) -> Json:
    if (path := _relative(name)).is_absolute():
        return {"uri": path.as_uri()}
    return {"uri": urllib.parse.quote(os.fsencode(path)), "uriBaseId": "%SRCROOT%"}


def _region(place: Location) -> Json:
    start, end = place.start, place.end
    return {"startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column}


def _place(place: Location) -> Json:
    return {"physicalLocation": {"artifactLocation": _artifact(place.path), "region": _region(place)}}


def _fix(edits: Sequence[Edit]) -> Json:
    changes = [
        {
            "artifactLocation": _artifact(path),
            "replacements": [{"deletedRegion": _region(e.location), "insertedContent": {"text": e.text}} for e in own],
        }
        for path, own in itertools.groupby(edits, lambda edit: edit.location.path)
    ]
    return {"description": _text("Add the proofs that were found in this crate"), "artifactChanges": changes}


def _results(result: Result) -> Iterator[Json]:
    offered: list[Sequence[Edit]] = []  # each crate's fix comes once, since it cannot be applied twice
    for finding in findings(result):
        entry: Json = {
            "ruleId": finding.rule,
            "level": finding.level,
            "message": _text("\n".join([finding.text, *finding.details])),
            "locations": [_place(finding.location)],
        }
        if finding.related:
            entry["relatedLocations"] = [
                {"id": number, **_place(label.location), "message": _text(label.text or "here")}
                for number, label in enumerate(finding.related)
            ]
        if finding.fix and finding.fix not in offered:
            offered.append(finding.fix)
            entry["fixes"] = [_fix(finding.fix)]
        yield entry


def sarif(result: Result) -> str:
    rules = [{"id": rule, "shortDescription": _text(text)} for rule, text in RULES.items()]
    run = {
        "tool": {
            "driver": {"name": "verus-agent", "version": importlib.metadata.version("verus-agent"), "rules": rules}
        },
        "invocations": [{"executionSuccessful": result.exit_status < 2, "exitCode": result.exit_status}],
        "originalUriBaseIds": {"%SRCROOT%": {"uri": _base().absolute().as_uri().rstrip("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": list(_results(result)),
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return msgspec.json.format(msgspec.json.encode(log)).decode()


LINES: dict[str, Callable[[Finding], str]] = {"concise": concise, "github": annotation}
DOCUMENTS: dict[str, Callable[[Result], str]] = {"json": Result.to_json, "sarif": sarif}
