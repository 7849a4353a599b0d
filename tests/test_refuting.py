"""Counterexamples: shown for a contract that looks false, and called false only once Verus has confirmed them."""

import json
from collections import ChainMap

import pytest
from support import FILL, WRONG, cli, in_verus, load, write

from verus_agent.agent.refuting.evaluation import Evaluator
from verus_agent.agent.refuting.values import Unknown
from verus_agent.verus_adapter.syntax.expressions import parse_expression

SUM = """
spec fn sum(s: Seq<int>) -> int
    decreases s.len(),
{
    if s.len() == 0 { 0 } else { sum(s.drop_last()) + s.last() }
}

const STEP: usize = 1 + 1;

fn evens(v: &Vec<u8>) -> Vec<u8> {
    let mut found = Vec::new();
    for i in 0..v.len() {
        if i % STEP == 1 { continue; }
        proof { assert(false); }
        found.push(v[i]);
    }
    return found;
}
"""
VALUES = {
    "sum(seq![1, 2, 4].push(-1))": 6,
    "evens(&vec![5, 6, 7])@": (5, 7),
    "forall|i: int| 0 <= i < s.len() ==> s[i] > 0": True,
    "forall|i: int, j: int| 0 <= i < j < s.len() ==> s[i] <= s[j]": False,
    "exists|i: int| 0 <= i < s.len() && s[i] == 9": False,
    "false ==> s[7] > 0": True,
    "u8::MAX + 1": 256,
    "s[3]": Unknown,
    "forall|i: int| i > 0 ==> i < 1000": Unknown,
    "exists|i: int| i * i == 10000": Unknown,
    "(0 - 1) as nat": Unknown,
    "-7 / 2": Unknown,
    "1 / 0": Unknown,
    "{ loop { } }": Unknown,
    "s.to_set()": Unknown,
}


@pytest.mark.parametrize("text", VALUES)
def test_the_evaluator_gives_the_value_or_none(text, tmp_path):
    evaluator = Evaluator(load(write(tmp_path, {"lib.rs": in_verus(SUM)})), 10_000)
    try:
        value = evaluator.value(parse_expression(text), ChainMap({"s": (3, 1, 2)}))
    except Unknown:
        value = Unknown
    assert value == VALUES[text]


LEMMAS = """
proof fn sums_grow(s: Seq<int>, x: int)
    requires
        s.len() > 0,
    ensures
        sum(s.push(x)) >= sum(s),
{
}

proof fn true_but_hard(n: nat)
    ensures
        n * n * n * n * n % 30 == n % 30,
{
}

pub mod sealed {
    use vstd::prelude::*;

    pub closed spec fn secret(x: int) -> int { x }
}

proof fn beyond_verus(x: int)
    ensures
        sealed::secret(x) > x,
{
}
"""


@pytest.mark.verus
def test_only_a_confirmed_input_is_called_false(tmp_path):
    text = in_verus(SUM.partition("const STEP")[0] + LEMMAS + WRONG)
    task = write(tmp_path, {"task.rs": text})
    options = "--max-runs=1", "--max-units=100000", "--no-library"
    functions = json.loads(cli("prove", task, *options, "--output-format=json").stdout)["crates"][0]["functions"]
    found = {function["name"]: function["counterexample"] for function in functions}
    assert (found["sums_grow"]["confirmed"], int(found["sums_grow"]["inputs"]["x"]) < 0) == (True, True)
    assert (found["true_but_hard"], found["beyond_verus"]["confirmed"]) == (None, False)
    said = cli("prove", task, *options).stdout
    assert said.count("is false") == 1
    assert "`cells.len() == n + 1` looks false for n = 0, where the result seems to be vec![]" in said
    assert task.read_text() == text


VACUOUS = """
proof fn between_squares(x: int)
    requires
        x > 2,
        x * x < x,
    ensures
        x == 77,
{
}

proof fn above_itself(x: int)
    requires
        x > 2,
    ensures
        x * x > x,
{
}

proof fn absurd(x: int)
    requires
        x * x < 0,
    ensures
        false,
{
}
"""


@pytest.mark.verus
def test_a_proof_from_contradictory_preconditions_is_pointed_out(tmp_path):
    never = FILL.replace("fn fill(", "fn never(").replace("    ensures", "    requires n < 3, n > 5,\n    ensures")
    finished = cli("prove", write(tmp_path, {"task.rs": in_verus(VACUOUS + FILL + never)}))
    warned = [line.split("`")[1] for line in finished.stdout.splitlines() if "vacuously" in line]
    assert (finished.returncode, warned) == (0, ["between_squares", "never"]), finished.stdout
