"""Induction: a tree is grown by recursion, and transformed at each step.

A transformation turns one measure of a tree into another. The induction step follows the measure through them all,
down to the hypothesis.
"""

from random import Random

from verus_agent.curriculum.families.amounts import amount
from verus_agent.curriculum.families.draft import OWN, Draft, lemma, witness

_TREE = "pub enum Tree {\n    Leaf(int),\n    Fork(Box<Tree>, Box<Tree>),\n}"
_MEASURES = {  # of a leaf, and of a fork
    "first": ("v", "first(*l)"),
    "last": ("v", "last(*r)"),
    "lowest": ("v", "if lowest(*l) <= lowest(*r) { lowest(*l) } else { lowest(*r) }"),
    "highest": ("v", "if highest(*l) >= highest(*r) { highest(*l) } else { highest(*r) }"),
    "leaves": ("1", "leaves(*l) + leaves(*r)"),
}
_TRANSFORMS = {"mirror": ("v", "rl"), "negate": ("-v", "lr"), "shift": ("v + k", "lr")}  # the leaf, and the order
_SWAPS = {"mirror": ("first", "last"), "negate": ("lowest", "highest"), "shift": ()}
_DRIVERS = (  # the parameter, its size, and the smaller one
    ("n: nat", "n", "(n - 1) as nat"),
    ("s: Seq<int>", "s.len()", "s.drop_last()"),
    ("s: Seq<int>", "s.len()", "s.drop_first()"),
)
_DISTRACTORS = 4


def _on_trees(name: str, extra: str, result: str, leaf: str, fork: str) -> str:
    arms = f"        Tree::Leaf(v) => {leaf},\n        Tree::Fork(l, r) => {fork},"
    return f"spec fn {name}(t: Tree{extra}) -> {result}\n    decreases t,\n{{\n    match t {{\n{arms}\n    }}\n}}"


def _fork(left: str, right: str) -> str:
    return f"Tree::Fork(Box::new({left}), Box::new({right}))"


def _transform(name: str) -> str:
    (leaf, order), is_shift = _TRANSFORMS[name], name == "shift"
    fork = _fork(*(f"{name}(*{side}{', k' * is_shift})" for side in order))
    return _on_trees(name, ", k: int" * is_shift, "Tree", f"Tree::Leaf({leaf})", fork)


def _before(measure: str, transform: str) -> str:
    """The measure of the old tree that gives this one of the new."""
    return next(other for other in _SWAPS[transform] if other != measure) if measure in _SWAPS[transform] else measure


def _law(measure: str, transform: str) -> str:
    name, k, old = f"lemma_{measure}_{transform}", ", k" * (transform == "shift"), f"{_before(measure, transform)}(t)"
    value = old if measure == "leaves" else {"mirror": old, "negate": f"-{old}", "shift": f"{old} + k"}[transform]
    body = f"if let Tree::Fork(l, r) = t {{\n    {name}(*l{k});\n    {name}(*r{k});\n}}"
    return lemma(name, f"t: Tree{k}{': int' * bool(k)}", f"{measure}({transform}(t{k})) == {value}", body, "t")


def _route(draw: Random, depth: int) -> tuple[str, list[tuple[str, str, int]], int]:
    """A measure; transformations that lead back to it, the outermost first, each with its measure and constant; and
    what they add to it."""
    while True:
        start = measure = draw.choice(list(_MEASURES))
        route, sign, gain = list[tuple[str, str, int]](), 1, 0
        for _ in range(depth):
            transform = draw.choice([name for name in _TRANSFORMS if not route or name != route[-1][0]])
            route.append((transform, measure, constant := draw.randint(1, 9)))
            if measure != "leaves":
                gain += sign * constant * (transform == "shift")
                sign *= -1 if transform == "negate" else 1
            measure = _before(measure, transform)
        if measure == start and sign == 1:
            return start, route, gain


def recursion(draw: Random, depth: int, complexity: int) -> Draft:
    (parameter, size, smaller), seed = draw.choice(_DRIVERS), amount(draw, complexity, "xy")
    measure, route, gain = _route(draw, depth)
    tree, proof = f"grow{OWN}({smaller}, x, y)", [f"lemma_grow{OWN}({smaller}, x, y);"]
    for transform, measured, constant in reversed(route):
        arguments = tree + f", {constant}" * (transform == "shift")
        tree = f"{transform}({arguments})"
        proof.append(f"lemma_{measured}_{transform}({arguments});")
    leaf = f"Tree::Leaf({draw.randint(0, 99)})"
    sides = [tree, leaf][:: -1 if measure == "last" else 1]
    proof += [f"assert(leaves({leaf}) == 1);"] * (measure == "leaves")
    body = f"    if {size} == 0 {{\n        Tree::Leaf({seed})\n    }} else {{\n        {_fork(*sides)}\n    }}"
    parameters = f"{parameter}, x: int, y: int"
    value = f"{size} + 1" if measure == "leaves" else seed + f" {'+-'[gain < 0]} {abs(gain)} * {size}" * bool(gain)
    relation = {"lowest": "<=", "highest": ">="}.get(measure, "==")
    laws = [(measured, transform) for measured in _MEASURES for transform in _TRANSFORMS]
    given = {*draw.sample(laws, _DISTRACTORS + depth), *((measured, transform) for transform, measured, _ in route)}
    return Draft(
        "lemma_grow",
        parameters,
        (),
        [f"{measure}(grow{OWN}({parameter[0]}, x, y)) {relation} {value}"],
        witness([f"if {size} > 0 {{", *(f"    {line}" for line in proof), "}"]),
        measure=size,
        definitions=f"spec fn grow{OWN}({parameters}) -> Tree\n    decreases {size},\n{{\n{body}\n}}",
        theory=[
            _TREE,
            *(_on_trees(name, "", "int", *cases) for name, cases in _MEASURES.items()),
            *map(_transform, _TRANSFORMS),
            *(_law(*law) for law in laws if law in given),
        ],
    )
