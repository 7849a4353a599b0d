"""The Python function, its deadline, and the formats that tools read."""

import json
import re
import subprocess
import sys
import urllib.parse
from dataclasses import replace

import msgspec
import pytest
import trio
from support import FILL, FILLED, WRONG, cli, in_verus, load, write

import verus_agent
from verus_agent.agent.deadline import Deadline
from verus_agent.agent.remainder import OpenGoal, Remainder
from verus_agent.agent.report import CrateReport, FunctionReport, Status
from verus_agent.cli.call import Call
from verus_agent.cli.findings import RULES, findings
from verus_agent.cli.formats import annotation, concise, sarif
from verus_agent.cli.request import Request
from verus_agent.cli.result import result_of
from verus_agent.verus_adapter.budget import Budget, Clock
from verus_agent.verus_adapter.diagnostics import Diagnostic, Label
from verus_agent.verus_adapter.gate import Accepted
from verus_agent.verus_adapter.locate import Located
from verus_agent.verus_adapter.toolchain import find_verus

AWKWARD = "100%0A sure\r\n::error file=x::{0} v[i](3) \x1b[2J"


@pytest.fixture
def result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    crate = load(write(tmp_path, {"a,b: c.rs": in_verus(WRONG + FILL)}))
    wrong, fill = crate.targets
    error = Diagnostic("error", AWKWARD, "", (Label(fill.span, "beside", False), Label(wrong.span, "here", True)))
    left = Remainder(goals=(OpenGoal("x < 1", ("y",), ()),))
    functions = [
        FunctionReport(wrong, Status.FAILED, [error], remainder=left),
        FunctionReport(fill, Status.PROVED, trusted=["axiom_a"]),
    ]
    accepted = Accepted({crate.root: in_verus(WRONG + FILLED).encode()}, False, {}, ())
    return result_of([CrateReport(crate, functions, accepted=accepted)], 1, written=False)


def test_text_stays_text_in_annotations_and_concise_lines(result):
    unproved, missing, trusted = findings(result)
    assert annotation(unproved) == (
        "::error title=verus-agent (unproved),file=a%2Cb%3A c.rs,line=5,endLine=5,col=1,endColumn=12::"
        "100%250A sure%0D%0A::error file=x::{0} v[i](3) \ufffd[2J (no proof found for `overfill`)"
        "%0Ahere%0Agoal left: x < 1%0A  assuming: y%0Aa,b: c.rs:18: beside"
    )
    assert concise(missing) == "a,b: c.rs:18:1: error: `fill` lacks a proof that `verus-agent prove` can write"
    assert annotation(trusted).startswith("::warning ")
    assert concise(unproved).isprintable()


def test_annotations_name_files_from_the_top_of_the_checkout(result, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path.parent))
    assert f"file={tmp_path.name}/a%2Cb" in annotation(next(findings(result)))


def test_sarif_has_its_structure_and_its_fix_gives_the_proof(result, tmp_path):
    log = json.loads(sarif(result))
    [run] = log["runs"]
    assert (log["version"], [rule["id"] for rule in run["tool"]["driver"]["rules"]]) == ("2.1.0", list(RULES))
    assert [(entry["ruleId"], entry["level"]) for entry in run["results"]] == [
        ("unproved", "error"),
        ("missing-proof", "error"),
        ("trusted", "warning"),
    ]
    assert "{{0}} v[i] (3)" in run["results"][0]["message"]["text"]
    [change] = run["results"][1]["fixes"][0]["artifactChanges"]
    where = change["artifactLocation"]
    file = tmp_path / "a,b: c.rs"
    assert urllib.parse.urljoin(run["originalUriBaseIds"][where["uriBaseId"]]["uri"], where["uri"]) == file.as_uri()
    lines = file.read_text().splitlines(True)
    for edit in reversed(change["replacements"]):
        region = edit["deletedRegion"]
        lines[region["startLine"] - 1 : region["endLine"] - 1] = [edit["insertedContent"]["text"]]
    assert "".join(lines) == in_verus(WRONG + FILLED)


