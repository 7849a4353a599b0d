"""Messages in rustc's form: header, place, source, carets, help."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from verus_agent.verus_adapter.diagnostics import Diagnostic, Label
from verus_agent.verus_adapter.syntax.source import Source, Span

_COLORS = {"error": "red", "warning": "yellow", "proved": "green"}


def say(text: str, *, err: bool = False) -> None:
    click.echo(text, err=err, color=False if os.environ.get("NO_COLOR") else None)


def header(level: str, message: str) -> str:
    color = _COLORS.get(level.partition("[")[0], "cyan")
    return click.style(level, fg=color, bold=True) + click.style(f": {message}", bold=True)


def shown(path: Path) -> str:
    """Relative to the working folder, for a file below it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def place(span: Span, sources: Mapping[Path, Source]) -> str:
    if span.path not in sources:
        return str(span.path)
    line, column = sources[span.path].position(span.start)
    return f"{shown(span.path)}:{line}:{column}"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def visible(text: str) -> str:
    """Source text must not be able to steer the terminal."""
    return "".join("\ufffd" if unicodedata.category(c) == "Cc" else c for c in text.replace("\t", "    "))


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in visible(text))


def in_crate(found: Diagnostic, sources: Mapping[Path, Source]) -> list[tuple[Span, Label]]:
    """The labels that can be shown in the user's own files, the primary one first."""
    labels = [
        (span, label)
        for label in found.labels
        if (span := next((span for span in (label.span, *label.call_sites) if span.path in sources), None))
    ]
    return sorted(labels, key=lambda pair: not pair[1].primary)


def diagnostic(found: Diagnostic, sources: Mapping[Path, Source]) -> str:
    labels = in_crate(found, sources)
    numbers = [sources[span.path].position(span.start)[0] for span, _ in labels]
    margin = " " * len(str(max(numbers, default=0)))

    def gutter(text: str) -> str:
        return click.style(text, fg="blue", bold=True)

    lines = [header(found.level + (f"[{found.code}]" if found.code else ""), found.message)]
    for path in dict.fromkeys(span.path for span, _ in labels):
        here = [(span, label) for span, label in labels if span.path == path]
        lines += [gutter(f"{margin}--> ") + place(here[0][0], sources), gutter(f"{margin} |")]
        previous = 0
        for span, label in sorted(here, key=lambda pair: pair[0]):
            (number, column), (last, end) = map(sources[path].position, (span.start, span.end))
            text = sources[path].line(number)
            if previous and number > previous + 1:
                lines.append(gutter("..."))
            if number != previous:
                lines.append(gutter(f"{number:>{len(margin)}} | ") + visible(text))
            marks = ("^" if label.primary else "-") * max(
                _width(text[column - 1 : end - 1 if last == number else None]), 1
            )
            underline = click.style(f"{marks} {label.text}".rstrip(), fg="red" if label.primary else "blue", bold=True)
            lines.append(gutter(f"{margin} | ") + " " * _width(text[: column - 1]) + underline)
            previous = number
    lines += [gutter(f"{margin} = ") + "\n".join(map(visible, note.split("\n"))) for note in found.notes]
    return "\n".join(lines) + "\n"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column stands to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]) for row in rows]
