"""Stripping proofs, and `bench --strip`."""

import json
import textwrap

import pytest
from support import FILL, FILLED, WRONG, cli, in_verus, load, target, verifies, write

from verus_agent.verus_adapter.guard.alignment import check_text
from verus_agent.verus_adapter.strip import human_proof, labelled, restore, strip

verus = pytest.mark.verus


def words(text):
    return "".join(text.split())


@pytest.mark.parametrize(
    ("proved", "bare"),
    [
        (FILLED, FILL),
        (
            "proof fn f(n: nat) ensures p(n) decreases n { let m = n - 1; if n > 0 { f(m as nat); } assert(p(n)) }",
            "proof fn f(n: nat) ensures p(n) decreases n { }",
        ),
        ("proof fn f() { use a::p; broadcast use g; hide(q); }", "proof fn f() { use a::p; }"),
        ("proof fn f(x: int) { requires(x > 0); g(x); }", "proof fn f(x: int) { requires(x > 0); }"),
        (
            "fn f(x: u8) { reveal(p); if x > 0 { assert(p(x)) by { l(); } g(); } else { proof { l(); } } }",
            "fn f(x: u8) { if x > 0 { g(); } else { } }",
        ),
        (
            "fn f(v: V) { let ghost a = v@; let ghost b = a; let ghost c = b; assert(c == a); g(v.c, Ghost(b)); }",
            "fn f(v: V) { let ghost a = v@; let ghost b = a; g(v.c, Ghost(b)); }",
        ),
        ("fn f(v: V) { for x in it: v invariant it.index() > 0, { g(x); } }", "fn f(v: V) { for x in v { g(x); } }"),
        (
            "fn f() { loop invariant_except_break a, ensures b, decreases c, { break; } }",
            "fn f() { loop { break; } }",
        ),
        (
            "fn f() { let c = |x: u8| requires x > 0 { assert(x > 0); x }; }",
            "fn f() { let c = |x: u8| requires x > 0 { x }; }",
        ),
        (
            "fn f() { #[verus_spec(invariant a, decreases b)] while c { proof! { l(); } g(); } }",
            "fn f() { while c { g(); } }",
        ),
        ("spec fn f() -> int { proof { l(); } 1 }",) * 2,
        ("#[verifier::external_body] proof fn f() { l(); }",) * 2,
    ],
)
def test_proof_text_goes_and_all_else_stays(tmp_path, proved, bare):
    crate = load(write(tmp_path, {"lib.rs": in_verus(proved)}))
    stripped = strip(crate, crate.targets)
    assert words(stripped.sources[crate.root].text.decode()) == words(in_verus(bare))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_stripping_is_undone_by_allowed_insertions_and_by_restoring(tmp_path, newline):
    text = in_verus(FILLED + "proof fn l() { assert(true); }\n#[cfg(no)]\nproof fn l() { k(); }").replace("\n", newline)
    crate = load(write(tmp_path, {"lib.rs": text}))
    fill, first, second = crate.targets
    assert list(labelled(crate)) == ["fill", "l", "l#2"]
    hollow = strip(crate, [fill, first], [second])
    assert restore(hollow, crate, ()).sources[crate.root].text == text.encode()
    assert len(check_text(restore(hollow, crate, ["l"]).sources, crate.sources)) == 1


def test_the_human_proof_is_what_was_removed():
    proof = "// by cases\n    if a {\n        l();\n    }\n    assert(b);"
    assert human_proof(target(in_verus(f"proof fn f() {{\n    k();\n    {proof}\n}}"))) == textwrap.dedent(
        f"    k();\n    {proof}"
    )
    assert human_proof(target(in_verus(FILLED))).splitlines() == [
        "invariant",
        "    i <= n,",
        "    cells.len() == i,",
        "decreases n - i,",
    ]


