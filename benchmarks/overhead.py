"""Times whole `prove` processes against one Verus run on the finished proof, and against the plain checker.

python benchmarks/overhead.py FOLDER [--plain N]

FOLDER holds one task in each `.rs` file. Run it with nothing else on the machine. It prints totals only.
"""

import argparse
import random
import shutil
import statistics
import tempfile
from pathlib import Path

from measuring import COMMAND, Cost, measure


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
