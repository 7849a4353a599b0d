"""Shrinks a sample of verified programs, and compares their proof lines and what Verus spends on them.

python benchmarks/shrinking.py PROOFS --out DIR --sample 30
"""

import json
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import click

from verus_agent.verus_adapter.crate import Crate, standalone
from verus_agent.verus_adapter.strip import proof_spans
from verus_agent.verus_adapter.syntax.tokens import flatten
from verus_agent.verus_adapter.toolchain import find_verus


def proof_lines(file: Path) -> int:
    """Those with a token of proof text in a function's body: no contract, blank line or comment."""
    lines = set()
    for target in Crate.load(file, standalone(file, ())).targets:
        spans = proof_spans(target)
        tokens = (t for t in flatten(target.function.tokens) if any(s.start <= t.start < s.end for s in spans))
        lines.update(target.source.position(token.start)[0] for token in tokens)
    return len(lines)


def measured(file: Path) -> Counter[str]:
    """Empty unless Verus verifies it."""
    command = [find_verus().program, "--crate-type=lib", "--crate-name=measured", "--output-json", "--time", file]
    finished = subprocess.run([*command, "--num-threads=1"], capture_output=True, text=True, check=False)
    if finished.returncode:
        return Counter()
    times = json.loads(finished.stdout[finished.stdout.index("{\n") :])["times-ms"]
    spent = {"Verus ms": times["total"], "Z3 ms": times["smt"]["smt-run"], "Z3 units": times["smt"]["rlimit-run"]}
    return Counter({"proof lines": proof_lines(file), **spent})


@click.command()
@click.argument("proofs", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, resolve_path=True, path_type=Path), required=True)
@click.option("--sample", default=30)
@click.option("--jobs", default=2)
def main(proofs: Path, out: Path, sample: int, jobs: int) -> None:
    sys.setrecursionlimit(20_000)
    out.mkdir(parents=True, exist_ok=True)
    files, before, after, seconds = sorted(proofs.rglob("*.rs")), Counter[str](), Counter[str](), list[float]()
    for file in random.Random(0).sample(files, len(files)):
        if len(seconds) < sample and (old := measured(file)):
            copy, started = Path(shutil.copyfile(file, out / file.name)), time.monotonic()
            command = [Path(sys.executable).with_name("verus-agent"), "shrink", "--write", f"--jobs={jobs}", copy]
            subprocess.run(command, capture_output=True, check=True)
            seconds.append(time.monotonic() - started)
            if not (new := measured(copy)):
                raise click.ClickException(f"{copy} does not verify")
            before, after = before + old, after + new
            click.echo(f"{old['proof lines']} lines to {new['proof lines']} in {seconds[-1]:.1f} s", err=True)
    for name, old_total in before.items():
        click.echo(f"{name}: {old_total:,} to {after[name]:,} ({after[name] / old_total - 1:+.0%})")
    click.echo(f"shrink took a median of {statistics.median(seconds):.1f} s on {len(seconds)} programs")


if __name__ == "__main__":
    main()
