"""Measures the proofs that `verus-agent bench TASKS --out RESULTS` found. It prints totals only.

python benchmarks/robustness.py disguise TASKS RESULTS OUT   writes the solved tasks in other words, for `bench`
python benchmarks/robustness.py tokens TASKS RESULTS PUBLISHED
python benchmarks/robustness.py seeds RESULTS
"""

import itertools
import random
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import click

from verus_agent.agent.logic.terms import ORDERS, changed
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tokens import Lexeme, flatten
from verus_agent.verus_adapter.syntax.tree import Node, bound_names, names
from verus_agent.verus_adapter.toolchain import find_verus

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_SEEDS = range(11, 16)  # none that `prove` tries

type Splice = tuple[int, int, bytes]


def _spliced(text: bytes, splices: Iterable[Splice]) -> bytes:
    """Of two that overlap, the first."""
    pieces, done = [], 0
    for start, end, new in sorted(splices):
        if start >= done:
            pieces += [text[done:start], new]
            done = end
    return b"".join([*pieces, text[done:]])


def _nodes(source: Source) -> Iterator[Node]:
    for function in source.functions:
        for tree in (
            *function.signature.parameters,
            function.signature.result,
            function.signature.specs,
            function.body,
        ):
            yield from tree.walk()


def renamed(source: Source) -> Iterator[Splice]:
    """Every variable and free function gets a name that says nothing."""
    own = {name for node in _nodes(source) if node.kind == "pattern" for name in bound_names(node)}
    own |= {f.name for f in source.functions if f.scope.container == "mod"}
    own |= {name for f in source.functions for name in (f.signature.result[0].text, *f.parameter_names)}
    old = sorted(own - {"self", "main", "old", ""})
    new = {name: f"q{number}z" for name, number in zip(old, random.Random(0).sample(range(999), len(old)), strict=True)}
    for before, token in itertools.pairwise(flatten(source.tokens)):
        is_member = source.text[: token.start].rstrip().endswith((b"::", b".")) and before.text != ".."
        is_range = source.text[: token.start].rstrip().endswith(b"..")
        is_path = source.text.startswith((b"::", b"!["), token.end)
        if token.kind is Lexeme.WORD and token.text in new and (is_range or not is_member) and not is_path:
            yield token.start, token.end, new[token.text].encode()


def reordered(source: Source) -> Iterator[Splice]:
    """Neighbours swap if neither touches what the other writes, and neither calls, indexes or jumps."""

    def is_simple(node: Node) -> bool:
        is_assignment = node.kind == "let" or (node.kind == "statement" and node[0].kind == "assign")
        parts = (part for part in node.walk() if not part.is_("method", "len"))
        return is_assignment and not any(part.kind in ("method", "index", "jump", "block") for part in parts)

    def writes(node: Node) -> set[str]:
        return {*bound_names(node), *changed(node)}

    text = source.text
    for block in (node for node in _nodes(source) if node.kind == "block"):
        for a, b in itertools.pairwise(block.kids):
            clash = writes(a) & (names(b) | writes(b)) or writes(b) & names(a)
            if is_simple(a) and is_simple(b) and not clash and text[b.end - 1] == text[a.end - 1] == ord(";"):
                yield a.start, b.end, text[b.start : b.end] + text[a.end : b.start] + text[a.start : a.end]


def flipped(source: Source) -> Iterator[Splice]:
    """`a < b` becomes `(b) > (a)`, in code and in contracts."""
    text = source.text
    for node in (node for node in _nodes(source) if node.is_("binary", *ORDERS, "==", "!=")):
        sides = [text[kid.start : kid.end] for kid in node.kids]
        is_plain = text[node[0].end : node[1].start].strip() == node.text.encode()
        if is_plain and all(side.count(b"(") == side.count(b")") for side in sides):
            left, right = (b"(%s)" % side if b" " in side else side for side in sides)
            yield node[0].start, node[1].end, b"%s %s %s" % (right, _FLIPPED[node.text].encode(), left)


DISGUISES: tuple[Callable[[Source], Iterator[Splice]], ...] = (reordered, flipped, renamed)


def solved(results: Path) -> list[Path]:
    return sorted(file.relative_to(results / "proofs") for file in (results / "proofs").rglob("*.rs"))


@click.group(help=__doc__)
def main() -> None:
    sys.setrecursionlimit(20_000)


@main.command()
@click.argument("tasks", type=FOLDER)
@click.argument("results", type=FOLDER)
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
def disguise(tasks: Path, results: Path, out: Path) -> None:
    for name in solved(results):
        text = (tasks / name).read_bytes()
        for change in DISGUISES:
            text = _spliced(text, change(Source(name, text)))
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(text)


@main.command()
@click.argument("tasks", type=FOLDER)
@click.argument("results", type=FOLDER)
@click.argument("published", type=FOLDER)
def tokens(tasks: Path, results: Path, published: Path) -> None:
    def count(file: Path) -> int:
        return sum(1 for _ in flatten(Source(file, file.read_bytes()).tokens))

    for label, folder in (("ours", results / "proofs"), ("published", published)):
        added = [count(folder / name) - count(tasks / name) for name in solved(results)]
        click.echo(f"{label}: a median of {statistics.median(added)} tokens added, over {len(added)} tasks")


@main.command()
@click.argument("results", type=FOLDER)
def seeds(results: Path) -> None:
    def verifies(file: Path, seed: int) -> bool:
        options = [part for kind in ("smt", "sat") for part in ("--smt-option", f"{kind}.random_seed={seed}")]
        command = [find_verus().program, "--crate-type=lib", "--crate-name=seeded", *options, file]
        return not subprocess.run(command, capture_output=True, check=False).returncode

    stable = [all(verifies(results / "proofs" / name, seed) for seed in _SEEDS) for name in solved(results)]
    click.echo(f"{sum(stable)} of {len(stable)} verify under each of {len(_SEEDS)} other seeds")


if __name__ == "__main__":
    main()
