"""Kills `prove` at seeded moments, and checks the files, the processes and what the next run leaves.

nice python benchmarks/kills.py [--kills 100] [--seed 0]

The crate has proofs to write in three files in two folders. An undisturbed run gives the accepted texts. A clock seldom
hits the few milliseconds of writing, so every other kill comes just before a drawn file operation of the run: half of
those among all, and half among those in the crate. It needs Linux, to adopt and count the orphans.
"""

import argparse
import ctypes
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
GRACE_SECONDS = 5
FUNCTION = """use vstd::prelude::*;

verus! {

pub fn NAME(n: usize) -> (done: usize)
    ensures
        done == n,
{
    let mut done = 0;
    while done < n {
        done += 1;
    }
    done
}

} // verus!
"""
FILES = {
    "lib.rs": "mod near;\nmod far;\n" + FUNCTION.replace("NAME", "first"),
    "near.rs": FUNCTION.replace("NAME", "second"),
    "far/mod.rs": FUNCTION.replace("NAME", "third"),
}
# The real command line. It logs each operation that changes the disk or starts a process, and dies before one of them.
LAUNCHER = """
import os, sys
log, fatal = os.open(sys.argv.pop(1), os.O_WRONLY | os.O_CREAT), sys.argv.pop(1)
counts, crate = {"any": 0, "crate": 0}, sys.argv[2]
EVENTS = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.chmod", "os.chown", "os.utime", "fcntl.flock",
          "shutil.rmtree", "subprocess.Popen", "sqlite3.connect"}
def watch(event, arguments):
    if event in EVENTS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        for kind in ["any"] + ["crate"] * str(arguments[0]).startswith(crate):
            counts[kind] += 1
            os.write(log, f"{kind} ".encode())
            if f"{kind} {counts[kind]}" == fatal:
                os.kill(os.getpid(), 9)
from verus_agent.cli.main import main
sys.dont_write_bytecode = True
sys.addaudithook(watch)
main()
"""


class Trial:
    """A fresh crate, with its own temporary, cache and data folders."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.crate = folder, folder / "crate"
        for name, text in FILES.items():
            (self.crate / name).parent.mkdir(parents=True, exist_ok=True)
            (self.crate / name).write_text(text)
        (folder / "tmp").mkdir()
        homes = {
            "TMPDIR": "tmp",
            "XDG_CACHE_HOME": "cache",
            "VERUS_AGENT_CACHE": "cache/results",
            "XDG_DATA_HOME": "data",
        }
        self.env = os.environ | {name: str(folder / home) for name, home in homes.items()}

    def prove(self, seconds: float | None = None, fatal: str = "") -> int:
        command = [
            sys.executable,
            "-c",
            LAUNCHER,
            self.folder / "log",
            fatal,
            "prove",
            self.crate,
            "--max-runs=20",
            "-j1",
        ]
        with subprocess.Popen(command, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                return process.wait(seconds)
            except subprocess.TimeoutExpired:
                process.kill()
                return process.wait()

    @property
    def texts(self) -> dict[str, str]:
        return {name: (self.crate / name).read_text() for name in FILES}

    @property
    def litter(self) -> list[Path]:
        expected = {self.crate / part for name in FILES for part in (name, *Path(name).parents)}
        stray = [path for path in self.crate.rglob("*") if path not in expected]
        return [*stray, *(self.folder / "tmp").iterdir(), *self.folder.glob("[cd]a*/**/*.tmp")]


def orphans_end() -> bool:
    deadline = time.monotonic() + GRACE_SECONDS
    try:
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.01)
    except ChildProcessError:
        return True
    return False


def kill(trial: Trial, moment: float | str, accepted: dict[str, str]) -> tuple[list[str], list[str]]:
    """What the kill met with, and the faults. No findings if the run ended first."""
    status = trial.prove(fatal=moment) if isinstance(moment, str) else trial.prove(moment)
    if status == 0:
        return [], []
    texts, checks = trial.texts, {"it ended in another way": status == -signal.SIGKILL}
    checks["a process outlived it"] = orphans_end()
    checks["a file is neither old nor accepted"] = all(texts[name] in (FILES[name], accepted[name]) for name in FILES)
    findings = [f"{sum(texts[name] != FILES[name] for name in FILES)} of {len(FILES)} files written"]
    findings += {f"left a folder in {path.relative_to(trial.folder).parts[0]}" for path in trial.litter}
    checks["the next run failed"] = trial.prove() == 0
    checks["the next run wrote another text"] = trial.texts == accepted
    checks[f"the next run left {trial.litter}"] = not trial.litter
    checks["the next run left a process"] = orphans_end()
    return findings, [fault for fault, passed in checks.items() if not passed]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("cannot adopt orphans")
    with tempfile.TemporaryDirectory() as folder:
        reference, started = Trial(Path(folder).resolve()), time.monotonic()
        if reference.prove() or any(reference.texts[name] == FILES[name] for name in FILES):
            sys.exit("the undisturbed run did not prove every file")
        seconds, accepted = time.monotonic() - started, reference.texts
        operations = Counter((reference.folder / "log").read_text().split())
    rng, tally, kills, faults = random.Random(arguments.seed), Counter[str](), 0, 0
    while kills < arguments.kills:
        kind = ("clock", "crate", "clock", "any")[kills % 4]
        moment = rng.uniform(0, seconds) if kind == "clock" else f"{kind} {rng.randint(1, operations[kind])}"
        with tempfile.TemporaryDirectory() as folder:
            findings, found = kill(Trial(Path(folder).resolve()), moment, accepted)
        kills, faults = kills + bool(findings), faults + len(found)
        tally.update(findings)
        for fault in found:
            print(f"kill {kills}, at {moment}: {fault}", flush=True)
    print(f"{kills} kills, {faults} faults")
    for finding, count in sorted(tally.items()):
        print(f"{count:5}  {finding}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
