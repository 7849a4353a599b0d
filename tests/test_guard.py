import pytest
from cheats import CHEATS, NEED_VERUS, pair
from hypothesis import given
from hypothesis import strategies as st
from support import FILL, FILLED, PROGRAMS, cases, in_verus, source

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


MACHINES = (PROGRAMS / "machines.rs").read_text()
LEMMA = "fn grow_inductive(pre: Self, post: Self) { }"
PROVED = LEMMA.replace("{ }", "{ assert(post.side == pre.side); }")
IMPORT = "use verus_state_machines_macros::{state_machine, tokenized_state_machine};"


@pytest.mark.parametrize(
    "text",
    [
        MACHINES,
        MACHINES.replace(IMPORT, "use verus_state_machines_macros::*;"),
        MACHINES.replace(IMPORT, "").replace("tokenized_", "verus_state_machines_macros::tokenized_"),
    ],
    ids=["named", "glob", "qualified"],
)
def test_an_inductive_lemma_may_gain_a_proof(text):
    assert inserted(text, text.replace(LEMMA, PROVED)) == ["assert(post.side == pre.side);"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("pub limit: nat,", "pub limit: nat, pub more: nat,"),
        ("require signed(id);", "require signed(id); require false;"),
        ("require signed(id);", "require signed(id); assert(id == id);"),
        ("update last = id;", ""),
        ("self.area == self.rows * self.side", "true || self.area == self.rows * self.side"),
        ("self.area == self.rows * self.side", "proof { assert(true); } self.area == self.rows * self.side"),
        ("#[invariant]\n    pub fn is_tiled", "pub fn is_tiled"),
        ("#[invariant]\n    pub fn is_tiled", "#[invariant] #[verifier::nonlinear] pub fn is_tiled"),
        (LEMMA, LEMMA + " #[invariant] pub spec fn never(&self) -> bool { false }"),
        (LEMMA, LEMMA + " proof fn helper() { }"),
        (LEMMA, LEMMA + " transition! { more() { } }"),
        (LEMMA, LEMMA.replace("{ }", "requires false { }")),
        (LEMMA, LEMMA.replace("{ }", "decreases pre.rows { }")),
        (LEMMA, LEMMA.replace("{ }", "{ admit(); }")),
        (LEMMA, "#[verifier::external_body] " + LEMMA),
        ("#[inductive(grow)]", "#[inductive(append)]"),
    ],
)
def test_the_rest_of_a_state_machine_may_not_change(old, new):
    with pytest.raises(Violation):
        inserted(MACHINES, MACHINES.replace(old, new))


@pytest.mark.parametrize(
    "origin",
    [
        "",
        "use other::tokenized_state_machine;",
        "use verus_state_machines_macros::*; use other::{a, b as tokenized_state_machine};",
        "use verus_state_machines_macros::case_on_next as tokenized_state_machine;",
        IMPORT + " macro_rules! tokenized_state_machine { ($($t:tt)*) => {} }",
    ],
)
def test_another_macro_of_the_same_name_is_untouchable(origin):
    text = MACHINES.replace(IMPORT, origin)
    with pytest.raises(Violation):
        inserted(text, text.replace(LEMMA, PROVED))


def test_so_is_one_that_another_file_defines():
    old, new = source(MACHINES), source(MACHINES.replace(LEMMA, PROVED))
    macros = source("macro_rules! tokenized_state_machine { ($($t:tt)*) => {} }")
    with pytest.raises(Violation):
        check_text({old.path: old, old.path.with_name("macros.rs"): macros}, {new.path: new})


@pytest.mark.parametrize("placeholder", ["admit();", "assume(false);"])
def test_a_placeholder_may_not_go_unless_it_is_being_filled(placeholder):
    with pytest.raises(Violation):
        inserted(in_verus(f"proof fn p() {{ {placeholder} }}"), in_verus("proof fn p() { assert(true); }"))
