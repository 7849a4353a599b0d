"""`curriculum generate`, and the families behind it."""

import json
import signal
import subprocess
from dataclasses import replace
from random import Random

import pytest
from support import COMMAND, VERUS, cli, verifies

from verus_agent.curriculum.families.draft import Draft
from verus_agent.curriculum.generation import FAMILIES
from verus_agent.curriculum.grid import Manifest
from verus_agent.curriculum.screening import Verdict, screen

GRID = ("curriculum", "generate", "--depth", "2-3", "--complexity", "4", "--per-cell", 3, "--seed", 5)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("family", FAMILIES)
def test_depth_lengthens_the_proof_and_complexity_the_task(family):
    def sizes(depth, complexity):
        drafts = [family(Random(seed), depth, complexity) for seed in range(30)]
        return sum(len(draft.body) for draft in drafts), sum(len(draft.statement) for draft in drafts)

    steps = [sizes(depth, 3)[0] for depth in range(7)]
    assert steps == sorted(set(steps))
    assert sizes(2, 0)[1] < sizes(2, 4)[1] < sizes(2, 7)[1]


def test_tasks_that_differ_in_constants_and_variables_have_one_shape():
    draft = Draft("lemma", "x: int, y: int", [], ["x * 3 <= y + 7"], [])
    assert draft.shape == replace(draft, ensures=["y * 15 <= x + 2"]).shape
    assert draft.shape != replace(draft, ensures=["x + 3 <= y + 7"]).shape


@pytest.mark.verus
async def test_one_verus_run_tells_each_kind_of_draft():
    square = Draft(
        "lemma", "x: int", ["x > 1"], ["x * x > x"], ["+assert(x * x > x) by (nonlinear_arith) requires x > 1;"]
    )
    drafts = {
        Verdict.KEPT: square,
        Verdict.VACUOUS: replace(square, requires=["x > 1", "x < 0"]),
        Verdict.UNAIDED: replace(square, ensures=["x > 0"]),
        Verdict.UNPROVED: replace(square, ensures=["x * x < x"]),
    }
    assert await screen(VERUS, list(drafts.values())) == list(drafts)


@pytest.mark.verus
def test_each_task_fails_its_witness_holds_and_a_killed_run_ends_in_the_same_bytes(tmp_path):
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    finished = cli(*GRID, "--out", whole)
    assert finished.returncode == 0, finished.stderr
    assert "generated 6 of 6 tasks" in finished.stderr
    tasks = Manifest.read(whole).tasks
    assert [entry.depth for entry in tasks] == [2, 2, 2, 3, 3, 3]
    for entry in tasks[:3]:
        assert not verifies(entry.task(whole))
        assert cli("audit", entry.task(whole), entry.proof(whole)).returncode == 0

    command = [COMMAND, *map(str, GRID), "--jobs=1", "--out", killed]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("generated")
        process.send_signal(signal.SIGKILL)
    assert "unfinished" in cli("curriculum", "run", killed, "--out", tmp_path / "run").stderr
    assert "began with grid" in cli(*GRID, "--seed", 6, "--out", killed).stderr
    assert cli(*GRID, "--out", killed).returncode == 0
    assert contents(killed) == contents(whole)


@pytest.mark.verus
def test_nothing_is_written_over_and_bad_options_are_named(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "holds other files" in cli(*GRID, "--out", tmp_path).stderr
    assert list(contents(tmp_path).values()) == [b"mine"]
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 99}))
    assert "from a later verus-agent" in cli(*GRID, "--out", tmp_path).stderr
    for levels in ("7", "3-1", "one"):
        assert "range within 0-6" in cli(*GRID, "--depth", levels, "--out", tmp_path / "new").stderr