LAWS = """
pub uninterp spec fn ok(x: int) -> bool;
axiom fn ok_at(x: int) ensures ok(x);

proof fn user(x: int) ensures ok(x) && ok(x + 1) { base(x); base(x + 1); }
proof fn base(x: int) ensures ok(x) { ok_at(x); }
proof fn plain(x: int) ensures x + 1 > x { assert(x + 1 > x); }
proof fn witness() -> (x: int) ensures x > 0 { 1 }
proof fn stubbed() ensures ok(0) { admit(); }
fn wraps(Tracked(t): Tracked<bool>) -> Tracked<bool> { let tracked u: bool; proof { u = t; } Tracked(u) }
"""


@verus
def test_a_crate_is_stripped_reproved_kept_and_resumed(tmp_path):
    files = {"lib.rs": "mod laws;\n" + in_verus(FILLED), "laws.rs": in_verus(LAWS)}
    write(tmp_path / "crate", files)
    command = ["bench", "crate", "--strip", "--out", "out", "--jobs", "1", "--timeout", "300"]
    first = cli(*command, "--sample", "1", cwd=tmp_path)
    assert "1/1" in first.stdout, first.stderr
    second = cli(*command, cwd=tmp_path)
    assert "3/3" in second.stdout
    assert "`still verifies` once stripped: 1." in second.stdout
    assert "`does not compile` once stripped: 2." in second.stdout
    tasks = json.loads((tmp_path / "out/record.json").read_text())["tasks"]
    assert "lib/laws::stubbed" not in tasks
    assert (tasks["lib/fill"]["human_lines"], tasks["lib/fill"]["outcome"]) == (4, "solved")
    assert "base" not in tasks["lib/laws::user"]["detail"]  # it is stripped or stubbed, and yet proved
    before, after = (tmp_path / "out" / side / tasks["lib/fill"]["kept"] for side in ("stripped", "proofs"))
    assert (words(FILL) in words(before.read_text()), verifies(after)) == (True, True)
    assert "external_body] proof fn plain" not in after.with_name("laws.rs").read_text()
    assert {name: (tmp_path / "crate" / name).read_text() for name in files} == files
    third = cli(*command, cwd=tmp_path)
    assert (third.stdout, "stripping" in third.stderr) == (second.stdout, False)


@verus
def test_no_lemma_is_proved_from_what_rests_on_it(tmp_path):
    """The only way to `ok` is a macro's axiom, which the search does not see. The other two lemmas state it too."""
    text = """
        pub uninterp spec fn ok(x: int) -> bool;
        macro_rules! law { () => { verus! { axiom fn ok_at(x: int) ensures ok(x); } } }
        law!();
        proof fn last(x: int) ensures ok(x) { broadcast use laws; }
        broadcast group laws { base }
        broadcast proof fn base(x: int) ensures #[trigger] ok(x) { ok_at(x); }
        proof fn kept(x: int) -> (y: int) ensures ok(x) { last(x); 0 }
    """
    root = write(tmp_path, {"lib.rs": in_verus(text)})
    finished = cli("bench", root, "--strip", "--out", tmp_path / "out", "--jobs", "1", "--timeout", "300")
    tasks = json.loads((tmp_path / "out/record.json").read_text())["tasks"]
    assert tasks["lib/last"]["outcome"] == "solved", finished.stderr
    assert tasks["lib/base"]["detail"].startswith("no proof found")


@verus
@pytest.mark.parametrize(
    ("items", "message"),
    [
        (FILLED + WRONG, "Verus rejects this one: overfill"),
        ("fn f() { g(); }", "does not compile"),
        ("fn f() { }", "has proof text to strip"),
    ],
    ids=["fails", "broken", "no proofs"],
)
def test_only_a_verified_crate_is_stripped(tmp_path, items, message):
    finished = cli("bench", write(tmp_path, {"lib.rs": in_verus(items)}), "--strip", "--jobs", "1")
    assert (finished.returncode, message in finished.stderr) == (2, True), finished.stderr