@pytest.mark.verus
def test_an_editor_gets_the_edits_for_the_function_under_its_cursor(tmp_path):
    def saved(text):
        return ("\ufeff// Zähler ✓\n" + in_verus(text)).replace("\n", "\r\n").encode()

    file = write(tmp_path, {"lib.rs": saved(WRONG + FILL)})
    finished = cli("prove", "--at", f"{file}:25", "--check", "--output-format=json")
    result = msgspec.json.decode(finished.stdout, type=verus_agent.Result)
    assert (finished.returncode, result.format, result.exit_status, result.written) == (1, 1, 1, False)
    assert [(f.name, f.status) for f in result.crates[0].functions] == [("overfill", "skipped"), ("fill", "proved")]
    text = bytearray(file.read_bytes())
    assert text == saved(WRONG + FILL)
    for edit in reversed(result.crates[0].edits):
        text[edit.location.start.byte : edit.location.end.byte] = edit.text.encode()
    assert text == saved(WRONG + FILLED)


@pytest.mark.verus
def test_code_that_does_not_compile_is_a_result(tmp_path):
    write(tmp_path, {"lib.rs": in_verus(FILL.replace("push(7)", "push(true)"))})
    finished = cli("prove", "--output-format=github", cwd=tmp_path)
    assert finished.returncode == 2
    assert re.fullmatch(r"::error title=.*compile\),file=lib.rs,line=12,.*::\[E0308\] mismatched.*\n", finished.stdout)


@pytest.mark.verus
async def test_the_deadline_keeps_the_proofs_found_by_then_and_changed_functions_go_first(tmp_path, mock_clock):
    class Stalling:
        async def values(self, goals):
            mock_clock.jump(1000)
            await trio.sleep_forever()

    mock_clock.rate = 1
    file = write(tmp_path, {"lib.rs": in_verus(WRONG + FILL)})
    events = []
    call = Call(Request(file, keep_traces=True, timeout=9000, progress=events.append))
    call.deadline.searching = 1000
    settings = replace(call.settings(Located(file)), value=Stalling(), first=lambda target: target.name == "fill")
    report = await call.prove(Located(file), find_verus(), settings)
    assert [function.status for function in report.functions] == [Status.TIMED_OUT, Status.PROVED]
    assert file.read_text() == in_verus(WRONG + FILLED)
    order = [event.function for event in events if event.function]
    assert order == sorted(order)
    assert (report.trace.searches[0].function, report.seconds.survey > 0 < report.seconds.gate) == ("fill", True)
    late = await verus_agent.prove_async(file, deadline=0.05)
    assert (late.exit_status, late.verified, late.crates[0].status) == (1, False, "out_of_time")


@pytest.mark.parametrize(("has_proof", "end"), [(False, 17), (True, 20)])
async def test_a_search_that_waits_for_a_job_still_ends_on_time(autojump_clock, has_proof, end):
    clock = Clock(Deadline(end=23).bound(Budget(seconds=5), run_seconds=2))
    with clock.running():
        if has_proof:
            clock.renew()
        with clock.paused():
            await trio.sleep_forever()
    assert (clock.expired, trio.current_time()) == (True, end)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": ("lib.rs", 2)}, "there is no function at lib.rs:2"),
        ({"at": (".", 2)}, "is not a Rust file"),
        ({"functions": "fill"}, "must be a list"),
        ({"deadline": 0}, "must be above 0"),
        ({"features": ["fast"]}, "has no packages or features"),
    ],
)
def test_a_bad_request_raises_a_tool_error(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(write(tmp_path, {"lib.rs": in_verus(FILL)}).parent)
    with pytest.raises(verus_agent.ToolError, match=message):
        verus_agent.prove(verus=sys.executable, **options)


def test_importing_the_package_loads_nothing():
    code = "import sys, verus_agent; print([m for m in sys.modules if m.startswith(('trio', 'verus_agent.'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
