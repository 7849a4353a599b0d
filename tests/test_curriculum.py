"""Expert iteration: what a run holds out, that it survives kills, and where its searches can run."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import pytest
from support import COMMAND, FILL, FILLED, TESTS, VERUS, cli, in_verus, write

from verus_agent.agent.trace import Trace
from verus_agent.curriculum.export import export
from verus_agent.curriculum.grid import Entry, Manifest
from verus_agent.curriculum.plan import Plan
from verus_agent.curriculum.pools import gathered
from verus_agent.curriculum.record import Arm, Config, Metrics, Outcome, Result, Tally, read_config
from verus_agent.models import recipe
from verus_agent.models.ranker import stored

psutil = pytest.importorskip("psutil", reason="needs the `cluster` extra")
pytest.importorskip("matplotlib", reason="needs the `curriculum` extra")
pytestmark = pytest.mark.xdist_group("curriculum")
LOOPBACK = "127.0.0.1"


def config(**changes):
    counts = {"seed": 0, "per_round": 12, "test": 6, "attempts": 2, "max_runs": 2, "max_units": 9, "max_expansions": 1}
    paths = dict.fromkeys(("curated", "human", "inherit", "flags"), ())
    texts = dict.fromkeys(("versions", "tasks", "learner", "base"), "")
    return Config(**{**counts, **paths, **texts, "test_depths": (2,), "timeout": 1, "max_examples": None, **changes})


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    grid = ("--depth", "0-1", "--complexity", "1", "--per-cell", 6)
    assert cli("curriculum", "generate", *grid, "--out", folder).returncode == 0
    return folder


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.02)


def results(stage):
    return {path.name: path.stat().st_mtime_ns for path in stage.folder.glob("results/*.json")}


def exported(run, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    paths = run.glob("export/*")
    return {path.stem: datasets.Dataset.from_json(str(path), cache_dir=str(run / "cache")) for path in paths}


@pytest.mark.parametrize(("name", "has_repairs"), [("readings", True), ("lemmas", False)])
def test_every_exported_table_loads(name, has_repairs, tmp_path, monkeypatch):
    arm, [trace] = Arm(tmp_path), TESTS.glob(f"recorded/traces/{name}-*")
    arm.round(1).add(name, Result(name, None, 0, 1, Outcome(1, 1), [trace.name]), [trace.read_bytes()])
    arm.save(Metrics({1: Tally.of(arm.round(1).results)}))
    export(tmp_path)
    tables = exported(tmp_path, monkeypatch)
    assert tables.keys() == {"proofs", "steps", *["repairs"] * has_repairs}
    assert all(row["task"] != row["proof"] for row in tables["proofs"]) and all(tables["steps"]["step"])
    assert all(row["failure"] != row["step"] and row["diagnostic"] for row in tables.get("repairs", ()))


def test_rounds_avoid_whatever_is_like_a_held_out_task_and_vary_their_parameters():
    entries = [
        Entry(f"{family}{depth}_{number}", family, depth, number % 3, f"{family}{depth}{number // 2}")
        for family in "abc"
        for depth in range(3)
        for number in range(12)
    ]
    plan = Plan(config(), Path("grid"), entries, [])
    assert sorted((entry.family, entry.depth) for entry in plan.held_out) == sorted([("a", 2), ("b", 2), ("c", 2)] * 2)
    attempts = [attempt for number in range(1, 20) for attempt in plan.round(number)]
    assert not {attempt.entry.shape for attempt in attempts} & {entry.shape for entry in plan.held_out}
    assert len({attempt.name for attempt in attempts[:48]}) == 48
    assert len({attempt.settings.seed for attempt in attempts}) == len(attempts)
    assert len({attempt.settings.round_size for attempt in attempts}) == 3
    assert {attempt.settings.seed for attempt in plan.test()} == {0}
    assert {(entry.depth, entry.complexity) for entry in plan.shown} == {(1, 2)}
    assert {attempt.entry for attempt in plan.round(0)} == {*plan.shown}
    assert not any(attempt.witness for attempt in (*attempts, *plan.test()))


@pytest.mark.verus
def test_no_written_proof_of_a_held_out_task_is_learnt_from(tasks):
    plan = Plan(config(test=2, test_depths=(1,), human=(str(tasks / "proofs"),)), tasks, Manifest.read(tasks).tasks, [])
    learnt = {crate.root.stem for crate in gathered(plan).human}
    assert len(learnt) >= 8
    assert not learnt & {entry.name for entry in plan.held_out}


@pytest.mark.verus
def test_a_run_outlives_kills_and_ends_in_a_report_exports_and_a_ranker(tasks, tmp_path, monkeypatch):
    own, out = write(tmp_path, {"own/fill.rs": in_verus(FILLED)}), tmp_path / "run"
    sizes = ["--per-round=4", "--test=2", "--test-depth=1", "--curated", own.parent, "--attempts=1"]
    arguments = ["curriculum", "run", tasks, "--out", out, *sizes]
    arm, first = Arm(out), Arm(out).round(1)
    with subprocess.Popen([COMMAND, *arguments, "--rounds=2"], stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: results(first), process)
        assert "another command is at work" in cli(*arguments).stderr
        workers = [child for child in psutil.Process(process.pid).children() if "spawn_main" in str(child.cmdline())]
        workers[0].kill()
        wait_for(lambda: results(arm.round(2)), process)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    _, alive = psutil.wait_procs(children, timeout=5)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    before = results(first), results(arm.round(2))

    assert "began with seed = 0" in cli(*arguments, "--seed=1").stderr
    finished = cli(*arguments, "--rounds=2")
    assert finished.returncode == 0, finished.stderr
    assert results(first) == before[0] and results(arm.round(2)).items() > before[1].items()
    assert [(tally.attempts, tally.errors) for tally in arm.metrics.rounds.values()] == [(5, 0), (5, 0)]
    assert [result.outcome.solved for result in first.results if not result.entry] == [True]
    assert own.read_text() == in_verus(FILLED)
    assert arm.metrics.tests[2].attempts == 2 and arm.metrics.calibration
    assert list(stored.Manifest.read(arm.model(0)).pools) == ["human"]
    assert {"human", "history", "fresh"} < stored.Manifest.read(arm.model(2)).pools.keys()

    finished = cli(*arguments, "--rounds=1", "--control")
    control = Arm(out, is_control=True)
    assert "expert iteration  control" in finished.stdout
    assert results(control.round(1)).keys() == before[0].keys() and not list(control.folder.glob("model-*"))
    assert (out / "report.png").read_bytes().startswith(b"\x89PNG")

    tables = exported(out, monkeypatch)
    assert not {f"{result.task}.rs" for result in arm.test(2).results} & {*tables["proofs"]["file"]}

    task = write(tmp_path, {"task.rs": in_verus(FILL)})
    assert cli("prove", task, "--ranker", out).returncode == 0
    (out / "run.json").write_bytes(msgspec.json.encode(msgspec.structs.replace(read_config(out), format=99)))
    assert "from a later verus-agent" in cli("curriculum", "report", out).stderr


@contextlib.contextmanager
def dask(*arguments, cwd, **env):
    command = [sys.executable, TESTS / "loopback_dask.py", *arguments, "--host", LOOPBACK]
    command += ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
    cwd.mkdir()
    env = os.environ | env | {"TMPDIR": str(cwd)}
    with subprocess.Popen(command, cwd=cwd, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("Scheduler at" in line or "Registered to" in line for line in process.stderr)
            yield process
        finally:
            process.kill()


@pytest.mark.verus
def test_a_cluster_outlives_a_worker_and_refuses_another_verus(tasks, tmp_path):
    with contextlib.ExitStack() as stack:
        stack.enter_context(dask("scheduler", "--port=0", "--scheduler-file=../address", cwd=tmp_path / "scheduler"))
        while not (tmp_path / "address").exists():
            time.sleep(0.02)
        address = json.loads((tmp_path / "address").read_text())["address"]

        def worker(name, **env):
            return stack.enter_context(
                dask("worker", address, "--nthreads=1", "--no-nanny", cwd=tmp_path / name, **env)
            )

        doomed, _ = worker("first"), worker("second")
        arguments = ["curriculum", "run", tasks, "--control", "--per-round=6", "--test=0", "--scheduler", address]
        arguments += ["--out", tmp_path / "run"]
        stage = Arm(tmp_path / "run", is_control=True).round(1)
        with subprocess.Popen([COMMAND, *arguments, "--rounds=1"], stdout=subprocess.DEVNULL) as process:
            wait_for(lambda: results(stage), process)
            doomed.kill()
        assert process.returncode == 0
        assert [result.outcome.searched for result in stage.results] == [1] * 6
        assert all(Trace.load(path).searches for path in stage.traces)

        script = f'#!/bin/sh\n{VERUS.program} "$@" | sed s/0.2026/0.2025/'
        write(tmp_path, {"older": script}).chmod(0o755)
        worker("third", VERUS=str(tmp_path / "older"))
        finished = cli(*arguments, "--rounds=2")
        assert finished.returncode == 2
        assert "is refused: it has Verus 0.2025" in finished.stderr


@pytest.mark.verus
def test_a_language_model_is_tuned_from_the_first_in_each_round(tasks, tmp_path):
    random_models = pytest.importorskip("random_models", reason="needs the `model` extra")
    from verus_agent.models.devices import Device

    base, arm = random_models.saved("tiny", Device.choose(), tmp_path / "base"), Arm(tmp_path / "run")
    arguments = ["curriculum", "run", tasks, "--out", arm.run, "--learner=lm", "--per-round=2", "--test=0"]
    assert "needs --base" in cli(*arguments).stderr
    finished = cli(*arguments, "--base", base, "--rounds=2", "--max-expansions=1", "--answer-tokens=90")
    assert finished.returncode == 0, finished.stderr
    assert "Loading weights" not in finished.stderr
    taught = [recipe.Manifest.read(arm.model(number)).examples for number in range(3)]
    assert recipe.Manifest.read(arm.model(2)).recipe.answer_tokens == 90
    assert "proofsize" not in taught[0] and "proofsize" in taught[2]
    assert sum(taught[0].values()) < sum(taught[1].values()) < sum(taught[2].values())
    assert f"--model {arm.model(2)}" in finished.stdout
