"""Accepted proofs as a patch that `git apply` takes, and as edits for an editor."""

import codecs
import difflib
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from verus_agent.agent.report import CrateReport
from verus_agent.verus_adapter.syntax.source import Span


def _lines(text: bytes) -> list[bytes]:
    return io.BytesIO(text).readlines()


def _diffs(report: CrateReport) -> Iterator[bytes]:
    for path, text in report.accepted.texts.items() if report.accepted else ():
        name = os.fsencode(os.path.relpath(path.resolve(), Path.cwd()))
        tab = b"\t" * (b" " in name)
        old, new = _lines(report.crate.sources[path].text), _lines(text)
        yield from difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name + tab, b"b/" + name + tab)


def patch(report: CrateReport) -> bytes:
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in _diffs(report)
    )


def replacements(report: CrateReport) -> Iterator[tuple[Span, str]]:
    """Whole lines, so that an editor need not count columns as we do. None overlaps another or a byte order mark."""
    for path, text in report.accepted.texts.items() if report.accepted else ():
        skipped = len(codecs.BOM_UTF8) * text.startswith(codecs.BOM_UTF8)
        old, new = _lines(report.crate.sources[path].text[skipped:]), _lines(text[skipped:])
        starts = list(itertools.accumulate(map(len, old), initial=skipped))
        for change, start, end, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes():
            if change != "equal":
                yield Span(path, starts[start], starts[end]), b"".join(new[first:last]).decode()


def lines_added(report: CrateReport) -> int:
    texts = report.accepted.texts.items() if report.accepted else ()
    return sum(text.count(b"\n") - report.crate.sources[path].text.count(b"\n") for path, text in texts)
