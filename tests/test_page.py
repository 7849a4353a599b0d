from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from support import FILL, WRONG, cli, in_verus, load, write

from verus_agent.agent.remainder import OpenGoal, Remainder
from verus_agent.agent.report import CrateReport, FunctionReport, Seconds, Status
from verus_agent.agent.trace import GoalRecord, MoveRecord, SearchRecord, Trace
from verus_agent.cli.page import page, write_page
from verus_agent.verus_adapter.diagnostics import Diagnostic, Label
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.gate import Accepted

MARKUP = "</pre><script>alert(1)</script><img src=x onerror='a'>&amp;\" <!--"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.links, self.sections, self._here = [], [], {}, "top"
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, [key for key, _ in attributes]))
        self.links += [value for key, value in attributes if key in ("href", "src")]
        self._here = dict(attributes).get("id", self._here)

    def handle_data(self, data):
        self.sections[self._here] = self.sections.get(self._here, "") + data + "\n"


def everywhere(folder, text):
    """A report that has `text` in each place that comes from the user's files, from Verus or from the search."""
    name = text.replace("/", "")
    crate = load(write(folder, {f"{name}.rs": in_verus(f"fn f() {{ }} // {text}")}))
    target = crate.targets[0]
    error = Diagnostic("error", text, text, (Label(target.span, text, True),), (text,))
    remainder = Remainder((text,), (OpenGoal(text, (text,), (text,)),))
    moves = [MoveRecord(text, text, 0.5, text, subgoal="inner"), MoveRecord(text, text, 0.1, text)]
    goals = [
        GoalRecord(digest, [text], [text], {}, "open", depth, moves=moves) for depth, digest in enumerate(["", "inner"])
    ]
    search = SearchRecord(text, Status.FAILED.value, [text], moves, goals, 1.0, 1, 1, 1)
    return CrateReport(
        crate,
        [FunctionReport(target, Status.FAILED, [error], [text], [text], remainder)],
        [error],
        Accepted({crate.root: f"// {text} is new\n".encode()}, False, {}, ()),
        [target.span],
        warnings=[text],
        seconds=Seconds(1, 2, 3),
        trace=Trace(1, "", [], False, "", {}, {}, {}, [], {}, [search]),
    )


def test_source_text_stays_text(tmp_path):
    plain, marked = (Page(page([everywhere(tmp_path, text)])) for text in ("plain", MARKUP))
    assert marked.elements == plain.elements
    assert {name: text.count(MARKUP) > 0 for name, text in marked.sections.items()} == dict.fromkeys(
        ("top", "diff", "goals", "proof", "time"), True
    )
    assert marked.links == ["#diff", "#goals", "#proof", "#time"]
    hidden = page([everywhere(tmp_path, "a\x1b\u202eb")])
    assert ("a\ufffd\ufffdb" in hidden, "\x1b" in hidden, "\u202e" in hidden) == (True, False, False)


def test_a_huge_search_gives_a_page_of_bounded_size(tmp_path):
    report = everywhere(tmp_path, "a")
    goals = [
        GoalRecord(
            str(n), ["a"], [], {}, "open", n, moves=[MoveRecord("b" * 9999, "", 1, "open", subgoal=str(n + 1))] * 99
        )
        for n in range(3000)
    ]
    report.trace.searches[0].goals = goals
    assert len(page([report])) < 3_000_000


def test_a_report_never_replaces_a_source_file(tmp_path):
    report = replace(everywhere(tmp_path, "a"), compiles=False)
    before = report.crate.root.read_bytes()
    (tmp_path / "link.html").symlink_to(report.crate.root)
    for path in (report.crate.root, tmp_path / "link.html"):
        with pytest.raises(ToolError, match="the name of an HTML file"):
            write_page(path, [report])
    with pytest.raises(ToolError, match="cannot write the report"):
        write_page(Path(report.crate.root, "report.html"), [report])
    assert report.crate.root.read_bytes() == before


@pytest.mark.verus
def test_the_report_shows_a_real_run(tmp_path):
    lemma = "proof fn kept(s: Seq<u8>, t: Seq<u8>) requires s.contains(1), ensures (s + t).contains(1), { }"
    write(tmp_path, {"a.rs": in_verus(FILL.replace("i = 0;", f"i = 0; // {MARKUP}") + WRONG + lemma)})
    finished = cli("prove", "a.rs", "--check", "--max-runs", 2, "--report", "out/report.html", cwd=tmp_path)
    assert finished.returncode == 1, finished.stderr
    shown = Page((tmp_path / "out/report.html").read_text()).sections
    assert "2 of 3 functions proved" in shown["top"]
    assert MARKUP in shown["diff"]
    assert "+\n            cells.len() == i,\n" in shown["diff"]
    assert "postcondition not satisfied" in shown["goals"]
    assert "Invariants that hold\ni <= n\n" in shown["goals"]
    assert "closed\n(s + t).contains(1)\n" in shown["proof"]
    assert "invariant i <= n\nbounds · in the proof" in shown["proof"]
    assert all(word in shown["time"] for word in ("first Verus run", "gate", "overfill"))
