"""Breaks verified programs as changes do, and measures how `prove --repair` mends them.

python benchmarks/breakages.py PROOFS... --out DIR --count 60

A true breakage keeps the code and contracts, and takes the proof back to what an earlier version could have had.
A false one negates a postcondition. Half are in programs that `prove` cannot prove from nothing.
"""

import difflib
import itertools
import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click

from verus_agent.agent.logic.terms import changed
from verus_agent.verus_adapter.crate import Crate, Target, standalone
from verus_agent.verus_adapter.edits import Edit, Patch, Piece
from verus_agent.verus_adapter.guard.parts import Part, Sort, parts_of, removal
from verus_agent.verus_adapter.strip import has_own_proof, strip
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.syntax.tokens import Token, flatten
from verus_agent.verus_adapter.syntax.tree import clauses
from verus_agent.verus_adapter.toolchain import find_verus

type Breaker = Callable[[Crate, Target, random.Random], Sequence[Edit]]
_TRIES = 3


def _tokens(target: Target, parts: Sequence[Part]) -> Iterator[Token]:
    return (t for t in flatten(target.function.tokens) if any(p.span.start <= t.start < p.span.end for p in parts))


def _respelt(target: Target, spell: Callable[[str], str | None]) -> list[Edit]:
    tokens = ((token, spell(token.text)) for token in _tokens(target, parts_of(target)))
    return [Edit(Span(target.source.path, t.start, t.end), (Piece(text),)) for t, text in tokens if text]


def _without(sort: Sort) -> Breaker:
    def lose(_: Crate, target: Target, draw: random.Random) -> Sequence[Edit]:
        parts = [part for part in parts_of(target) if part.sort is sort]
        return removal(target, [draw.choice(parts)]) if parts else []

    return lose


def changed_bound(_: Crate, target: Target, draw: random.Random) -> Sequence[Edit]:
    """The proof is for a limit that was half as large."""
    required = clauses(target.function.signature.specs, "requires")
    limits = {node.text for claim in required for node in claim.walk() if re.fullmatch(r"[1-9][0-9_]+", node.text)}
    limit = int(draw.choice(sorted(limits))) if limits else 0
    return _respelt(target, lambda text: str(limit // 2) if limit and text.replace("_", "") == str(limit) else None)


def refactored_loop(_: Crate, target: Target, draw: random.Random) -> Sequence[Edit]:
    """The proof is for a counter that had another name, or in the invariants one that ran one behind."""
    claims = [part for part in parts_of(target) if part.sort is Sort.CLAIM]
    compared = {kid.text for p in claims for n in p.node.walk() if n.kind in ("binary", "chain") for kid in n.kids}
    if not (counters := sorted(compared.intersection(changed(target.function.body)) - {""})):
        return []
    counter = draw.choice(counters)
    if draw.random() < 0.5:
        return _respelt(target, lambda text: "cursor" if text == counter else None)
    places = [token for token in _tokens(target, claims) if token.text == counter]
    return [Edit(Span(target.source.path, t.start, t.end), (Piece(f"({counter} + 1)"),)) for t in places]


def renamed_lemma(crate: Crate, target: Target, draw: random.Random) -> Sequence[Edit]:
    lemmas = {other.function.name for other in crate.targets if other.function.mode == "proof" and other != target}
    called = sorted(lemmas.intersection(token.text for token in _tokens(target, parts_of(target))))
    name = draw.choice(called) if called else None
    old = draw.choice(["helper_fact", f"{name}_aux"])
    return _respelt(target, lambda text: old if text == name else None)


def false_postcondition(_: Crate, target: Target, draw: random.Random) -> Sequence[Edit]:
    claims = clauses(target.function.signature.specs, "ensures")
    if not claims:
        return []
    claim = draw.choice(claims)
    return [Edit.insert(target.source, claim.start, Piece("!(")), Edit.insert(target.source, claim.end, Piece(")"))]


BREAKERS: dict[str, Breaker] = {
    "stronger_postcondition": _without(Sort.CLAIM),  # the invariant that carries it is not there yet
    "changed_bound": changed_bound,
    "refactored_loop": refactored_loop,
    "renamed_lemma": renamed_lemma,
    "lost_hint": _without(Sort.STATEMENT),
    "false_postcondition": false_postcondition,
}


def passes(program: Sequence[object], text: bytes) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "program.rs")).write_bytes(text)
        return not subprocess.run([*map(str, program), path], capture_output=True, check=False).returncode


