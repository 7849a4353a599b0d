import pytest
from support import PROGRAMS, VERUS, WRONG, in_verus, load, verifies, write

from verus_agent.agent.fill import fill_crate
from verus_agent.agent.report import Status
from verus_agent.agent.settings import Settings
from verus_agent.verus_adapter import writeback
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.guard.removals import without_placeholders
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.placeholders import placeholders_in, removable_groups
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.syntax.source import Span


def function_with(folder, body):
    crate = load(write(folder, {"lib.rs": f"fn f() {{{body}}}"}))
    return crate, placeholders_in(crate.targets[0])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (" a(); admit(); b(); ", " a(); b(); "),
        (" admit(); assume(false) ", " "),
        ("\n    ::vstd::prelude::admit(); // why\n", "\n    // why\n"),
        ("\r\n    a();\r\n    proof {\r\n        admit();\r\n    }\r\n", "\r\n    a();\r\n"),
        ("\n    proof { // later\n        admit();\n    }\n", "\n    // later\n"),
        ("\n    assume(/* sic */ false);\n", "\n    /* sic */\n"),
        (" proof { a(); admit(); } ", " proof { a(); } "),
        (" proof! { admit(); }; 1 ", " 1 "),
        (" match x { 0 => admit(), _ => proof { admit() } } ", " match x { 0 => {}, _ => {} } "),
        (" assert(p) by { admit(); } a(); ", " assert(p); a(); "),
        (" assert(p) by { admit() }; ", " assert(p); "),
        (" assert(p) by (nonlinear_arith) { admit(); } ", " assert(p) by (nonlinear_arith) { } "),
    ],
)
def test_only_the_placeholder_and_its_wrapper_go(tmp_path, before, after):
    crate, found = function_with(tmp_path, before)
    assert without_placeholders(crate, [p.span for p in found]) == {crate.root: f"fn f() {{{after}}}".encode()}


@pytest.mark.parametrize(
    ("body", "groups"),
    [
        ("admit(); a(); admit();", [[0, 1]]),
        ("if c { admit(); } else { admit(); }", [[0], [1]]),
        ("if c { admit(); } else { admit(); } admit();", [[0, 1, 2]]),
        ("match x { 0 => admit(), _ => { admit(); } }", [[0], [1]]),
        ("assert(p) by { admit(); } assert(q) by { admit(); } admit();", [[0], [1], [2]]),
        ("admit(); assert(p) by { admit(); }", [[0, 1]]),
        ("assert(false) by { admit(); } admit();", [[0, 1]]),
        ("let x = admit(); admit();", []),
        ("if c { m!(admit()); } else { admit(); }", [[1]]),
        ("#[cfg(a)] admit();", []),
        ("door.admit(); assume(false || c);", []),
    ],
)
def test_placeholders_that_hide_one_another_go_together(tmp_path, body, groups):
    _, found = function_with(tmp_path, body)
    assert [sorted(map(found.index, group)) for group in removable_groups(found)] == groups


def test_the_guard_allows_no_other_removal(tmp_path):
    crate, found = function_with(tmp_path, " check(); admit(); admit(); ")
    start = crate.sources[crate.root].text.index(b"check")
    for span in (found[0].span, found[1].span, Span(crate.root, start, start + len("check()"))):
        with pytest.raises(Violation):
            without_placeholders(crate, [span])


def text_of(target):
    return target.source.text[target.function.start : target.function.end]


@pytest.mark.verus
async def test_placeholders_are_filled_or_left(tmp_path):
    crate = load(write(tmp_path, {"lib.rs": (PROGRAMS / "placeholders.rs").read_bytes()}))
    report = await fill_crate(Runner(VERUS, crate, Jobs(1)), Settings(timeout=300))
    functions = {function.target.name: function for function in report.functions}
    assert list(functions) == [target.name for target in crate.targets if target.function.mode != "spec"]
    assert {name: (f.status, f.left) for name, f in functions.items() if f.status is not Status.PROVED} == {
        "one_branch_of_two": (Status.PLACEHOLDER, ()),
        "first_twin": (Status.PLACEHOLDER, ()),
    }
    assert functions["second_twin"].trusted == ("first_twin",)
    assert functions["beside_an_assumption"].trusted == ("assume",)
    assert functions["in_for_loop"].trusted == ()
    assert [crate.target_at(span).name for span in report.placeholders] == ["one_branch_of_two", *["first_twin"] * 2]
    assert report.verifies
    writeback.write(report.crate, report.accepted)
    after = {target.name: target for target in load(crate.root).targets}
    assert sum(len(placeholders_in(target)) for target in after.values()) == 3
    assert text_of(after["first_twin"]) == text_of(functions["first_twin"].target)
    assert b"admit(); // hard" in text_of(after["one_branch_of_two"])
    assert b"// squares" in text_of(after["as_statement"])
    assert b"proof" not in text_of(after["in_wrapper"])
    assert verifies(crate.root)


@pytest.mark.verus
async def test_filters_line_ends_and_other_failures_are_respected(tmp_path):
    def lemma(name, body="admit();"):
        return f"proof fn {name}(x: int)\n    ensures x * x >= 0,\n{{\n    {body}\n}}\n"

    namesake = "use vstd::prelude::*;\nfn admit() {}\nfn door() { admit(); assume(1 > 0); }"
    files = {
        "lib.rs": "mod a;\n" + in_verus(lemma("square") + "proof fn wrong() ensures 1 > 2 {}"),
        "a.rs": in_verus(lemma("square") + lemma("other") + f"mod b {{ {namesake} }}").replace("\n", "\r\n"),
    }
    crate, module = load(write(tmp_path, files)), tmp_path / "a.rs"
    report = await fill_crate(Runner(VERUS, crate, Jobs(1)), Settings(["square", "door"], timeout=300), module)
    statuses = {function.target.name: function.status for function in report.functions}
    assert statuses == {"wrong": Status.SKIPPED, "a::square": Status.PROVED, "a::b::door": Status.PLACEHOLDER}
    assert not report.verifies
    assert list(report.accepted.texts) == [module]
    text = report.accepted.texts[module]
    assert text.count(b"\n") == text.count(b"\r\n")
    assert text.count(b"admit();") == 2
    assert namesake.replace("\n", "\r\n").encode() in text


@pytest.mark.verus
async def test_nothing_to_fill_costs_one_run(tmp_path):
    unseen = "#[cfg(never)] proof fn p() { admit(); }\n#[verifier::external_body] proof fn q() { admit(); }"
    runner = Runner(VERUS, load(write(tmp_path, {"lib.rs": in_verus(unseen)})), Jobs(1))
    report = await fill_crate(runner, Settings())
    assert (report.verifies, report.accepted, report.functions, runner.meter.verus_runs) == (True, None, [], 1)


@pytest.mark.verus
async def test_drafts_are_written_beside_filled_placeholders_and_never_in_place_of_one(tmp_path):
    spare, needed = "proof fn spare() ensures 2 > 1 { admit(); }\n", "proof fn needed() ensures 1 > 2 { admit(); }\n"
    crate = load(write(tmp_path, {"lib.rs": in_verus(spare + needed + WRONG)}))
    report = await fill_crate(Runner(VERUS, crate, Jobs(1)), Settings(max_runs=1, keep_partial=True))
    assert [(function.status, function.drafted) for function in report.functions] == [
        (Status.PROVED, False),
        (Status.PLACEHOLDER, False),
        (Status.TIMED_OUT, True),
    ]
    text = report.accepted.texts[crate.root].decode()
    assert (text.count("admit"), needed in text, "cells.len() == i," in text, report.verifies) == (1, True, True, False)
