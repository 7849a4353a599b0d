"""Times whole `prove` processes against one Verus run on the finished proof, and against the plain checker.

python benchmarks/overhead.py FOLDER [--plain N]

FOLDER holds one task in each `.rs` file. Run it with nothing else on the machine. It prints totals only.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("verus-agent"))


@dataclass(frozen=True)
class Cost:
    succeeded: bool
    seconds: float
    megabytes: float


def resident_megabytes(root: int) -> float:
    """Of a process and all below it, from Linux's /proc."""
    try:
        pages = int(Path(f"/proc/{root}/statm").read_text().split()[1])
        children = [
            pid for task in Path(f"/proc/{root}/task").iterdir() for pid in (task / "children").read_text().split()
        ]
    except OSError:
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20 + sum(resident_megabytes(int(child)) for child in children)


def measure(*command: str | Path) -> Cost:
    started, peak = time.perf_counter(), 0.0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, resident_megabytes(process.pid))
        time.sleep(0.01)
    return Cost(process.returncode == 0, time.perf_counter() - started, peak)


def prove(task: Path, *options: str) -> tuple[Cost, Cost]:
    """The cost of `prove` on a copy, and of Verus on what it left."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(task, Path(folder, "task.rs"))
        return measure(COMMAND, "prove", copy, *options), measure("verus", "--crate-type=lib", copy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plain", type=int, default=0, metavar="N", help="compare the checkers on N solved tasks")
    arguments = parser.parse_args()
    costs = {task: prove(task) for task in sorted(arguments.folder.rglob("*.rs"))}
    solved = {task: pair for task, pair in costs.items() if pair[0].succeeded}
    ratios = [ours.seconds / theirs.seconds for ours, theirs in solved.values()]
    print(f"solved {len(solved)} of {len(costs)}")
    print(f"median seconds: prove {statistics.median(ours.seconds for ours, _ in solved.values()):.2f}", end=", ")
    print(f"Verus {statistics.median(theirs.seconds for _, theirs in solved.values()):.2f}")
    print(f"prove / Verus: median {statistics.median(ratios):.2f}", end=", ")
    print(f"90th percentile {statistics.quantiles(ratios, n=10)[-1]:.2f}")
    print(f"peak memory of the process tree: {max(ours.megabytes for ours, _ in costs.values()):.0f} MB")
    if arguments.plain:
        drawn = random.Random(0).sample(sorted(solved), arguments.plain)
        plain = {task: prove(task, "--checker=plain", "--timeout=3600")[0] for task in drawn}
        speedups = [cost.seconds / solved[task][0].seconds for task, cost in plain.items() if cost.succeeded]
        print(f"plain / switchboard over {len(speedups)} of {len(drawn)} tasks", end=": ")
        print(
            f"geometric mean {statistics.geometric_mean(speedups):.1f}, from {min(speedups):.1f} to {max(speedups):.1f}"
        )


if __name__ == "__main__":
    main()
