"""Signals, crashes, hangs, full disks and other runs: nothing is lost, and nothing is left."""

import contextlib
import fcntl
import itertools
import os
import random
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import trio
from support import COMMAND, FILL, FILLED, RECORDED, TESTS, VERUS, in_verus, load, write

from verus_agent.agent.premises.library import vstd_lemmas
from verus_agent.agent.prover import Settings, prove_crate
from verus_agent.agent.schemas import schema as schema_module
from verus_agent.agent.schemas.store import Library
from verus_agent.verus_adapter import runner, solver, writeback
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.gate import Accepted
from verus_agent.verus_adapter.temporary import opened, sweep, temporary_folder
from verus_agent.verus_adapter.toolchain import Verus

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in Linux's /proc")
verus = pytest.mark.verus

OLD, NEW = in_verus(FILL), in_verus(FILLED)
REAL = ("--verus", VERUS and VERUS.program)  # the cache keeps no verdict of a stand-in
# Like Verus, each leaves a child behind that holds its pipes.
HANG = 'sleep 600 & echo $! $$ >> "$HERE/pids"; wait'
CRASH = 'sleep 600 & echo $! >> "$HERE/pids"; kill -s KILL $$'


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def sessions():
    """Of each live process."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, session = stat.read_bytes().rpartition(b")")[2].split()[:4]
            found |= {int(stat.parent.name): int(session)} if state != b"Z" else {}
    return found


class Machine:
    """A project with its own temporary folder and stores, and a Verus and a Z3 that can be made to fail."""

    def __init__(self, folder):
        self.folder, self.runs = folder, []
        self.file, self.temporary = write(folder, {"home/crate/fill.rs": OLD}), folder / "tëmp files"
        self.temporary.mkdir()
        homes = {
            "TMPDIR": self.temporary,
            "XDG_CACHE_HOME": folder / "home/cache",
            "VERUS_AGENT_CACHE": folder / "home/cache/results",
            "XDG_DATA_HOME": folder / "home/data",
        }
        self.env = os.environ | {name: str(path) for name, path in homes.items()} | {"HERE": str(folder)}
        self.program("verus", f'exec "{VERUS and VERUS.program}" "$@"')
        self.program("z3", f'exec "{VERUS and VERUS.z3}" "$@"')

    def program(self, name, script):
        write(self.folder, {name: f"#!/bin/sh\n{script}\n"}).chmod(0o755)

    def fail(self, script, *, in_gate=False):
        """The gate's run is the one that logs types and whose file has a measure."""
        version = """[ "$1" = --version ] && echo '{"verus": {"version": "9"}}' && exit"""
        test = 'case "$*" in *"--log vir"*) grep -q "decreases " "$root";; *) false;; esac' if in_gate else "true"
        real = f'exec "{VERUS and VERUS.program}" "$@"'
        self.program("verus", f"{version}\nfor root; do :; done\nif {test}; then {script}; fi\n{real}")

    def start(self, *options, within=(), **env):
        command = [*within, COMMAND, "prove", self.file, "--verus", self.folder / "verus", "--max-runs=3", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.runs.append(subprocess.Popen(command, env=self.env | env, start_new_session=True, **pipes))
        return self.runs[-1]

    def prove(self, *options, **more):
        run = self.start(*options, **more)
        said = run.communicate(timeout=300)[0]
        assert "Traceback" not in said, said
        return run.returncode, said

    @property
    def failing(self):
        """The processes that the stand-ins have started."""
        return [int(pid) for path in self.folder.glob("pids") for pid in path.read_text().split()]

    def processes(self):
        ours = {run.pid for run in self.runs}
        return [pid for pid, session in sessions().items() if session in ours or pid in self.failing]

    def assert_left(self, text):
        wait_until(lambda: not self.processes())
        assert [*self.temporary.iterdir(), *self.folder.rglob("*.tmp")] == []
        assert {path: path.read_text() for path in self.file.parent.iterdir()} == {self.file: text}


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path)
    yield made
    for run in made.runs:
        run.kill()
        run.communicate()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_verus_hangs(machine, number):
    machine.fail(HANG)
    run = machine.start()
    wait_until(lambda: machine.failing)
    os.killpg(run.pid, number)  # as a terminal does
    assert run.wait() == (-number if number == signal.SIGKILL else 128 + number)
    if number == signal.SIGKILL:
        wait_until(lambda: not machine.processes())
        assert any(machine.temporary.iterdir())
        machine.prove("--function=absent")
    machine.assert_left(OLD)


