import pytest
from cheats import CHEATS, NEED_VERUS, pair
from hypothesis import given
from hypothesis import strategies as st
from support import FILL, FILLED, cases, in_verus, source

from verus_agent.verus_adapter.guard.alignment import check_text
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.syntax.tokens import flatten


def inserted(before, after):
    old, new = source(before), source(after)
    return [new.text[span.start : span.end].decode() for span in check_text({old.path: old}, {new.path: new})]


@pytest.mark.parametrize("name", sorted(CHEATS.keys() - NEED_VERUS))
def test_cheats_are_refused_for_the_right_reason(name):
    before, after, reason = CHEATS[name]
    with pytest.raises(Violation) as refusal:
        inserted(before, after)
    assert refusal.value.reason is reason


@pytest.mark.parametrize("name", cases("reports.jsonl"))
def test_reported_proofs_pass(name):
    case = cases("reports.jsonl")[name]
    assert inserted(case["before"], case["after"])


@pytest.mark.parametrize(
    "marked",
    [
        "fn f() { while c invariant «a,» b«, d» «decreases n» { } }",
        "fn f() { loop «invariant_except_break a,» invariant b«,» «ensures !(c),» { } }",
        "fn f() { for x in «it:» v «invariant it.index() >= 0» { i += 1«; proof { lemma(); }» } }",
        "fn f() { if a { } «else { assert(!a); }» }",
        "fn f() -> u8 { match a { 0 => «{ assert(a == 0);» 1 «}», _ => 2 } }",
        "fn f() { assert(a) «by { lemma(); }»; assert(b) «by (nonlinear_arith) requires c»; }",
        "fn f() { assert(a); «assert(a); assert(b);» assert(c); }",
        "«#[verifier::loop_isolation(false)]» fn f() «decreases n» { «let ghost before = v@;» }",
        "proof fn p(i: int) ensures forall|k| g(k) { «let k = choose|k| !g(k); if k > 0 { return; }» }",
        "«/// Why.\nproof fn helper(n: nat) ensures n >= 0 decreases n { }» fn f() { «proof { helper(1); }» }",
        "«use vstd::arithmetic::mul::*;» spec fn s(n: nat) -> nat «decreases n» { «proof { lemma(); }» s(n) }",
        "#[verus_spec]\nfn f() { «proof_decl! { let ghost g = 1; } #[verus_spec(invariant a)]» loop { } }",
        "#[verus_spec]\nfn f() { «proof! { assert(a); }» }",
    ],
)
def test_honest_forms_pass(marked):
    assert inserted(*pair(marked))


def test_layout_and_comments_are_free():
    assert inserted(in_verus(FILL), in_verus(FILL.replace("    ", "\t").replace(";", "; // so"))) == []


def test_the_place_is_that_of_the_cheat():
    before, after, _ = CHEATS["admit"]
    with pytest.raises(Violation) as refusal:
        inserted(before, after)
    assert after[refusal.value.span.start : refusal.value.span.end] == "proof { admit(); }"


@given(st.data())
def test_no_existing_token_may_go_or_change(data):
    before = source(in_verus(FILLED))
    token = data.draw(st.sampled_from(list(flatten(before.tokens))))
    replacement = data.draw(st.sampled_from(["", "zero", "+ 1"]))
    text = before.text.decode()
    with pytest.raises(Violation):
        inserted(text, text[: token.start] + f" {replacement} " + text[token.end :])
