"""Writes 100 tasks in which later goals need earlier results, for measuring the schema library.

python benchmarks/compositional.py OUT

There are twenty theories of five kinds, each a few definitions and five lemmas about them. A task holds the
definitions and one lemma with an empty body, and no other lemma. Tasks sort by the lemma's place in its theory.
The theories are model-written.
"""

import random
from collections.abc import Callable
from pathlib import Path

import click

Lemma = tuple[str, str, str, str]  # name, parameters, requires, ensures
Theory = tuple[str, list[Lemma]]


def growth(t: str, a: int, b: int) -> Theory:
    definitions = f"""
spec fn {t}(n: nat) -> int decreases n {{ if n == 0 {{ {a} }} else {{ {b} * {t}((n - 1) as nat) + {a} }} }}
spec fn {t}_total(n: nat) -> int decreases n {{ if n == 0 {{ 0 }} else {{ {t}_total((n - 1) as nat) + {t}(n) }} }}
"""
    return definitions, [
        ("floor", "n: nat", "", f"{t}(n) >= {a}"),
        ("total_floor", "n: nat", "", f"{t}_total(n) >= {a} * n"),
        ("monotone", "m: nat, n: nat", "m <= n", f"{t}(m) <= {t}(n)"),
        ("total_monotone", "m: nat, n: nat", "m <= n", f"{t}_total(m) <= {t}_total(n)"),
        ("both_monotone", "m: nat, n: nat", "m <= n", f"{t}(m) + {t}_total(m) <= {t}(n) + {t}_total(n)"),
    ]


def weights(t: str, a: int, b: int) -> Theory:
    definitions = f"""
spec fn {t}(s: Seq<u8>) -> int decreases s.len() {{
    if s.len() == 0 {{ 0 }} else {{ {t}(s.drop_last()) + {a} * s.last() + {b} }}
}}
"""
    two = "s: Seq<u8>, r: Seq<u8>"
    return definitions, [
        ("floor", "s: Seq<u8>", "", f"{t}(s) >= {b} * s.len()"),
        ("append", two, "", f"{t}(s + r) == {t}(s) + {t}(r)"),
        ("grows", two, "r.len() > 0", f"{t}(s) < {t}(s + r)"),
        ("commutes", two, "", f"{t}(s + r) == {t}(r + s)"),
        ("rotates", f"{two}, q: Seq<u8>", "", f"{t}((s + r) + q) == {t}((q + s) + r)"),
    ]


def counts(t: str, a: int, b: int) -> Theory:
    definitions = "".join(
        f"""
spec fn {t}_{name}(s: Seq<int>) -> int decreases s.len() {{
    if s.len() == 0 {{ 0 }} else {{ {t}_{name}(s.drop_last()) + if {test} {{ 1int }} else {{ 0int }} }}
}}
"""
        for name, test in (("low", f"s.last() < {a}"), ("high", f"s.last() >= {a}"), ("top", f"s.last() >= {a + b}"))
    )
    one, two = "s: Seq<int>", "s: Seq<int>, r: Seq<int>"
    return definitions, [
        ("partition", one, "", f"{t}_low(s) + {t}_high(s) == s.len()"),
        ("low_append", two, "", f"{t}_low(s + r) == {t}_low(s) + {t}_low(r)"),
        ("top_within", one, "", f"0 <= {t}_top(s) <= {t}_high(s)"),
        ("high_commutes", two, "", f"{t}_high(s + r) == {t}_high(r + s)"),
        ("top_bound", two, "", f"{t}_top(s + r) + {t}_low(s) + {t}_low(r) <= s.len() + r.len()"),
    ]


def trees(t: str, a: int, b: int) -> Theory:
    definitions = f"""
enum Tree {{ Leaf, Fork(Box<Tree>, Box<Tree>) }}
spec fn {t}_size(x: Tree) -> int decreases x {{
    match x {{ Tree::Leaf => {a}, Tree::Fork(l, r) => {t}_size(*l) + {t}_size(*r) + {b} }}
}}
spec fn {t}_spine(x: Tree) -> int decreases x {{
    match x {{ Tree::Leaf => 0, Tree::Fork(l, _) => {t}_spine(*l) + {b} }}
}}
spec fn {t}_mirror(x: Tree) -> Tree decreases x {{
    match x {{
        Tree::Leaf => Tree::Leaf,
        Tree::Fork(l, r) => Tree::Fork(Box::new({t}_mirror(*r)), Box::new({t}_mirror(*l))),
    }}
}}
"""
    return definitions, [
        ("size_floor", "x: Tree", "", f"{t}_size(x) >= {a}"),
        ("mirror_size", "x: Tree", "", f"{t}_size({t}_mirror(x)) == {t}_size(x)"),
        ("spine_below", "x: Tree", "", f"{t}_spine(x) < {t}_size(x)"),
        ("mirror_spine", "x: Tree", "", f"{t}_spine({t}_mirror(x)) < {t}_size(x)"),
        ("mirror_pair", "x: Tree, y: Tree", f"{t}_mirror(x) == {t}_mirror(y)", f"{t}_size(x) == {t}_size(y)"),
    ]


def lists(t: str, a: int, b: int) -> Theory:
    definitions = f"""
enum List {{ Nil, Cons(int, Box<List>) }}
spec fn {t}_sum(x: List) -> int decreases x {{
    match x {{ List::Nil => 0, List::Cons(v, rest) => {a} * v + {b} + {t}_sum(*rest) }}
}}
spec fn {t}_join(x: List, y: List) -> List decreases x {{
    match x {{ List::Nil => y, List::Cons(v, rest) => List::Cons(v, Box::new({t}_join(*rest, y))) }}
}}
spec fn {t}_flip(x: List) -> List decreases x {{
    match x {{
        List::Nil => List::Nil,
        List::Cons(v, rest) => {t}_join({t}_flip(*rest), List::Cons(v, Box::new(List::Nil))),
    }}
}}
"""
    two = "x: List, y: List"
    return definitions, [
        ("join_sum", two, "", f"{t}_sum({t}_join(x, y)) == {t}_sum(x) + {t}_sum(y)"),
        ("join_commutes", two, "", f"{t}_sum({t}_join(x, y)) == {t}_sum({t}_join(y, x))"),
        ("flip_sum", "x: List", "", f"{t}_sum({t}_flip(x)) == {t}_sum(x)"),
        ("palindrome", "x: List", "", f"{t}_sum({t}_join(x, {t}_flip(x))) == 2 * {t}_sum(x)"),
        ("flip_join", two, "", f"{t}_sum({t}_flip({t}_join(x, y))) == {t}_sum({t}_flip(y)) + {t}_sum(x)"),
    ]


KINDS: tuple[Callable[[str, int, int], Theory], ...] = (growth, weights, counts, trees, lists)


@click.command()
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
def main(out: Path) -> None:
    draw = random.Random(0)
    out.mkdir(parents=True, exist_ok=True)
    for kind in KINDS:
        for letter in "abcd":
            theory = f"{kind.__name__}_{letter}"
            definitions, lemmas = kind(theory, draw.randint(1, 9), draw.randint(2, 5))
            for place, (name, parameters, requires, ensures) in enumerate(lemmas):
                contract = f"    requires {requires},\n" * bool(requires) + f"    ensures {ensures},\n"
                lemma = f"proof fn lemma_{theory}_{name}({parameters})\n{contract}{{\n}}\n"
                text = f"use vstd::prelude::*;\n\nverus! {{\n{definitions}\n{lemma}\n}} // verus!\n"
                (out / f"{place}_{theory}.rs").write_text(text)


if __name__ == "__main__":
    main()