@pytest.mark.parametrize(
    ("script", "limit", "message"),
    [(CRASH, "", "it was ended by signal 9"), (HANG, "1", "Verus did not finish in 1 s"), (HANG, "soon", "not `soon`")],
)
def test_the_first_run_crashes_or_hangs(machine, script, limit, message):
    machine.fail(script)
    status, said = machine.prove(VERUS_AGENT_RUN_TIMEOUT=limit)
    assert (status, message in said) == (2, True), said
    machine.assert_left(OLD)


async def test_a_run_for_the_switchboard_hangs(machine, monkeypatch):
    machine.fail(HANG)
    monkeypatch.setenv("HERE", str(machine.folder))
    monkeypatch.setenv("VERUS_AGENT_RUN_TIMEOUT", "0.2")
    crate = load(machine.file)
    with pytest.raises(ToolError, match="did not finish"):
        await runner.Runner(Verus(machine.folder / "verus"), crate, Jobs(1)).lower(Patch(crate.sources), [""])
    machine.assert_left(OLD)


@verus
def test_the_gates_run_crashes(machine):
    machine.fail(CRASH, in_gate=True)
    status, said = machine.prove()
    assert (status, "Verus stopped without a result" in said) == (2, True), said
    machine.assert_left(OLD)


@verus
async def test_the_gates_run_hangs(machine, monkeypatch):
    machine.fail(HANG, in_gate=True)
    monkeypatch.setenv("HERE", str(machine.folder))
    limits = itertools.chain([300, 300], itertools.repeat(0.3))  # the first run, the switchboard's, and the rest
    monkeypatch.setattr(runner, "_longest_run", lambda _: next(limits))
    hanging = runner.Runner(Verus(machine.folder / "verus"), load(machine.file), Jobs(1))
    report = await prove_crate(hanging, Settings(max_runs=1))
    assert (report.accepted, report.verifies, bool(machine.failing)) == (None, False, True)
    machine.assert_left(OLD)


KILLED_Z3 = """
import subprocess, sys
z3 = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, bufsize=0)
for line in sys.stdin.buffer:
    z3.stdin.write(line)
    if b"(check-sat" in line:
        break
z3.kill()
"""


@verus
def test_z3_is_killed_in_a_query(machine):
    killer = shlex.join([sys.executable, "-c", KILLED_Z3, VERUS.z3])
    machine.program("z3", f'mkdir "$HERE/killed" 2>/dev/null && exec {killer} "$@"\nexec "{VERUS.z3}" "$@"')
    status, said = machine.prove()
    assert (status, (machine.folder / "killed").exists()) == (0, True), said
    machine.assert_left(NEW)


@verus
def test_the_z3_of_verus_is_killed_in_a_query(machine):
    machine.program("z3", f'exec {shlex.join([sys.executable, "-c", KILLED_Z3, VERUS.z3])} "$@"')
    status, said = machine.prove(VERUS_Z3_PATH=str(machine.folder / "z3"))
    assert (status, "Verus stopped without a result" in said) == (2, True), said
    machine.assert_left(OLD)


async def test_z3_hangs(machine, monkeypatch):
    machine.program("z3", HANG)
    monkeypatch.setenv("HERE", str(machine.folder))
    monkeypatch.setattr(solver, "_GRACE_SECONDS", 0.1)
    async with solver.open_solver(str(machine.folder / "z3")) as z3:
        await trio.to_thread.run_sync(wait_until, lambda: machine.failing)
        with pytest.raises(solver.SolverError, match="does not answer"):
            await z3.ask("(check-sat)")
    machine.assert_left(OLD)


def on_small_disk(script, *arguments):
    """A prefix that runs a command in a shell that may mount file systems of its own."""
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    probe = subprocess.run(shlex.join([*prefix, 'mount -t tmpfs none "$0"', *map(str, arguments)]), shell=True)
    if probe.returncode:
        pytest.skip("this user may not mount a file system")
    return [*prefix, script, *arguments]


