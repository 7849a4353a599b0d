"""Structures with an invariant: a ledger keeps the sum of its entries through a series of transitions."""

from dataclasses import dataclass
from random import Random

from verus_agent.curriculum.families.amounts import amount, lesser
from verus_agent.curriculum.families.draft import Draft, lemma, witness

_LEDGER = """spec fn sum(s: Seq<int>) -> int
    decreases s.len(),
{
    if s.len() == 0 { 0 } else { sum(s.drop_last()) + s.last() }
}

pub struct Ledger {
    pub entries: Seq<int>,
    pub total: int,
}

impl Ledger {
    spec fn wf(self) -> bool {
        self.entries.len() > 0 && self.total == sum(self.entries)
    }
}"""


def _law(name: str, parameters: str, claim: str, body: str, measure: str = "", requires: str = "") -> str:
    return lemma(f"lemma_sum_{name}", f"s: Seq<int>{parameters}", claim, body, measure, requires)


def _by_last(changed: str, shorter: str, call: str, test: str, otherwise: str = "") -> str:
    base = f" else {{\n    assert({otherwise});\n}}" if otherwise else ""
    return f"if {test} {{\n    assert({changed}.drop_last() =~= {shorter});\n    lemma_sum_{call};\n}}{base}"


_LAWS = (
    _law("push", ", x: int", "sum(s.push(x)) == sum(s) + x", "assert(s.push(x).drop_last() =~= s);"),
    _law(
        "append",
        ", t: Seq<int>",
        "sum(s + t) == sum(s) + sum(t)",
        _by_last("(s + t)", "s + t.drop_last()", "append(s, t.drop_last())", "t.len() > 0", "s + t =~= s"),
        "t.len()",
    ),
    _law(
        "update",
        ", i: int, x: int",
        "sum(s.update(i, x)) == sum(s) - s[i] + x",
        _by_last(
            "s.update(i, x)",
            "s.drop_last().update(i, x)",
            "update(s.drop_last(), i, x)",
            "i < s.len() - 1",
            "s.update(i, x).drop_last() =~= s.drop_last()",
        ),
        "s.len()",
        "0 <= i < s.len()",
    ),
    _law(
        "insert",
        ", i: int, x: int",
        "sum(s.insert(i, x)) == sum(s) + x",
        _by_last(
            "s.insert(i, x)",
            "s.drop_last().insert(i, x)",
            "insert(s.drop_last(), i, x)",
            "i < s.len()",
            "s.insert(i, x).drop_last() =~= s",
        ),
        "s.len()",
        "0 <= i <= s.len()",
    ),
    _law(
        "rotate",
        "",
        "sum(s.drop_first().push(s[0])) == sum(s)",
        "lemma_sum_push(s.drop_first(), s[0]);\nlemma_sum_insert(s.drop_first(), 0, s[0]);\n"
        "assert(s.drop_first().insert(0, s[0]) =~= s);",
        requires="s.len() > 0",
    ),
)


@dataclass(frozen=True)
class _Transition:
    name: str
    parameter: str
    entries: str
    total: str
    law: str  # its arguments follow the old entries; {} stands for the transition's own

    @property
    def text(self) -> str:
        head = f"spec fn {self.name}({', '.join(filter(None, ['self', self.parameter]))}) -> Ledger"
        value = f"Ledger {{ entries: {self.entries}, total: self.total{self.total} }}"
        return f"impl Ledger {{\n    {head} {{\n        {value}\n    }}\n}}"


_TAKING = (
    _Transition("record", "x: int", "self.entries.push(x)", " + x", "push({0}, {1})"),
    _Transition("amend", "x: int", "self.entries.update(0, x)", " - self.entries[0] + x", "update({0}, 0, {1})"),
    _Transition("backdate", "x: int", "self.entries.insert(1, x)", " + x", "insert({0}, 1, {1})"),
)
_TRANSITIONS = (
    *_TAKING,
    _Transition("merge", "other: Ledger", "self.entries + other.entries", " + other.total", "append({0}, {1}.entries)"),
    _Transition("rotate", "", "self.entries.drop_first().push(self.entries[0])", "", "rotate({0})"),
)


def structures(draw: Random, depth: int, complexity: int) -> Draft:
    state, proof, used = draw.choice("ab"), [], set()
    for step in range(depth + 1):
        used.add(transition := draw.choice(_TRANSITIONS if step else _TAKING))
        argument = draw.choice("ab") if transition.name == "merge" else ""
        if transition in _TAKING:
            argument = amount(draw, lesser(complexity) if step else complexity, "xyz")
        proof.append(f"lemma_sum_{transition.law.format(f'{state}.entries', argument)};")
        state += f".{transition.name}({argument})"
    return Draft(
        "lemma_stays_wf",
        "a: Ledger, b: Ledger, x: int, y: int, z: int",
        ["a.wf()", "b.wf()"],
        [f"{state}.wf()"],
        witness(proof),
        theory=[_LEDGER, *(transition.text for transition in _TRANSITIONS if transition in used), *_LAWS],
    )
