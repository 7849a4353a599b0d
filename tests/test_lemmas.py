"""Proof statements and premise selection."""

import pytest
from support import EXAMPLES, VERUS, cases, cli, in_verus, load, source, verifies, write

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.premises.index import Premises
from verus_agent.agent.premises.lemma import lemma_of
from verus_agent.agent.premises.query import find
from verus_agent.agent.premises.visibility import Visibility
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.settings import Settings
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.survey import survey
from verus_agent.verus_adapter.switch import declare_switch

verus = pytest.mark.verus
SHELF = in_verus("""
    proof fn scaling(a: int, b: int, c: int) requires a <= b, c >= 0 ensures b * c >= a * c { admit(); }
    proof fn square(a: int) ensures 0 <= a * a < 9 { admit(); }
    impl Stack { proof fn push_grows(self, x: u8) ensures self.push(x).len() == self.len() + 1 { admit(); } }
""")


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("_ * _ <= _ * _", ["scaling"]),
        ("x * x", ["square"]),
        ("0 <= _ * _", ["square"]),
        ("_ + 1 == _.len()", ["Stack::push_grows"]),
        ("PUSH len", ["Stack::push_grows"]),
        ("pop", []),
    ],
)
def test_lemmas_are_found_by_words_and_patterns(query, found):
    lemmas = [lemma_of(function, "crate") for function in source(SHELF).functions]
    assert [lemma.path.removeprefix("crate::") for lemma in find(query, lemmas)] == found


@pytest.mark.parametrize("query", ["", "_ * (", "<= <="])
def test_a_bad_query_is_refused(query):
    with pytest.raises(ToolError):
        find(query, [])