@verus
def test_the_temporary_folder_fills_up(machine):
    script = 'mount -t tmpfs -o size=16k none "$0" && "$@"; echo "status $?, left: [$(ls -A "$0")]"'
    _, said = machine.prove(within=on_small_disk(script, machine.temporary))
    assert (said.endswith("status 2, left: []\n"), "no space is left in" in said) == (True, True), said
    machine.assert_left(OLD)


@verus
def test_the_disk_with_the_crate_and_the_stores_is_full(machine):
    script = """cp -r "$0" "$HERE/before" && mount -t tmpfs -o size=64k none "$0" && cp -r "$HERE/before/." "$0" || exit
        cat /dev/zero > "$0/filler" 2> /dev/null; "$@"; echo "status $?"; cp -r "$0" "$HERE/after" """
    _, said = machine.prove(*REAL, within=on_small_disk(script, machine.folder / "home"))
    assert said.endswith("No space left on device, so no proof was written\nstatus 2\n"), said
    assert {path.name: path.read_text() for path in (machine.folder / "after/crate").iterdir()} == {"fill.rs": OLD}
    machine.assert_left(OLD)


def test_the_output_has_no_room():
    with Path("/dev/full").open("w") as full:
        command = [COMMAND, "library", "export", "--library", RECORDED / "library-1.sqlite"]
        finished = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (finished.returncode, finished.stderr.splitlines()[-1]) == (2, "error: [Errno 28] No space left on device")


@verus
def test_an_edit_during_the_search_and_then_damaged_stores(machine):
    machine.fail(f'echo "// mine" >> "{machine.file}"', in_gate=True)
    status, said = machine.prove()
    assert (status, "fill.rs changed during the search" in said) == (2, True), said
    machine.assert_left(OLD + "// mine\n")
    machine.file.write_text(OLD)
    for kind in ("proof", "verified"):
        stored = [path for path in (machine.folder / "home/cache").rglob("*") if path.is_file()]
        assert any(path.name.startswith(kind) for path in stored)
        for path in [*stored, machine.folder / "library"]:
            path.write_bytes(random.Random(0).randbytes(5000))
        status, said = machine.prove("--library", machine.folder / "library", *REAL)
        assert (status, "cannot use the schema library" in said) == (0, kind == "proof"), said
        machine.assert_left(NEW)


def damaged(content, count):
    rng, used = random.Random(0), [at for at, byte in enumerate(content) if byte]
    for _ in range(count):
        at = rng.choice(used)
        yield content[:at] + (b"" if rng.random() < 0.1 else rng.randbytes(1) + content[at + 1 :])


def test_any_damage_to_the_library_is_a_tool_error(tmp_path):
    library, refused = Library(tmp_path / "library"), 0
    library.add(Library(RECORDED / "library-1.sqlite").schemas())
    for content in damaged(library.path.read_bytes(), 300):
        library.path.write_bytes(content)
        try:
            found = library.schemas()
        except ToolError:
            refused += 1
        else:
            assert all(schema.lemma and schema.meaning for schema in found)
    assert refused


def test_a_sound_schema_is_not_parsed_until_it_is_used(tmp_path, monkeypatch):
    library, stored = Library(tmp_path / "library"), Library(RECORDED / "library-1.sqlite").schemas()
    library.add(stored)
    monkeypatch.setattr(schema_module, "parse_function", pytest.fail)
    assert library.schemas() == stored


def test_a_damaged_index_of_vstd_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    program = write(tmp_path, {"verus": "", "vstd/vstd.rs": in_verus("pub proof fn l(a: int) ensures a <= a {}")})
    [lemma], [index] = vstd_lemmas.__wrapped__(Verus(program)), (tmp_path / "cache/verus-agent").iterdir()
    for content in damaged(index.read_bytes(), 50):
        index.write_bytes(content)
        assert vstd_lemmas.__wrapped__(Verus(program)) == [lemma]


@verus
def test_two_runs_at_once(machine):
    meet = 'echo $$ >> "$HERE/pids"; while [ $(wc -l < "$HERE/pids") -lt 2 ]; do sleep 0.05; done'
    machine.fail(meet, in_gate=True)
    for run in [machine.start(), machine.start()]:
        said = run.communicate(timeout=300)[0]
        assert (run.returncode, "warning" in said) == (0, False), said
    machine.assert_left(NEW)


def accepted(*paths, text=b"new"):
    return Accepted(dict.fromkeys(paths, text), True, {}, ())