def prove(*options: object) -> list[object]:
    return [Path(sys.executable).with_name("verus-agent"), "prove", "--no-cache", "--no-library", "--jobs=1", *options]


def generate(files: Sequence[Path], out: Path, count: int, timeout: float) -> None:
    """Each program breaks once, in the way that is rarest so far among those that apply."""
    draw, verus = random.Random(0), [find_verus().program, "--crate-type=lib"]
    made = {(kind, hard): 0 for kind in BREAKERS for hard in ("hard", "easy")}
    for file in draw.sample(files, len(files)):
        crate = Crate.load(file, standalone(file, ()))
        targets = [target for target in crate.targets if has_own_proof(target) and parts_of(target)]
        if sum(made.values()) >= count or not targets:
            continue
        target = max(targets, key=lambda target: len(parts_of(target))) if len(targets) > 2 else targets[-1]
        side = "easy" if passes(prove(f"--timeout={timeout}"), strip(crate, [target]).texts[file]) else "hard"
        if sum(made[kind, side] for kind in BREAKERS) >= count / 2 or not passes(verus, crate.texts[file]):
            continue
        for kind, _ in itertools.product(sorted(BREAKERS, key=lambda kind: made[kind, side]), range(_TRIES)):
            text = Patch(crate.sources, BREAKERS[kind](crate, target, draw)).texts.get(file)
            if text and not passes(verus, text):
                made[kind, side] += 1
                (out / f"{kind}-{side}-{made[kind, side]}.rs").write_bytes(text)
                break


def repair(before: Path, after: Path, timeout: float) -> dict[str, float]:
    shutil.copy(before, after)
    started = time.monotonic()
    command = [*map(str, prove("--repair", f"--timeout={timeout}", after))]
    mended = not subprocess.run(command, capture_output=True, check=False).returncode
    lines = difflib.ndiff(before.read_text().splitlines(), after.read_text().splitlines())
    return {"mended": mended, "seconds": time.monotonic() - started, "lines": sum(line[0] in "+-" for line in lines)}


@click.command()
@click.argument("proofs", nargs=-1, type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True)
@click.option("--count", default=60)
@click.option("--timeout", default=30.0, help="For each search, also the one from nothing.")
def main(proofs: Sequence[Path], out: Path, count: int, timeout: float) -> None:
    sys.setrecursionlimit(20_000)
    if not (out / "before").exists():
        (out / "before").mkdir(parents=True)
        generate(sorted(file for folder in proofs for file in folder.rglob("*.rs")), out / "before", count, timeout)
    (out / "after").mkdir(exist_ok=True)
    results = {}
    for file in sorted((out / "before").iterdir()):
        if not (record := out / "after" / f"{file.stem}.json").exists():
            record.write_text(json.dumps(repair(file, out / "after" / file.name, timeout)))
        results[file.stem] = json.loads(record.read_text())
    true = {name: result for name, result in results.items() if not name.startswith("false")}
    groups = {word: [r for name, r in results.items() if word in name] for word in BREAKERS}
    groups |= {f"true{word}": [r for name, r in true.items() if word in name] for word in ("-easy", "-hard", "")}
    for name, group in groups.items():
        mended = [result for result in group if result["mended"]]
        lines, seconds = (statistics.median([r[key] for r in mended] or [0]) for key in ("lines", "seconds"))
        click.echo(f"{name}: {len(mended)} of {len(group)} mended; medians {lines} lines and {seconds:.1f} s")


if __name__ == "__main__":
    main()
