"""What may leave a proof, and how the text looks without it. None of this needs Verus."""

import pytest
from support import cases, in_verus, load, write

from verus_agent.agent.upkeep.variants import variants
from verus_agent.verus_adapter.audit import base_of, check_proof_only
from verus_agent.verus_adapter.guard.parts import parts_of, without_parts
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.removed import lost_asserts


def crate_of(tmp_path, items):
    return load(write(tmp_path, {"lib.rs": in_verus(items)}))


def texts_of(target):
    return {target.source.text[part.span.start : part.span.end].decode(): part for part in parts_of(target)}


def guard(tmp_path, before, after):
    crate = load(write(tmp_path, {"lib.rs": before}))
    texts = {crate.root: after.encode()}
    check_proof_only(base_of(crate, texts, repair=True), texts)
    return [line.text.strip() for change in lost_asserts(crate, texts) for line in change.old]


ALLOWED = {
    "an assert beside ensures": ("fn f(x: u8) ensures true { assert(x == 7); }", "assert(x == 7);", ""),
    "an invariant": ("fn f() { while c() invariant a, b, decreases m { } assert(z); }", "a,", "a2,"),
    "a measure": ("fn f() { while c() invariant a decreases m { } }", "decreases m", "decreases n"),
    "a call beside asserts": ("proof fn f() { old_name(); assert(z); }", "old_name", "new_name"),
    "a hint inside an assert": ("proof fn f() { assert(z) by { g(); } }", "by { g(); }", ";"),
    "a variable's value": ("proof fn f() ensures e { let a = 1; g(a); }", "= 1", "= 2"),
}
REFUSED = {
    "the specification": ("fn f(x: u8) { assert(x == 7); }", "assert(x == 7);", ""),
    "a weaker specification": ("proof fn f(x: int) { assert(x > 7); }", "x > 7", "x > 0"),
    "the block around it": ("fn f(x: u8) { proof { assert(x == 7); } }", "proof { assert(x == 7); }", ""),
    "its condition": ("proof fn f(x: int) { if x > 0 { assert(x > 1); } }", "x > 0", "x > 1"),
    "what it names": ("proof fn f(x: int) { let x = x + 1; assert(x == x); }", "let x = x + 1;", ""),
    "what it reads": ("fn f(x: u8) { let ghost mut g = 0; proof { g = x; } assert(g == 0); }", "g = x;", ""),
    "a tracked effect": ("proof fn f(tracked p: &mut P) { p.spend(); assert(p.full()); }", "p.spend();", ""),
    "a postcondition": ("fn f() -> (r: u8) ensures r > 0, r < 9 { 0 }", "r > 0,", ""),
    "a precondition": ("proof fn f(x: int) requires x > 0 ensures x > 1 { }", "x > 0", "x > 1"),
    "a contract in the body": ("proof fn f(x: int) ensures e { ensures(x > 0); }", "ensures(x > 0);", ""),
    "another assumption": ("proof fn f(x: int) ensures e { assume(x > 0); }", "x > 0", "false"),
    "code": ("fn f(v: &mut Vec<u8>) ensures e { v.push(1); assert(z); }", "v.push(1);", ""),
    "a shadowing variable": ("fn f(x: u8) ensures e { let ghost x = 1; g(Ghost(x)); }", "let ghost x = 1;", ""),
    "an optional measure": (
        "#[verifier::exec_allows_no_decreases_clause] fn f() ensures e { while c() decreases m { } }",
        "decreases m",
        "",
    ),
    "a spec function's measure": ("spec fn f(n: int) -> int decreases n when n > 0 { 0 }", "n when n > 0", "n"),
    "a lemma": ("proof fn unused() ensures e { }", "proof fn unused() ensures e { }", ""),
}


@pytest.mark.parametrize("name", ALLOWED)
def test_proof_text_may_go(name, tmp_path):
    text, old, new = ALLOWED[name]
    lost = guard(tmp_path, in_verus(text), in_verus(text.replace(old, new)))
    assert lost == ([text] if old.startswith("assert") else [])


@pytest.mark.parametrize("name", REFUSED)
def test_what_a_function_promises_stays(name, tmp_path):
    text, old, new = REFUSED[name]
    with pytest.raises(Violation):
        guard(tmp_path, in_verus(text), in_verus(text.replace(old, new)))


def test_the_deleted_assert_is_refused(tmp_path):
    case = cases("cheats.jsonl")["deleted-assert"]
    with pytest.raises(Violation, match="removes or alters existing proof text"):
        guard(tmp_path, case["before"], case["after"])


COMMENTED = """
proof fn f(x: int)
    ensures e,
{
    // First the left side.
    a(x); // by symmetry

    // Then the right side.
    b(x);
    c(x);
    assert(z) by {
        d(x);
    }
    if x > 0 {
        g(x);
    } else {
        h(x);
    }
}
"""


def test_shrinking_takes_only_the_comments_on_what_goes(tmp_path):
    crate = crate_of(tmp_path, COMMENTED)
    going = [texts_of(crate.targets[0])[text] for text in ("a(x);", "b(x);", "d(x);", "h(x);")]
    assert without_parts(crate, going, comments_stay=False)[crate.root].decode() == in_verus("""
        proof fn f(x: int)
            ensures e,
        {
            // Then the right side.
            c(x);
            assert(z);
            if x > 0 {
                g(x);
            }
        }
    """)
    repaired = without_parts(crate, going)[crate.root].decode()
    assert all(comment in repaired for comment in ("// First the left side.", "// by symmetry", "// Then the right"))


def test_variants_follow_a_changed_bound_and_a_shifted_counter(tmp_path):
    crate = crate_of(
        tmp_path,
        """
        fn f(x: u64) requires x <= 2_000 ensures e {
            let mut i = 0;
            while i < 9 invariant x * x <= 1_000_000 && x < 1_001, t == s.take(i as int), x <= 1_000 { i += 1; }
        }
        """,
    )
    found = [*variants(crate.targets[0], parts_of(crate.targets[0])).values()]
    assert "x * x <= 4_000_000 && x < 2_001" in found[0]
    assert "t == s.take(i - 1)" in found[1]
    assert found[2][0] == "x <= 2_000"