def test_a_run_waits_for_another_that_writes_and_keeps_its_proof(tmp_path, monkeypatch):
    crate = load(write(tmp_path, {"lib.rs": "old"}))
    with opened(tmp_path) as theirs:
        fcntl.flock(theirs, fcntl.LOCK_EX)
        monkeypatch.setattr(
            time, "sleep", lambda _: (crate.root.write_text("theirs"), fcntl.flock(theirs, fcntl.LOCK_UN))
        )
        with pytest.raises(ToolError, match="changed during the search"):
            writeback.write(crate, accepted(crate.root))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (lambda folder: (folder / "b/mod.rs").chmod(0o444), "read-only"),
        (lambda folder: (folder / "data").write_text("edited"), "data changed"),
        (lambda folder: (folder / "data").unlink(), "data changed"),
        (lambda folder: [(folder / "c.rs").unlink(), (folder / "c.rs").symlink_to("a.rs")], "are one file"),
    ],
)
def test_one_file_in_the_way_stops_every_write(tmp_path, mishap, message):
    files = {"lib.rs": 'mod a; mod b; mod c; include!("data");'} | dict.fromkeys(
        ["a.rs", "b/mod.rs", "c.rs", "data"], "old"
    )
    crate, paths = load(write(tmp_path, files)), [tmp_path / "a.rs", tmp_path / "b/mod.rs"]
    mishap(tmp_path)
    with pytest.raises(ToolError, match=message):
        writeback.write(crate, accepted(*paths))
    assert ([path.read_text() for path in paths], list(tmp_path.rglob("*.tmp"))) == (["old", "old"], [])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can own another's file")
def test_a_file_keeps_its_owner_and_gets_a_new_time(tmp_path):
    root = write(tmp_path, {"lib.rs": "old"})
    os.chown(root, 1234, 567)
    os.utime(root, (0, 0))
    writeback.write(load(root), accepted(root))
    assert (root.stat().st_uid, root.stat().st_gid, root.stat().st_mtime > 0) == (1234, 567, True)


KILLED_WRITES = """
import itertools, os, pathlib, sys
from verus_agent.verus_adapter import writeback, crate, gate
root = pathlib.Path(sys.argv[1])
loaded = crate.Crate.load(root, crate.standalone(root, ()))
paths = list(loaded.sources)[1:]
for fatal in itertools.count():
    for path in paths:
        path.write_text("old")
    if not os.fork():
        events = itertools.count()
        sys.addaudithook(lambda *_: next(events) == fatal and os.kill(os.getpid(), 9))
        writeback.write(loaded, gate.Accepted(dict.fromkeys(paths, b"new"), True, {}, ()))
        os._exit(0)
    status = os.wait()[1]
    writeback.sweep_beside(loaded)
    print(*(path.read_text() for path in paths), len(list(root.parent.rglob("*"))), status)
    if status != 9:
        break
"""


def test_a_kill_before_each_step_of_a_write(tmp_path):
    root = write(tmp_path, {"lib.rs": "mod a; mod b;", "a.rs": "old", "b/mod.rs": "old"})
    states = subprocess.check_output([sys.executable, "-c", KILLED_WRITES, root], text=True).splitlines()
    assert list(dict.fromkeys(states)) == ["old old 4 9", "new old 4 9", "new new 4 9", "new new 4 0"]


def test_only_our_own_dead_folders_are_swept(tmp_path):
    dead, link = (tmp_path / f"verus-agent-{digit * 16}.tmp" for digit in "01")
    kept = write(tmp_path, {"verus-agent-main/README.md": "", f"{dead.name}/src/lib.rs": ""})
    link.symlink_to(kept.parent)
    with temporary_folder(tmp_path) as live:
        sweep(tmp_path)
        assert (set(tmp_path.iterdir()), kept.exists()) == ({live, link, kept.parent}, True)


@verus
@pytest.mark.skipif(not (TESTS.parent / "benchmarks").is_dir(), reason="needs the benchmarks folder")
def test_a_few_seeded_kills():
    finished = subprocess.run(
        [sys.executable, TESTS.parent / "benchmarks/kills.py", "--kills=2"], capture_output=True, text=True
    )
    assert finished.stdout.startswith("2 kills, 0 faults"), finished.stdout + finished.stderr
