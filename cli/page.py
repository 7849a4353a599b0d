"""`--report`: one HTML page that needs no other file, runs no script and asks no server for anything."""

import difflib
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path

import click

from verus_agent.agent.report import CrateReport, FunctionReport, Status
from verus_agent.agent.trace import SearchRecord
from verus_agent.cli.markup import Content, Html, badge, render, table, tag
from verus_agent.cli.messages import diagnostic, place, plural, shown
from verus_agent.cli.page_graph import search_graph
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.temporary import replace_file

_HEAD = (
    '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">'
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
)
_TONES = {Status.PROVED: "good", Status.FAILED: "bad", Status.SKIPPED: "plain"}
_PHASES = {"survey": "first Verus run", "search": "search", "gate": "gate"}
_MOST_OPEN = 8  # searches that are unfolded at first


def require_page_path(path: Path) -> None:
    """Call it before the search. A slip such as `--report lib.rs` must not cost a source file."""
    if any(name.suffix.lower() not in (".html", ".htm") for name in (path, path.resolve())) or path.is_dir():
        raise ToolError(f"--report takes the name of an HTML file, such as report.html, and not {path}")


def write_page(path: Path, reports: Sequence[CrateReport]) -> None:
    require_page_path(path)
    try:
        replace_file(path.resolve(), page(reports).encode())
    except OSError as error:
        raise ToolError(f"cannot write the report {path}: {error.strerror}") from None


def page(reports: Sequence[CrateReport]) -> str:
    functions = [function for report in reports for function in report.functions]
    proved = sum(function.status is Status.PROVED for function in functions)
    title = f"{proved} of {plural(len(functions), 'function')} proved" if functions else "No function was searched"
    if not functions and all(report.verifies for report in reports):
        title = "Nothing to prove"
    parts = {
        "Diff": [part for report in reports for part in _diffs(report)],
        "Goals left": [part for report in reports for part in _left(report)],
        "Proof graph": _graphs([search for report in reports for search in _searches(report)]),
        "Time": [part for report in reports for part in _time(report)],
    }
    anchors = {name: name.split()[0].lower() for name in parts}
    style = Html(resources.files(__package__).joinpath("page.css").read_text())
    body = tag(
        "body",
        tag("p.dim", "verus-agent"),
        tag("h1", title),
        tag("nav", (tag("a", name, href=f"#{anchors[name]}") for name in parts)),
        map(_overview, reports),
        (tag("section", tag("h2", name), parts[name] or tag("p.dim", "None."), id=anchors[name]) for name in parts),
    )
    return f"{_HEAD}{render([tag('title', f'{title} · verus-agent'), tag('style', style), body])}</html>\n"


def _searches(report: CrateReport) -> Sequence[SearchRecord]:
    return report.trace.searches if report.trace else ()


def _status(status: Status) -> Html:
    return badge(status.value, _TONES.get(status, "warn"))


def _overview(report: CrateReport) -> Iterator[Content]:
    sources = report.crate.sources
    if report.verifies:
        state = badge("verifies with the diff" if report.accepted else "verifies", "good")
    elif report.out_of_time:
        state = badge("out of time", "warn")
    else:
        state = badge("obligations remain" if report.compiles else "does not compile", "bad")
    yield tag("h3", shown(report.crate.root), " ", state)
    yield from (tag("p", badge("warning", "warn"), warning) for warning in report.warnings)
    for span in report.placeholders:
        yield tag("p", badge("warning", "warn"), f"a placeholder stands for a proof at {place(span, sources)}")
    rows = [
        (tag("code", f.target.name), _result(f), tag("span.dim", place(f.target.span, sources)), _rests_on(f))
        for f in report.functions
    ]
    yield table("table", ("Function", "Result", "Place", "Rests on"), rows) if rows else None


def _result(function: FunctionReport) -> Content:
    return _status(function.status), tag("span.dim", "from the cache") if function.cached else None


def _rests_on(function: FunctionReport) -> Iterator[Html]:
    yield from (tag("div", tag("code", name), tag("span.dim", " still fails")) for name in function.given)
    yield from (tag("div", tag("code", name), tag("span.dim", " is trusted")) for name in function.trusted)


