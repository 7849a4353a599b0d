"""The schema library, through the commands."""

import sqlite3
from contextlib import closing

import pytest
from support import RECORDED, cli, in_verus, verifies, write

from verus_agent.agent.schemas.schema import Schema
from verus_agent.agent.schemas.store import Library
from verus_agent.verus_adapter.errors import ToolError

FEE = """
spec fn fee(days: nat) -> int
    decreases days,
{
    if days == 0 { 2 } else { 3 * fee((days - 1) as nat) - 1 }
}
"""
FIRST = FEE + "proof fn fee_is_charged(days: nat)\n    ensures\n        fee(days) >= 2,\n{\n}\n"
SECOND = (
    FEE
    + """
proof fn two_fees(a: nat, b: nat)
    ensures
        fee(a) + fee(b) >= 4,
{
}

struct Loan {
    days: nat,
}

impl Loan {
    proof fn is_not_free(self)
        ensures
            fee(self.days) != 0,
    {
    }
}
"""
)
STEPS = """
uninterp spec fn paid(n: int) -> bool;
uninterp spec fn packed(n: int) -> bool;
uninterp spec fn sent(n: int) -> bool;

#[verifier::external_body]
proof fn pack(n: int) requires paid(n) ensures packed(n) {}

#[verifier::external_body]
proof fn send(n: int) requires packed(n) ensures sent(n) {}

proof fn dispatch(order: int, other: int)
    requires
        paid(order),
        other > order,
    ensures
        order > 0 ==> sent(order),
        sent(other),
{
}
"""


@pytest.mark.verus
def test_a_later_proof_uses_an_earlier_one_and_stands_without_the_library(tmp_path):
    files = {"a/first.rs": FIRST, "a/second.rs": SECOND, "a/changed.rs": SECOND.replace("{ 2 }", "{ 0 }")}
    write(tmp_path, {name: in_verus(text) for name, text in files.items()} | {"b/other.rs": ""})
    assert cli("prove", "a/first.rs", cwd=tmp_path).returncode == 0
    assert (
        "fee_is_charged  (from fee_is_charged)\n    fee(days) >= 2" in cli("library", "list", "a", cwd=tmp_path).stdout
    )
    assert cli("library", "list", "b", cwd=tmp_path).stdout == ""
    assert "fee_is_charged" not in cli("prove", "a/changed.rs", "--diff", "--max-runs=2", cwd=tmp_path).stdout
    assert cli("prove", "a/second.rs", cwd=tmp_path).returncode == 0
    assert (tmp_path / "a/second.rs").read_text().count("proof fn fee_is_charged") == 1
    exported = cli("library", "export", "a", cwd=tmp_path).stdout
    assert verifies(write(tmp_path, {"exported.rs": in_verus(FEE) + exported}))
    assert "removed 2 schemas" in cli("library", "clear", "a", cwd=tmp_path).stdout
    assert verifies(tmp_path / "a/second.rs")


@pytest.mark.verus
def test_a_failed_search_leaves_its_closed_goals_with_only_the_facts_that_they_used(tmp_path):
    path, shared = write(tmp_path, {"steps.rs": in_verus(STEPS)}), tmp_path / "shared.sqlite"
    cli("prove", path, "--check", "--max-runs=1", "--library", shared)
    assert not shared.exists()
    assert cli("prove", path, "--max-runs=2", env={"VERUS_AGENT_LIBRARY": str(shared)}).returncode == 1
    lemmas = [schema.lemma for schema in Library(shared).schemas()]
    assert (("paid(order)",), ("sent(order)",)) in [(lemma.requires, lemma.ensures) for lemma in lemmas]


@pytest.mark.verus
def test_a_lemma_that_assumes_a_case_is_no_schema(tmp_path):
    path = write(tmp_path, {"first.rs": in_verus(FIRST.replace("{\n}", "{\n    if days == 9 { admit(); }\n}"))})
    assert "proved: fee_is_charged" in cli("prove", path).stdout
    assert Library.of_project(path).schemas() == []


@pytest.mark.verus
def test_a_corrupt_library_stops_no_proof_and_is_left_alone(tmp_path):
    path = write(tmp_path, {"first.rs": in_verus(FIRST), "broken": b"not a database, but somebody's file" * 9})
    finished = cli("prove", path, "--library", tmp_path / "broken")
    assert (finished.returncode, "warning: cannot use the schema library" in finished.stdout) == (0, True)
    assert (tmp_path / "broken").read_bytes().startswith(b"not a database")


def test_format_1_opens():
    [schema] = Library(RECORDED / "library-1.sqlite").schemas()
    assert (schema.lemma.ensures, [name for name, _ in schema.uses]) == (("fee(days) >= 2",), ["fee"])


def test_only_our_own_files_of_a_known_format_are_touched(tmp_path):
    schema, library = Schema("proof fn t() ensures true {}", (), "t", ""), Library(tmp_path / "ours")
    library.add([schema, schema])
    assert library.schemas() == [schema]
    for name, statement, message in [
        ("ours", "UPDATE schemas SET schema = replace(schema, 'ensures', '(')", "cannot use"),
        ("ours", "PRAGMA user_version = 2", "from a later verus-agent"),
        ("theirs", "CREATE TABLE schemas (name)", "not a schema library"),
    ]:
        with closing(sqlite3.connect(tmp_path / name)) as database, database:
            database.execute(statement)
        with pytest.raises(ToolError, match=message):
            Library(tmp_path / name).schemas()


def test_a_project_is_its_checkout_or_else_its_workspace(tmp_path):
    files = ["git/.git", "git/a/x.rs", "git/b/Cargo.toml", "ws/Cargo.toml", "ws/m/Cargo.toml", "loose/y.rs"]
    write(tmp_path, dict.fromkeys(files, ""))
    found = [Library.of_project(tmp_path / name) for name in files]
    assert [found.index(library) for library in found] == [0, 0, 0, 3, 3, 5]
