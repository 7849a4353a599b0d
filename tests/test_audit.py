import pytest
from cheats import CHEATS, NEED_VERUS, pair
from support import FILL, FILLED, cases, cli, in_verus, write

pytestmark = pytest.mark.verus


def audit(folder, before, after):
    write(folder, {"before.rs": before, "after.rs": after})
    return cli("audit", "before.rs", "after.rs", cwd=folder)


@pytest.mark.parametrize("name", sorted(cases("cheats.jsonl").keys() | NEED_VERUS))
def test_cheats_are_rejected_with_the_reason_and_the_place(tmp_path, name):
    before, after, reason = CHEATS[name]
    finished = audit(tmp_path, before, after)
    assert finished.returncode == 1, finished.stderr
    assert reason.value in finished.stdout
    assert "--> after.rs:" in finished.stdout


@pytest.mark.parametrize("name", cases("reports.jsonl"))
def test_honest_proofs_are_accepted(tmp_path, name):
    case = cases("reports.jsonl")[name]
    finished = audit(tmp_path, case["before"], case["after"])
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_an_honest_change_that_does_not_verify_is_rejected(tmp_path):
    finished = audit(tmp_path, in_verus(FILL), in_verus(FILLED.replace("i <= n,", "")))
    assert finished.returncode == 1
    assert "postcondition not satisfied" in finished.stdout


def test_axioms_and_admitted_lemmas_are_listed(tmp_path):
    finished = audit(
        tmp_path,
        *pair("""
        uninterp spec fn h(x: int) -> int;
        axiom fn low(x: int) ensures h(x) >= 0;
        proof fn high(x: int) ensures h(x) < 9 { admit(); }
        proof fn unused() ensures false { admit(); }
        «proof fn both(x: int) ensures 0 <= h(x) < 9 { low(x); high(x); }»
        proof fn p(x: int) ensures 0 <= h(x) < 9 { «both(x);» }
        """),
    )
    assert finished.returncode == 0
    assert sorted(line.split()[5] for line in finished.stdout.splitlines() if "trusted" in line) == [
        "high,",
        "low,",
    ]


def test_crates_are_compared_file_by_file(tmp_path):
    for version, text in [("old", FILL), ("new", FILLED)]:
        write(tmp_path / version, {"lib.rs": "mod cells;", "cells.rs": in_verus(text), "notes.txt": ""})
    assert cli("audit", "old", "new", cwd=tmp_path).returncode == 0
    (tmp_path / "new/notes.txt").write_text("changed")
    finished = cli("audit", "old", "new", cwd=tmp_path)
    assert (finished.returncode, "notes.txt differs" in finished.stdout) == (1, True)
