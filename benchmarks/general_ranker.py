"""Trains a ranker for real code, as WORK/run. benchmarks/transfer.py measures it.

python benchmarks/general_ranker.py TRAIN TRAIN_PROOFS VSTD RUN WORK

TRAIN has the `train` tasks in the folders verus-bench and verusage, and TRAIN_PROOFS the published proofs of all
`train` tasks. VSTD is vstd's source, and RUN a finished `curriculum run`. What WORK already holds is not done again.
"""

import subprocess
import sys
from pathlib import Path

import click
import trio

from verus_agent.agent.reprove import Reprover
from verus_agent.cli.bench_record import keep
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.locate import Located
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.strip import strip
from verus_agent.verus_adapter.toolchain import find_verus

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_VSTD_FLAGS = ("--is-vstd", *(f'--cfg=feature="{name}"' for name in ("std", "alloc", "nonzero_internals")))
_HELD_OUT = 100  # of the functions that `bench --strip --seed 0` draws; its sample of 60 ends at the 81st
_SEARCHED = {"verusage": 200, "verus-bench": 76}
_BUDGET = ("--max-runs=3", "--max-units=4000000", "--timeout=10")


def command(*arguments: object) -> None:
    subprocess.run([Path(sys.executable).with_name("verus-agent"), *map(str, arguments)], check=True)


async def copy_less_the_sample(vstd: Path, out: Path) -> None:
    verus = find_verus(None)
    crate = await Located(vstd / "vstd.rs").open(verus, _VSTD_FLAGS)
    reprover = await Reprover.open(Runner(verus, crate, Jobs(1)), lambda _: None)
    keep(strip(crate, [reprover.targets[label] for label in reprover.drawn(0)[:_HELD_OUT]]), {}, vstd, out)


@click.command()
@click.argument("train", type=FOLDER)
@click.argument("proofs", type=FOLDER)
@click.argument("vstd", type=FOLDER)
@click.argument("run", type=FOLDER)
@click.argument("work", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
def main(train: Path, proofs: Path, vstd: Path, run: Path, work: Path) -> None:
    for name, count in _SEARCHED.items():
        outputs = "--out", work / name, "--traces", work / "traces"
        command("bench", train / name, "--sample", count, *_BUDGET, *outputs)
    if not (work / "vstd").exists():
        trio.run(copy_less_the_sample, vstd, work / "vstd")
    pools = "--human", proofs, "--human", work / "vstd", "--inherit", work / "traces", "--inherit", run
    command("curriculum", "run", "--rounds=0", "--per-round=0", "--test=0", *pools, "--out", work / "run")


if __name__ == "__main__":
    main()