def _diffs(report: CrateReport) -> Iterator[Content]:
    for path, text in report.accepted.texts.items() if report.accepted else ():
        old, new = (_lines(version) for version in (report.crate.sources[path].text, text))
        yield tag("h3", shown(path)), tag("div.scrolls.file", tag("table.diff", _rows(old, new)))


def _lines(text: bytes) -> list[str]:
    """As rustc numbers them."""
    return [line.rstrip("\r") for line in text.decode("utf-8-sig", "replace").removesuffix("\n").split("\n")]


def _rows(old: list[str], new: list[str]) -> Iterator[Html]:
    def row(selector: str, *cells: int | str) -> Html:
        return tag(selector, (tag("td", str(cell)) for cell in cells))

    for index, hunk in enumerate(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes()):
        if index:
            yield row("tr.gap", "", "", "", "⋯")
        for change, start, end, first, last in hunk:
            if change == "equal":
                yield from (row("tr", at + 1, at - start + first + 1, "", old[at]) for at in range(start, end))
            else:
                yield from (row("tr.removed", at + 1, "", "-", old[at]) for at in range(start, end))
                yield from (row("tr.added", "", at + 1, "+", new[at]) for at in range(first, last))


def _left(report: CrateReport) -> Iterator[Content]:
    def errors(found: Sequence[Diagnostic]) -> list[Html]:
        return [tag("pre", click.unstyle(diagnostic(error, report.crate.sources))) for error in found]

    for function in (function for function in report.functions if function.status is not Status.PROVED):
        goals = function.remainder.goals
        yield tag("h3", tag("code", function.target.name), " ", _status(function.status)), errors(function.errors)
        left = [
            (tag("code", goal.claim), [tag("div.dim", "assuming ", tag("code", case)) for case in goal.assuming])
            for goal in goals
        ]
        yield _listed("Goals left in the best draft", left)
        yield _listed("Invariants that hold", [tag("code", claim) for claim in function.remainder.invariants])
        established = dict.fromkeys(fact for goal in goals for fact in goal.established)
        yield _listed("Established", [tag("code", claim) for claim in established])
    if report.elsewhere:
        yield tag("h3", f"Elsewhere in {shown(report.crate.root)}"), errors(report.elsewhere)


def _listed(heading: str, entries: Sequence[Content]) -> Content:
    return (tag("h4", heading), tag("ul", (tag("li", entry) for entry in entries))) if entries else None


def _graphs(searches: Sequence[SearchRecord]) -> list[Content]:
    return [
        tag(
            "details.search",
            tag("summary", tag("b", tag("code", search.function)), " ", _status(Status(search.status))),
            search_graph(search),
            **({"open": ""} if len(searches) <= _MOST_OPEN else {}),
        )
        for search in searches
    ]


def _time(report: CrateReport) -> Iterator[Content]:
    seconds: dict[str, float] = {phase: getattr(report.seconds, phase) for phase in _PHASES}
    if not (total := sum(seconds.values())):
        return
    yield tag("h3", shown(report.crate.root), " ", tag("span.dim", f"{total:.1f} s"))
    yield tag("div.bar.phases", (_share(phase, spent / total) for phase, spent in seconds.items() if spent))
    keys = (
        tag("span", tag(f"span.key.in-{phase}"), f"{name} {seconds[phase]:.1f} s") for phase, name in _PHASES.items()
    )
    yield tag("p.legend", [[key, " "] for key in keys])
    if searches := sorted(_searches(report), key=lambda search: -search.seconds):
        longest = searches[0].seconds or 1
        rows: list[list[Content]] = [
            [
                tag("code", search.function),
                tag("div.bar", _share("search", search.seconds / longest)),
                f"{search.seconds:.1f}",
                *(f"{count:,}" for count in (search.verus_runs, search.checks, search.units)),
            ]
            for search in searches
        ]
        yield table("table.costs", ("Search", "", "Seconds", "Verus runs", "Z3 checks", "Z3 units"), rows)
        yield tag("p.dim", "Searches run side by side and share Verus runs, so these add up to more than the whole.")


def _share(phase: str, share: float) -> Html:
    return tag(f"span.in-{phase}", style=f"width:{share:.2%}")
