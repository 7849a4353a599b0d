"""Loops over vectors: passes that each work on the result of the one before.

The contract gives each element of the last in closed form, and no pass may overflow.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from verus_agent.curriculum.families.amounts import Formula, lesser
from verus_agent.curriculum.families.draft import Draft, witness

type Element = Callable[[str], str]  # from an index


@dataclass(frozen=True)
class _Vector:
    name: str
    element: Element  # in terms of the input
    bound: int

    def within(self, end: str = "n") -> str:
        return f"forall|k: int| 0 <= k < {end} ==> #[trigger] {self.name}[k] <= {self.bound}"


def _mirrored(index: str) -> str:
    return index.removeprefix("n - 1 - ") if index.startswith("n - 1 - ") else f"n - 1 - {index}"


def _pass(draw: Random, source: _Vector, old: _Vector, name: str, formula: Formula) -> tuple[_Vector, list[str]]:
    kind = draw.choice(["map", "map", "reverse", "add"] if formula.steps else ["reverse", "add"])

    def computed(element: Element, index: str) -> str:
        value = formula.of(element(_mirrored(index) if kind == "reverse" else index))
        return f"{value} + {source.element(index)}" if kind == "add" else value

    def local(index: str) -> str:
        return computed(lambda at: f"{old.name}[{at}]", index)

    bound = formula.bound(old.bound) + source.bound * (kind == "add")
    new = _Vector(name, lambda index: computed(old.element, index), bound)
    read = dict.fromkeys([old, *[source] * (kind == "add")])
    invariants = ["i <= n", f"{name}.len() == i", *(f"{vector.name}.len() == n" for vector in read)]
    invariants += [*(vector.within() for vector in read), new.within("i")]
    invariants.append(f"forall|k: int| 0 <= k < i ==> #[trigger] {name}[k] == {local('k')}")
    return new, [
        f"let mut {name}: Vec<u64> = Vec::new();",
        "let mut i: usize = 0;",
        "while i < n",
        *witness(["    invariant", *(f"        {claim}," for claim in invariants), "    decreases n - i,"]),
        "{",
        f"    {name}.push({local('i')});",
        "    i += 1;",
        "}",
    ]


def loops(draw: Random, depth: int, complexity: int) -> Draft:
    source = current = _Vector("v", lambda index: f"v[{index}]", draw.randint(100, 9999))
    body = []
    for level in range(depth + 1):
        formula = Formula.drawn(draw, lesser(complexity) if level else complexity)
        current, lines = _pass(draw, source, current, f"stage{level}", formula)
        body += lines
    return Draft(
        "pipeline",
        "v: &Vec<u64>, n: usize",
        ["v.len() == n", source.within()],
        ["result.len() == n", f"forall|k: int| 0 <= k < n ==> #[trigger] result[k] == {current.element('k')}"],
        [*body, current.name],
        "result: Vec<u64>",
    )
