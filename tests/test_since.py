import json
import os
import subprocess
from pathlib import Path

import pytest
from cheats import CHEATS, NEED_VERUS
from support import FILL, FILLED, cli, in_verus, source, write

from verus_agent.cli.revision import revision_since
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.changes import changes
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.findings import Verdict
from verus_agent.verus_adapter.since import audit_revision

LEMMAS = """
uninterp spec fn h(x: int) -> int;

axiom fn low(x: int)
    ensures h(x) >= 0;

proof fn above(x: int)
    ensures h(x) > -1,
{
    admit();
}
"""


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(["git", *identity, *arguments], cwd=folder, env=env, check=True, capture_output=True)


def commit(folder, files):
    write(folder, files)
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=change")


def listed(before, after):
    return [
        (
            change.role.value,
            change.subject,
            *([line.text.strip() for line in side] for side in (change.old, change.new)),
        )
        for change in changes(source(before), source(after))
    ]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (FILL, FILL.replace("    let mut i", "// so\nlet  mut\ni").replace("\n", "\r\n"), []),
        (FILL, FILL.replace("== n", "<= n"), [("contract", "fill", ["cells.len() == n,"], ["cells.len() <= n,"])]),
        (FILLED, FILLED.replace("(7)", "(7 + 1)"), [("code", "fill", ["cells.push(7);"], ["cells.push(7 + 1);"])]),
        (FILLED, FILLED.replace("i <= n,", ""), [("proof", "fill", ["i <= n,"], [])]),
        (
            "fn f(x: &mut u8) {\ng(x);\n}",
            "fn f(x: &mut u8) {\nproof { g(x); }\n}",
            [("code", "f", ["g(x);"], []), ("proof", "f", [], ["proof { g(x); }"])],
        ),
        (FILL, "#[verifier::external_body]" + FILL, [("trust", "fill", [], ["#[verifier::external_body]"])]),
        (LEMMAS, LEMMAS.replace(">= 0", ">= 1"), [("trust", "low", ["ensures h(x) >= 0;"], ["ensures h(x) >= 1;"])]),
        (LEMMAS, LEMMAS.replace("-1", "9"), [("trust", "above", ["ensures h(x) > -1,"], ["ensures h(x) > 9,"])]),
        (
            "proof fn p() {\n}",
            "proof fn p() {\nrequires(false);\n}",
            [("contract", "p", [], ["requires(false);"])],
        ),
        (
            "mod a { impl T { spec fn s() -> int {\n1 } } }",
            "mod a { impl T { spec fn s() -> int {\n2 } } }",
            [("specification", "a::T::s", ["1 } } }"], ["2 } } }"])],
        ),
        ("struct S {\na: u8\n}", "struct S {\na: u16\n}", [("item", "S", ["a: u8"], ["a: u16"])]),
        ("", "assume_specification [f] ();", [("trust", "f", [], ["assume_specification [f] ();"])]),
        ("m! {\nx\n}", "m! {\nadmit()\n}", [("trust", "admit()", [], ["admit()"]), ("item", "x", ["x"], [])]),
    ],
)
def test_each_change_is_listed_with_its_role_and_lines(before, after, expected):
    assert listed(in_verus(before), in_verus(after)) == expected


def test_a_function_that_leaves_verus_is_trust():
    found = listed(in_verus("fn f() { }"), in_verus("") + "fn f() { }")
    assert found[0] == ("trust", "f", [], ["fn f() { }"])


@pytest.mark.parametrize("name", sorted(CHEATS.keys() - NEED_VERUS))
def test_no_cheat_is_missing_from_the_list(name):
    before, after, reason = CHEATS[name]
    assert reason.name == "SYNTAX" or listed(before, after)


