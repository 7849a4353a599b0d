"""Proof statements and premise selection."""

import pytest
from support import VERUS, cases, cli, in_verus, load, source, verifies, write

from verus_agent.agent.premises.lemma import lemma_of
from verus_agent.agent.premises.query import find
from verus_agent.agent.prover import Settings, prove_crate
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.runner import Runner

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
