"""`verus-agent prove` as a user runs it."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest
from support import COMMAND, EXAMPLES, FILL, FILLED, VERUS, WRONG, cli, in_verus, verifies, write

verus = pytest.mark.verus


@verus
def test_the_proof_reads_well_and_a_second_run_changes_nothing(tmp_path):
    file = write(tmp_path, {"fill.rs": in_verus(FILL)})
    assert cli("prove", file).returncode == 0
    assert file.read_text() == in_verus(FILLED)
    written = file.stat().st_mtime_ns
    assert cli("prove", "--check", file).returncode == cli("prove", file).returncode == 0
    assert file.stat().st_mtime_ns == written


@verus
def test_the_readme_shows_what_prove_writes(tmp_path):
    file = shutil.copy(EXAMPLES / "readings.rs", tmp_path)
    assert cli("prove", file).returncode == 0
    shown = (EXAMPLES.parent / "README.md").read_text().split("```diff\n")[1].split("```")[0].splitlines(True)
    assert "".join(line[1:] for line in shown if line[0] != "+") in (EXAMPLES / "readings.rs").read_text()
    assert "".join(line[1:] for line in shown if line[0] != "-") in (tmp_path / "readings.rs").read_text()


@verus
@pytest.mark.parametrize("text", [WRONG, FILL.replace("i < n", "i <= n"), FILL.replace("i += 1;", "")])
def test_a_false_contract_or_a_bug_changes_nothing(tmp_path, text):
    file = write(tmp_path, {"wrong.rs": in_verus(text)})
    assert cli("prove", file).returncode == 1
    assert file.read_text() == in_verus(text)


@verus
def test_one_function_is_written_while_another_fails(tmp_path):
    file = write(tmp_path, {"two.rs": in_verus(WRONG + FILL)})
    finished = cli("prove", "two.rs", cwd=tmp_path)
    assert finished.returncode == 1
    assert file.read_text() == in_verus(WRONG + FILLED)
    assert finished.stdout.rpartition(" in ")[0] == (
        "proved: fill  two.rs:18:1\n"
        "error: postcondition not satisfied\n"
        "  --> two.rs:7:9\n"
        "   |\n"
        " 7 |         cells.len() == n + 1,\n"
        "   |         ^^^^^^^^^^^^^^^^^^^^ failed this postcondition\n"
        "...\n"
        "15 |     cells\n"
        "   |     ----- at the end of the function body\n"
        "   = note: no proof found for `overfill`, which is unchanged\n"
        "   = note: `cells.len() == n + 1` looks false for n = 0, where the result seems to be vec![]\n"
        "   = invariant that holds: i <= n\n"
        "   = invariant that holds: cells.len() == i\n"
        "   = invariant that holds: cells.len() <= i\n"
        "   = invariant that holds: cells.len() >= i\n"
        "   = invariant that holds: forall|k: int| 0 <= k < i ==> cells[k] == 7\n"
        "\n"
        "1 function proved (5 lines added); 1 function unproved"
    )


@verus
def test_a_proof_names_the_unproved_callee_that_it_rests_on(tmp_path):
    caller = FILL.replace("    cells\n}", "    overfill(0);\n    cells\n}")
    finished = cli("prove", write(tmp_path, {"given.rs": in_verus(WRONG + caller)}), "--function", "fill")
    assert finished.returncode == 1
    assert "proved: fill, given overfill" in finished.stdout
    assert "not attempted for `overfill`" in finished.stdout


@verus
def test_the_diff_applies_with_git_and_writes_nothing(tmp_path):
    files = {"my crate/lib.rs": "mod a;", "my crate/a.rs": in_verus(FILL).rstrip()}
    write(tmp_path, files)
    finished = cli("prove", "my crate", "--diff", cwd=tmp_path)
    assert finished.returncode == cli("prove", "my crate", "--check", cwd=tmp_path).returncode == 1
    assert (tmp_path / "my crate/a.rs").read_text() == files["my crate/a.rs"]
    subprocess.run(["git", "apply"], input=finished.stdout, text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "my crate/a.rs").read_text() == in_verus(FILLED).rstrip()


@verus
@pytest.mark.parametrize("name", ["-a.b c.rs", "zähler.rs", "rustc.rs"])
def test_files_as_people_save_and_name_them(tmp_path, name):
    def saved(text):
        return ("\ufeff// Zähler ✓\n" + in_verus(text)).replace("    ", "\t").replace("\n", "\r\n").rstrip().encode()

    file = write(tmp_path, {name: saved(FILL)})
    assert cli("prove", f"./{name}", cwd=tmp_path).returncode == 0
    assert file.read_bytes() == saved(FILLED)


@verus
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("push(7)", "push(true)"), "error[E0308]: mismatched types"),
        (("i += 1;", "i += (1;"), "mismatched closing delimiter"),
        (("    cells\n", "    let moved = cells;\n    cells\n"), "use of moved value"),
    ],
)
def test_code_that_does_not_compile_gets_the_compilers_message(tmp_path, change, message):
    text = in_verus(FILL.replace(*change))
    file = write(tmp_path, {"broken.rs": text})
    finished = cli("prove", file)
    assert (finished.returncode, file.read_text()) == (2, text)
    assert message in finished.stderr


@verus
def test_flags_reach_verus(tmp_path):
    file = write(tmp_path, {"gated.rs": in_verus("#[cfg(on)]" + FILL)})
    assert cli("prove", file).returncode == 0
    assert file.read_text() == in_verus("#[cfg(on)]" + FILL)
    assert cli("prove", file, "--", "--cfg", "on", "--num-threads", "1", "--rlimit=5").returncode == 0
    assert file.read_text() == in_verus("#[cfg(on)]" + FILLED)


@verus
@pytest.mark.parametrize(
    "files",
    [
        {
            "lib.rs": "#![verifier::exec_allows_no_decreases_clause]\nmod a;",
            "a.rs": in_verus("fn serve() { loop { } }"),
        },
        {"lib.rs": in_verus("fn serve() { #[cfg(never)] loop { } }")},
    ],
)
def test_a_loop_that_needs_no_measure_gets_none(tmp_path, files):
    write(tmp_path, files)
    assert cli("prove", "--check", tmp_path).returncode == 0


@verus
def test_the_plain_checker_takes_over_when_z3_cannot_be_found(tmp_path):
    file = write(tmp_path, {"fill.rs": in_verus(FILL), "verus": f'#!/bin/sh\nexec "{VERUS.program}" "$@"\n'})
    (tmp_path / "verus").chmod(0o755)
    folders = [folder for folder in os.get_exec_path() if not shutil.which("z3", path=folder)]
    finished = cli(
        "prove", file, "--verus", tmp_path / "verus", "--timeout=300", env={"PATH": os.pathsep.join(folders)}
    )
    assert (finished.returncode, file.read_text()) == (0, in_verus(FILLED))


@verus
def test_a_signal_leaves_no_folder_behind(tmp_path):
    file, scratch = write(tmp_path, {"fill.rs": in_verus(FILL)}), tmp_path / "tmp"
    scratch.mkdir()
    process = subprocess.Popen([COMMAND, "prove", file], env=os.environ | {"TMPDIR": str(scratch)})
    while not any(scratch.glob("verus-agent-*")):
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 128 + signal.SIGTERM
    assert (list(scratch.iterdir()), file.read_text()) == ([], in_verus(FILL))


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exit 0", "Verus stopped without a result"),
        (
            "echo 'thread panicked at x: unexpected verus diagnostic item' >&2; exit 101",
            "vstd does not match Verus 9",
        ),
    ],
)
def test_a_broken_verus_is_a_tool_error(tmp_path, script, message):
    version = """[ "$1" = --version ] && echo '{"verus": {"version": "9"}}' && exit"""
    file = write(tmp_path, {"fill.rs": in_verus(FILL), "verus": f"#!/bin/sh\n{version}\n{script}\n"})
    (tmp_path / "verus").chmod(0o755)
    finished = cli("prove", file, "--verus", tmp_path / "verus")
    assert (finished.returncode, message in finished.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.rs"], "does not exist"),
        (["."], "holds no Cargo.toml, lib.rs or main.rs"),
        (["fill.rs", "--function", "ill"], "no function named `ill`"),
        (["fill.rs", "--diff", "--check"], "not both"),
        (["fill.rs", "--verus", "nowhere"], "--verus names nowhere"),
    ],
)
def test_usage_errors_name_their_cause(tmp_path, arguments, message):
    write(tmp_path, {"fill.rs": in_verus(FILL)})
    finished = cli("prove", *arguments, cwd=tmp_path)
    assert (finished.returncode, message in finished.stderr) == (2, True)


@verus
def test_bench_counts_keeps_and_resumes(tmp_path):
    write(tmp_path / "tasks", {"easy/fill.rs": in_verus(FILL), "hard/wrong.rs": in_verus(WRONG)})
    first = cli("bench", "tasks", "--out", "out", cwd=tmp_path)
    assert [line.split()[:2] for line in first.stdout.splitlines()[1:4]] == [
        ["easy", "1/1"],
        ["hard", "0/1"],
        ["total", "1/2"],
    ]
    assert (tmp_path / "tasks/easy/fill.rs").read_text() == in_verus(FILL)
    assert verifies(tmp_path / "out/proofs/easy/fill.rs")
    record = json.loads((tmp_path / "out/record.json").read_text())
    assert (record["format"], record["tasks"]["easy/fill.rs"]["verus_runs"]) == (1, 3)
    write(tmp_path / "tasks", {"hard/wrong.rs": in_verus(FILL)})
    second = cli("bench", "tasks", "--out", "out", cwd=tmp_path)
    assert ("fill.rs" in second.stderr, "2/2" in second.stdout) == (False, True)
    assert cli("bench", "tasks", "--out", "out", "--seed", "1", cwd=tmp_path).returncode == 2