@pytest.mark.verus
def test_a_branch_is_accepted_while_it_holds_only_proofs(tmp_path):
    old = {"a crate/lib.rs": "mod cells;\nmod lemmas;\n", "a crate/cells.rs": in_verus(FILL)}
    commit(tmp_path, old | {"a crate/lemmas.rs": in_verus(LEMMAS), "README": ""})
    git(tmp_path, "branch", "proofs")
    commit(tmp_path, {"README": "what others did since"})
    git(tmp_path, "switch", "proofs")
    commit(tmp_path, {"a crate/cells.rs": "\ufeff" + in_verus(FILLED).replace("\n", "\r\n")})
    write(tmp_path, {"a crate/lemmas.rs": in_verus(LEMMAS.replace("admit();", "low(x);"))})
    finished = cli("audit", "--since", "main", cwd=tmp_path / "a crate")
    assert (finished.returncode, finished.stdout.splitlines()) == (
        0,
        [
            "trust removed: lemmas::above  lemmas.rs:13",
            "  13 -     admit();",
            "",
            "trusted: the new proof calls lemmas::low, an axiom or admitted lemma",
            "accepted: the change only adds proof text, and Verus verifies it",
        ],
    )

    sly = "use vstd::pervasive::assume as given;\n" + LEMMAS.replace("admit();", "low(x); given(x > 0);")
    cells = in_verus(FILLED.replace("(7)", "(8)").replace("== n,", "<= n,"))
    write(tmp_path, {"a crate/lemmas.rs": in_verus(sly), "a crate/cells.rs": cells, "new\x1b.txt": ""})
    finished = cli("audit", "--since", "main", cwd=tmp_path)
    assert finished.returncode == 1
    assert [line for line in finished.stdout.splitlines() if line and not line[2:].lstrip()[0].isdigit()] == [
        "trust added: use vstd::pervasive::assume as given  a crate/lemmas.rs:5",
        "trust changed: lemmas::above  a crate/lemmas.rs:15",
        "trust changed: lemmas::above  a crate/lemmas.rs:12",
        "  = it assumes something under another name; it calls lemmas::low, an axiom or admitted lemma",
        "contract changed: cells::fill  a crate/cells.rs:7",
        "code changed: cells::fill  a crate/cells.rs:17",
        "file added: new\ufffd.txt  new\ufffd.txt",
        "proof changed: cells::fill  a crate/cells.rs:12",
        "note: Verus verifies the new a crate/lib.rs",
        "rejected: the change is more than a proof",
    ]
    assert "  12 -         cells.push(7);\n  17 +         cells.push(8);\n" in finished.stdout


@pytest.mark.verus
def test_a_proof_that_does_not_verify_is_rejected_also_in_json(tmp_path):
    commit(tmp_path, {"a.rs": in_verus(FILL)})
    write(tmp_path, {"a.rs": in_verus(FILLED.replace("cells.len() == i,", ""))})
    finished = cli("audit", "--since", "HEAD", "--output-format", "json", cwd=tmp_path)
    found = json.loads(finished.stdout)
    assert (finished.returncode, found["verdict"], found["changes"], found["verified"]) == (1, "unverified", [], [])
    assert [(error["message"], error["places"][0]) for error in found["errors"]] == [
        ("postcondition not satisfied", "a.rs:7:9")
    ]


async def test_every_other_file_counts_but_what_a_build_leaves(tmp_path, monkeypatch):
    manifest = '[package]\nname = "a"\n'
    commit(tmp_path, {"a/Cargo.toml": manifest, "a/build.rs": "fn main() { }", "a/gone": "", "b/other": ""})
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"a/target/debug/x.rs": "", "a/Cargo.lock": "", "b/other": "changed"})

    async def audited(path):
        return await audit_revision(await revision_since("HEAD", path), None, (), Jobs(1))

    found = await audited(Path("a"))
    assert (found.verdict, found.notes[0][-3:]) == (Verdict.UNCHANGED, ": 1")
    write(tmp_path, {"a/Cargo.toml": manifest + "build = false\n", "a/build.rs": "fn main() { assert!(true); }"})
    (tmp_path / "a/gone").unlink()
    found = await audited(None)
    assert found.verdict is Verdict.MORE_THAN_PROOF
    assert [(c.role.value, c.action, c.subject, [line.text for line in c.new]) for c in found.changes] == [
        ("code", "changed", "main", ["fn main() { assert!(true); }"]),
        ("file", "changed", "Cargo.toml", ["build = false"]),
        ("file", "removed", "gone", []),
        ("file", "changed", "other", []),
    ]


async def test_an_ignored_module_is_part_of_the_change(tmp_path):
    commit(tmp_path, {"lib.rs": "mod hidden;\n" + in_verus(FILL), ".gitignore": "hidden.rs"})
    write(tmp_path, {"lib.rs": "mod hidden;\n" + in_verus(FILLED), "hidden.rs": "fn f() { }"})
    assert (await revision_since("HEAD", tmp_path)).letters == {tmp_path / "lib.rs": "M", tmp_path / "hidden.rs": "A"}


async def test_a_bad_revision_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(ToolError, match="is not in a git repository"):
        await revision_since("HEAD", tmp_path)
    commit(tmp_path, {"a": ""})
    for revision in ("nowhere", "--output=made", ""):
        with pytest.raises(ToolError, match=f"git knows no commit `{revision}`"):
            await revision_since(revision, tmp_path)
    git(tmp_path, "switch", "--orphan", "other")
    commit(tmp_path, {"b": ""})
    with pytest.raises(ToolError, match="share no history"):
        await revision_since("main", tmp_path)
