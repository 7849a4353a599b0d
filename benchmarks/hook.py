"""Times the hook on an unchanged crate that verified before, against one Verus run on a small file.

    python benchmarks/hook.py [--runs N] [--cargo] [--pre-commit]

`--cargo` also times the example cargo crate, and builds vstd for it. `--pre-commit` has real pre-commit install
this checkout's last commit from its git URL, which fetches our dependencies, and makes the two commits with it.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from verus_agent.verus_adapter.toolchain import find_verus

PROJECT = Path(__file__).resolve().parent.parent
COMMAND = str(Path(sys.executable).with_name("verus-agent"))
PRE_COMMIT = [sys.executable, "-m", "pre_commit"]
GIT = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
SMALL = "use vstd::prelude::*;\n\nverus! {\n\nfn next(n: u8) -> u8 requires n < 9 { n + 1 }\n\n}\n"


def run(command: Sequence[str], folder: Path, status: int = 0) -> str:
    finished = subprocess.run(command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if finished.returncode != status:
        sys.exit(f"{' '.join(command)} gave status {finished.returncode}, not {status}:\n{finished.stdout}")
    return finished.stdout


def commit_twice(folder: Path) -> None:
    """The first commit must be stopped with its proofs filled in, and the second must pass."""
    run([*GIT, "add", "."], folder)
    stopped = run([*GIT, "commit", "-m", "unproved"], folder, status=1)
    if "proofs were written" not in stopped:
        sys.exit(stopped)
    run([*GIT, "add", "."], folder)
    run([*GIT, "commit", "-m", "proved"], folder)


def with_pre_commit(folder: Path) -> None:
    hooks = [{"id": "verus-agent", "args": ["--seconds=120"]}, {"id": "verus-agent-check"}]
    repo = {"repo": PROJECT.as_uri(), "rev": run(["git", "rev-parse", "HEAD"], PROJECT).strip(), "hooks": hooks}
    (folder / ".pre-commit-config.yaml").write_text(json.dumps({"repos": [repo]}))
    run([*PRE_COMMIT, "install", "--install-hooks"], folder)
    if list(Path(os.environ["PRE_COMMIT_HOME"]).rglob("site-packages/torch")):
        sys.exit("the hook installed torch")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--cargo", action="store_true")
    parser.add_argument("--pre-commit", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        top = Path(name).resolve()
        os.environ.update(VERUS_AGENT_CACHE=f"{top}/cache", XDG_DATA_HOME=f"{top}/data", PRE_COMMIT_HOME=f"{top}/hooks")
        (top / "small.rs").write_text(SMALL)
        cases = {"Verus on a small file": ([str(find_verus().program), "--crate-type=lib", "small.rs"], top)}
        for case in ["one file", *["cargo crate"] * options.cargo, *["under pre-commit"] * options.pre_commit]:
            folder, file = top / case, "src/totals.rs" if case == "cargo crate" else "readings.rs"
            if case == "cargo crate":
                shutil.copytree(PROJECT / "examples/ledger", folder, ignore=shutil.ignore_patterns("target"))
            else:
                folder.mkdir()
                shutil.copy(PROJECT / "examples" / file, folder)
            (folder / ".gitignore").write_text("target\n")
            run([*GIT, "init"], folder)
            if case == "under pre-commit":
                with_pre_commit(folder)
                cases[f"hook, {case}"] = [*PRE_COMMIT, "run", "verus-agent", "--files", file], folder
            else:
                run([COMMAND, "hook", "install", "--seconds=120"], folder)
                cases[f"hook, {case}"] = [COMMAND, "hook", "run", file], folder
            commit_twice(folder)
        seconds: dict[str, list[float]] = {case: [] for case in cases}
        for _ in range(options.runs + 1):  # in turns, so that other load falls on all alike; the first warms up
            for case, (command, folder) in cases.items():
                started = time.perf_counter()
                run(command, folder)
                seconds[case].append(time.perf_counter() - started)
    medians = {case: statistics.median(times[1:]) for case, times in seconds.items()}
    for case, median in medians.items():
        print(f"{case:24} {median:6.3f} s {median / medians['Verus on a small file']:5.0%}")


if __name__ == "__main__":
    main()
