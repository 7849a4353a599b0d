"""Writes 100 tasks in which later goals need earlier results, for measuring the schema library.

python benchmarks/compositional.py OUT

There are twenty theories of five kinds. Each is a tower of five levels of recursive functions, in which a level is
defined from the one below, and has a lemma whose induction step needs the lemma of the level below. A task holds the
definitions and one lemma with an empty body, and no other lemma. Tasks sort by level. The theories are model-written.
"""

import random
from collections.abc import Callable
from pathlib import Path

import click

type Level = tuple[str, str, str]  # its definitions, and its lemma's parameters and claim
type Kind = Callable[[str, str, int, int], Level]  # from its name, that of the level below, and two constants
_LEVELS = 5
_TYPES = """enum Tree { Leaf(int), Fork(Box<Tree>, Box<Tree>) }
enum List { Nil, Cons(int, Box<List>) }
"""


def _recursive(name: str, parameters: str, measure: str, body: str) -> str:
    return f"spec fn {name}({parameters}) -> int decreases {measure} {{\n    {body}\n}}\n"


def multiples(f: str, below: str, a: int, b: int) -> Level:
    """Sums of multiples of seven are multiples of seven."""
    term = f"{b} * {below}(n)" if below else f"{7 * b} * n"
    body = f"if n == 0 {{ {7 * a} }} else {{ {f}((n - 1) as nat) + {term} }}"
    return _recursive(f, "n: nat", "n", body), "n: nat", f"{f}(n) % 7 == 0"


def scaled(f: str, below: str, a: int, b: int) -> Level:
    """Iterated prefix sums are linear in the elements."""

    def level(suffix: str, factor: int) -> str:
        term = f"{b} * {below}{suffix}(s)" if below else f"{factor * b} * s.last()"
        body = f"if s.len() == 0 {{ {factor * a} }} else {{ {f}{suffix}(s.drop_last()) + {term} }}"
        return _recursive(f + suffix, "s: Seq<int>", "s.len()", body)

    return level("", 1) + level("_triple", 3), "s: Seq<int>", f"{f}_triple(s) == 3 * {f}(s)"


def dominated(f: str, below: str, a: int, b: int) -> Level:
    """A cost that is lower at each node is lower for the tree."""

    def level(suffix: str, extra: int) -> str:
        own, term = f + suffix, f"{below}{suffix}(t)" if below else str(b + extra)
        body = f"match t {{ Tree::Leaf(v) => v + {a + extra}, Tree::Fork(l, r) => {own}(*l) + {own}(*r) + {term} }}"
        return _recursive(own, "t: Tree", "t", body)

    return level("", 0) + level("_worst", b), "t: Tree", f"{f}(t) < {f}_worst(t)"


def balanced(f: str, below: str, a: int, b: int) -> Level:
    """Two accounts that book opposite amounts cancel."""

    def level(suffix: str, sign: str) -> str:
        term = f"+ {b} * {below}{suffix}(x)" if below else f"{sign} {b} * v"
        body = f"match x {{ List::Nil => 0int {sign} {a}, List::Cons(v, rest) => {f}{suffix}(*rest) {term} }}"
        return _recursive(f + suffix, "x: List", "x", body)

    return level("", "+") + level("_owed", "-"), "x: List", f"{f}(x) + {f}_owed(x) == 0"


def additive(f: str, below: str, a: int, b: int) -> Level:
    """A linear recurrence is additive in its input."""
    term = f"{b} * {below}(n, x)" if below else f"{b} * x"
    body = f"if n == 0 {{ {a} * x }} else {{ {f}((n - 1) as nat, x) + {term} }}"
    claim = f"{f}(n, x + y) == {f}(n, x) + {f}(n, y)"
    return _recursive(f, "n: nat, x: int", "n", body), "n: nat, x: int, y: int", claim


KINDS: tuple[Kind, ...] = (multiples, scaled, dominated, balanced, additive)


@click.command()
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
def main(out: Path) -> None:
    draw = random.Random(0)
    out.mkdir(parents=True, exist_ok=True)
    for kind in KINDS:
        for letter in "abcd":
            theory, definitions, below = f"{kind.__name__}_{letter}", _TYPES, ""
            for place in range(_LEVELS):
                name = f"{theory}{place}"
                more, parameters, claim = kind(name, below, draw.randint(1, 9), draw.randint(2, 5))
                definitions, below = definitions + more, name
                lemma = f"proof fn lemma_{name}({parameters})\n    ensures {claim},\n{{\n}}\n"
                text = f"use vstd::prelude::*;\n\nverus! {{\n\n{definitions}\n{lemma}\n}} // verus!\n"
                (out / f"{place}_{theory}.rs").write_text(text)


if __name__ == "__main__":
    main()
