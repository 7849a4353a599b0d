"""`prove --repair`, `shrink` and `audit --repair`, with real Verus."""

import difflib
import json

import pytest
from support import FILLED, cases, cli, in_verus, verifies, write

pytestmark = pytest.mark.verus

TOLLS = in_verus("""
spec fn total(tolls: Seq<u64>, n: int) -> int
    decreases n,
{
    if n <= 0 { 0 } else { total(tolls, n - 1) + tolls[n - 1] }
}

proof fn lemma_cost_fits(count: int, price: int)
    requires
        0 <= count <= 500,
        0 <= price <= 500,
    ensures
        0 <= count * price <= 250_000,
{
    assert(0 <= count * price <= 250_000) by (nonlinear_arith)
        requires
            0 <= count <= 500,
            0 <= price <= 500,
    ;
}

fn fare(count: u32, price: u32) -> (cost: u32)
    requires
        count <= 500,
        price <= 500,
    ensures
        cost == count * price,
{
    proof {
        lemma_cost_fits(count as int, price as int);
    }
    count * price
}

fn add_up(tolls: &Vec<u64>) -> (sum: u64)
    requires
        tolls.len() <= 9000,
        forall|k: int| 0 <= k < tolls.len() ==> tolls[k] <= 70,
    ensures
        sum == total(tolls@, tolls.len() as int),
{
    let mut sum = 0;
    let mut gate = 0;
    while gate < tolls.len()
        invariant
            gate <= tolls.len() <= 9000,
            // Each toll is small,
            forall|k: int| 0 <= k < tolls.len() ==> tolls[k] <= 70,
            sum <= 70 * gate, // so the sum is too.
            sum == total(tolls@, gate as int),
        decreases tolls.len() - gate,
    {
        sum += tolls[gate];
        gate += 1;
    }
    sum
}
""")


