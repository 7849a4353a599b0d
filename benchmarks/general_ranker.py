"""Trains a ranker for real code, as WORK/ranker. benchmarks/transfer.py measures it.

python benchmarks/general_ranker.py TRAIN_PROOFS VSTD WORK TRACES...

TRAIN_PROOFS has the published proofs of the `train` tasks, and VSTD is vstd's source. TRACES are from `bench` runs on
`train` tasks, with no ranker.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import click
import trio

from verus_agent.agent.reprove import Reprover
from verus_agent.cli.bench_record import keep
from verus_agent.curriculum.learners import Pools, RankerLearner
from verus_agent.models import corpus
from verus_agent.models.ranker.stored import Regimen
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.locate import Located
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.strip import strip
from verus_agent.verus_adapter.toolchain import find_verus

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_VSTD_FLAGS = ("--is-vstd", *(f'--cfg=feature="{name}"' for name in ("std", "alloc", "nonzero_internals")))
_HELD_OUT = 100  # of the functions that `bench --strip --seed 0` draws; its sample of 60 ends at the 81st
_REGIMEN = Regimen(steps=450, learning_rate=0.005, decay=1, dropout=0.35)


async def copy_less_the_sample(vstd: Path, out: Path) -> None:
    verus = find_verus(None)
    crate = await Located(vstd / "vstd.rs").open(verus, _VSTD_FLAGS)
    reprover = await Reprover.open(Runner(verus, crate, Jobs(1)), lambda _: None)
    keep(strip(crate, [reprover.targets[label] for label in reprover.drawn(0)[:_HELD_OUT]]), {}, vstd, out)


@click.command()
@click.argument("proofs", type=FOLDER)
@click.argument("vstd", type=FOLDER)
@click.argument("work", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.argument("traces", type=FOLDER, nargs=-1, required=True)
def main(proofs: Path, vstd: Path, work: Path, traces: Sequence[Path]) -> None:
    sys.setrecursionlimit(20_000)
    if not (work / "vstd").exists():
        trio.run(copy_less_the_sample, vstd, work / "vstd")
    pools = Pools([*corpus.crates([proofs, work / "vstd"])], {"inherited": corpus.traces(traces), "human": []})
    RankerLearner(find_verus(None), None, 0, _REGIMEN).train(pools, None, work / "ranker", lambda: None)


if __name__ == "__main__":
    main()