@verus
def test_the_command_searches_the_crate_and_vstd_and_survives_a_corrupt_index(tmp_path):
    file, env = write(tmp_path, {"shelf.rs": SHELF}), {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    first = cli("lemmas", "_ * _ <= _ * _", file, env=env)
    assert (
        "crate::scaling\n    proof fn scaling(a: int, b: int, c: int)\n    requires\n        a <= b,\n" in first.stdout
    )
    assert "vstd::arithmetic::mul::lemma_mul_inequality\n" in first.stdout
    for index in tmp_path.glob("cache/verus-agent/*"):
        index.write_bytes(b"\xc1 garbage")
    assert cli("lemmas", "_ * _ <= _ * _", file, env=env).stdout == first.stdout


async def prove(folder, files):
    return await prove_crate(Runner(VERUS, load(write(folder, files)), Jobs(2)), Settings(timeout=300))


@verus
@pytest.mark.parametrize("name", cases("reports.jsonl"))
async def test_reported_troubles_are_proved(tmp_path, name):
    report = await prove(tmp_path, {"case.rs": cases("reports.jsonl")[name]["before"]})
    assert report.verifies
    assert verifies(write(tmp_path, {"proved.rs": report.accepted.texts[tmp_path / "case.rs"]}))


@verus
async def test_two_unproved_lemmas_never_prove_each_other(tmp_path):
    text = (
        "uninterp spec fn ok(x: int) -> bool; proof fn a(x: int) ensures ok(x) {} proof fn b(x: int) ensures ok(x) {}"
    )
    report = await prove(tmp_path, {"cycle.rs": in_verus(text)})
    assert not report.verifies
    assert [(f.target.name, f.status.name, list(f.given)) for f in report.functions] == [
        ("a", "FAILED", []),
        ("b", "PROVED", ["a"]),
    ]


@verus
async def test_a_lemma_in_another_module_is_called_by_its_path_only_if_visible(tmp_path):
    files = {
        "lib.rs": "mod law;\n" + in_verus("proof fn user(x: int) requires x > 0 ensures law::ok(x) {\n}"),
        "law.rs": in_verus("""
            pub uninterp spec fn ok(x: int) -> bool;
            axiom fn hidden(x: int) ensures ok(x);
            pub proof fn shown(x: int) requires x > 0 ensures ok(x) { hidden(x); }
        """),
    }
    report = await prove(tmp_path, files)
    assert b"{\n    crate::law::shown(x);\n}" in report.accepted.texts[tmp_path / "lib.rs"]


@verus
def test_prove_names_placeholders_and_the_trust_that_it_uses(tmp_path):
    text = "uninterp spec fn ok() -> bool;\nproof fn later() ensures ok() { admit(); }\nproof fn now() ensures ok() {}"
    finished = cli("prove", write(tmp_path, {"stub.rs": in_verus(text)}).name, cwd=tmp_path)
    assert "warning: a placeholder stands for a proof at stub.rs:6:33" in finished.stdout
    assert "it calls later, which is trusted without proof" in finished.stdout


SHELVES = """
    mod a {
        mod inner {
            pub proof fn shown() {}
            pub proof fn buried() {}
            pub(super) proof fn near() {}
            pub(in crate::a) proof fn inside() {}
            pub struct Bag;
        }
        pub use self::inner::{shown as renamed, Bag};
        pub(crate) proof fn shared() {}
        proof fn private() {}
        mod extra { impl super::Bag { pub proof fn fact() {} proof fn secret(self) {} } }
    }
    pub mod b { pub use crate::a::*; }
"""


@pytest.mark.parametrize(
    ("viewer", "paths"),
    [
        (None, "b::renamed b::Bag::fact"),
        (("b",), "a::renamed a::shared a::Bag::fact"),
        (
            ("a", "extra"),
            "a::inner::shown a::inner::buried a::inner::near a::inner::inside a::shared a::private "
            "a::inner::Bag::fact a::inner::Bag::secret",
        ),
    ],
)
def test_a_lemma_is_named_by_a_path_that_its_user_can_see(tmp_path, viewer, paths):
    crate = load(write(tmp_path, {"lib.rs": in_verus(SHELVES)}))
    found = (Visibility(crate).path(target.function, viewer) for target in crate.targets)
    assert list(filter(None, found)) == paths.split()


@verus
async def test_proved_lemmas_rank_before_admitted_and_failing_ones(tmp_path):
    text = """
        spec fn ok(x: int) -> bool { x * 0 == 0 }
        spec fn odd(x: int) -> bool { x % 2 == 1 }
        proof fn failing(x: int) ensures ok(x), odd(x) {}
        proof fn admitted(x: int) ensures ok(x), odd(x) { admit(); }
        proof fn proved(x: int) ensures ok(x) {}
        proof fn user(x: int) ensures odd(x) {}
    """
    crate = load(write(tmp_path, {"lib.rs": in_verus(text)}))
    surveyed = await survey(Runner(VERUS, crate, Jobs(1)))
    premises = Premises(crate, list(surveyed.failing), Definitions(crate, surveyed.program), VERUS)
    ranked = premises.ranked(premises.own(crate.targets[-1]), {"ok", "odd"}, 0.5, 3)
    assert [premise.name for premise in ranked] == ["proved", "admitted", "failing"]


def test_vstd_declares_the_switch_through_its_own_prelude(tmp_path):
    crate = load(write(tmp_path, {"vstd.rs": ""}))
    assert declare_switch(crate).pieces[0].text.startswith("\ncrate::prelude::verus!")


@pytest.mark.cargo
@pytest.mark.xdist_group("cargo")
def test_the_lemmas_of_a_dependency_are_found_and_used(tmp_path, cargo_env):
    manifest = (EXAMPLES / "ledger/Cargo.toml").read_text().replace("[workspace]", "")
    renamed = 'rules = { path = "../laws", package = "the-laws" }\nvstd ='
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["app", "laws"]\nresolver = "2"\n',
        "app/Cargo.toml": manifest.replace("ledger", "app").replace("vstd =", renamed),
        "app/src/lib.rs": in_verus("proof fn user(x: int) requires x > 0 ensures rules::even(2 * x), rules::ok(x) {}"),
        "laws/Cargo.toml": manifest.replace("ledger", "the-laws"),
        "laws/src/lib.rs": in_verus("""
            pub closed spec fn even(x: int) -> bool { x % 2 == 0 }
            pub uninterp spec fn ok(x: int) -> bool;
            mod inner {
                use super::*;
                pub proof fn buried_even(x: int) ensures even(2 * x) {}
                pub proof fn double_even(x: int) ensures even(2 * x) {}
            }
            #[cfg(verus_keep_ghost)]
            pub use inner::double_even;
            pub proof fn always_ok(x: int) requires x > 0 ensures ok(x) { admit(); }
        """),
    }
    write(tmp_path, files)
    listed = cli("lemmas", "_even", tmp_path / "app", "--limit", "99").stdout
    assert ("rules::double_even\n" in listed, "buried_even" in listed) == (True, False)
    finished = cli("prove", tmp_path / "app", env=cargo_env)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert [line for line in finished.stdout.splitlines() if "trusted" in line] == [
        "  it calls the_laws::always_ok, which is trusted without proof"
    ]
    assert "rules::double_even(x);" in (tmp_path / "app/src/lib.rs").read_text()