def changed(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


BREAKAGES = {  # each with the most lines that its repair may touch
    "a changed bound": (changed(TOLLS, "<= 70,", "<= 95,"), 4),
    "a renamed lemma": (changed(TOLLS, "fn lemma_cost_fits", "fn product_is_small"), 2),
    "a renamed variable": (TOLLS.replace("gate", "booth").replace("70 * booth", "70 * gate"), 2),
    "a shifted counter": (changed(TOLLS, "total(tolls@, gate as int)", "total(tolls@, gate - 1)"), 2),
    "a wrong measure": (changed(TOLLS, "decreases tolls.len() - gate", "decreases gate"), 2),
    "a stale invariant": (changed(TOLLS, "sum == total(tolls@, gate as int)", "sum == gate"), 2),
    "a stale hint": (changed(TOLLS, "        gate += 1;\n", "        gate += 1;\n        assert(sum < 5);\n"), 1),
    "a lost hint": (changed(TOLLS, "        lemma_cost_fits(count as int, price as int);\n", ""), 5),
}


def touched(before, after):
    return [line for line in difflib.ndiff(before.splitlines(), after.splitlines()) if line[0] in "+-"]


@pytest.mark.parametrize("name", BREAKAGES)
def test_a_breakage_is_mended_by_a_small_diff_that_keeps_the_comments(name, tmp_path):
    broken, most = BREAKAGES[name]
    task = write(tmp_path, {"tolls.rs": broken})
    finished = cli("prove", task, "--repair", "--max-runs=1", "--max-units=2000000", "--no-library")
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert verifies(task)
    assert 0 < len(touched(broken, task.read_text())) <= most
    assert "// Each toll is small," in task.read_text()
    assert "// so the sum is too." in task.read_text()
    assert ("it no longer has assert(sum < 5);" in finished.stdout) == (name == "a stale hint")


@pytest.mark.parametrize(("name", "status"), [("a stale hint", 1), ("a renamed lemma", 2)])
def test_without_the_flag_nothing_goes_and_the_flag_is_named(name, status, tmp_path):
    task = write(tmp_path, {"tolls.rs": BREAKAGES[name][0]})
    finished = cli("prove", task, "--max-runs=1", "--max-units=100000")
    assert (finished.returncode, task.read_text()) == (status, BREAKAGES[name][0])
    assert "--repair may change or remove it" in finished.stdout + finished.stderr


def test_a_false_function_keeps_its_text_beside_one_that_is_mended(tmp_path):
    false = "fn next(x: u8) -> u8 {\n    assert(x == 7);\n    x\n}\n\n} // verus!"
    broken = changed(BREAKAGES["a renamed lemma"][0], "} // verus!", false).replace("\n", "\r\n")
    task = write(tmp_path, {"tolls.rs": broken.encode()})
    finished = cli("prove", task, "--repair", "--max-runs", 1, "--output-format", "json")
    functions = {function["name"]: function for function in json.loads(finished.stdout)["crates"][0]["functions"]}
    assert (finished.returncode, functions["fare"]["status"]) == (1, "proved")
    assert task.read_bytes().decode() == broken.replace("lemma_cost_fits", "product_is_small")
    place = functions["next"]["errors"][0]["labels"][0]["location"]
    assert broken[place["start"]["byte"] : place["end"]["byte"]] == "x == 7"


def test_code_that_does_not_compile_is_not_repaired(tmp_path):
    broken = changed(BREAKAGES["a renamed lemma"][0], "sum += tolls[gate]", "sum += tols[gate]")
    task = write(tmp_path, {"tolls.rs": broken})
    finished = cli("prove", task, "--repair")
    assert (finished.returncode, task.read_text()) == (2, broken)
    assert "cannot find value `tols`" in finished.stderr


def test_audit_lists_a_lost_assert_and_refuses_a_lost_specification(tmp_path):
    cheat = cases("cheats.jsonl")["deleted-assert"]
    write(
        tmp_path, {"a.rs": BREAKAGES["a stale hint"][0], "b.rs": TOLLS, "c.rs": cheat["before"], "d.rs": cheat["after"]}
    )
    assert cli("audit", "a.rs", "b.rs", cwd=tmp_path).returncode == 1
    finished = cli("audit", "--repair", "a.rs", "b.rs", cwd=tmp_path)
    assert finished.returncode == 0
    assert "proof removed: add_up" in finished.stdout
    assert "assert(sum < 5);" in finished.stdout
    assert cli("audit", "--repair", "c.rs", "d.rs", cwd=tmp_path).returncode == 1


WORDY = (
    TOLLS.replace("            sum == total(", "            0 <= gate,\n            sum == total(")
    .replace(
        "        sum += tolls[gate];\n",
        """        let ghost before = sum;
        sum += tolls[gate];
        // Spell out the step.
        proof {
            assert(sum == before + tolls[gate as int]) by {
                lemma_cost_fits(1, 1);
            }
        }

""",
    )
    .replace("price as int);\n", "price as int);\n        assert(count * price <= 250_000); // so it fits\n")
)
KEPT = """
proof fn is_its_own_specification(x: int) {
    assert(x + 0 == x);
}

proof fn under_way(x: int)
    ensures
        x * x >= 0,
{
    assert(x == x);
    admit();
}

} // verus!"""


def test_shrink_shows_a_patch_and_writes_only_when_told(tmp_path):
    wordy = changed(WORDY, "} // verus!", KEPT)
    task = write(tmp_path, {"tolls.rs": wordy})
    shown = cli("shrink", "tolls.rs", cwd=tmp_path)
    assert (shown.returncode, task.read_text()) == (0, wordy)
    assert "-            0 <= gate,\n" in shown.stdout
    assert "`under_way` may keep more than it needs: it holds an assumption or a placeholder" in shown.stderr
    assert cli("shrink", task, "--write").returncode == 0
    assert [line for line in touched(changed(TOLLS, "} // verus!", KEPT), task.read_text()) if line[2:]] == []


def test_shrink_leaves_a_least_proof_and_refuses_a_failing_one(tmp_path):
    task = write(tmp_path, {"least.rs": in_verus(FILLED), "failing.rs": BREAKAGES["a stale hint"][0]})
    finished = cli("shrink", task, "--write")
    assert (finished.returncode, task.read_text()) == (0, in_verus(FILLED))
    assert "nothing can go" in finished.stdout
    finished = cli("shrink", tmp_path / "failing.rs", "--write")
    assert (finished.returncode, (tmp_path / "failing.rs").read_text()) == (1, BREAKAGES["a stale hint"][0])
    assert "does not verify" in finished.stdout
