"""Counterexamples: shown for a contract that looks false, and called false only once Verus has confirmed them."""

import json
from collections import ChainMap

import pytest
from support import FILL, WRONG, cli, in_verus, load, write

from verus_agent.agent.refuting.evaluation import Evaluator
from verus_agent.agent.refuting.inputs import inputs
from verus_agent.agent.refuting.observation import Observer
from verus_agent.agent.refuting.values import Unknown, spelt
from verus_agent.agent.tracing import loops_of
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.ty import parse_type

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
    "s.to_set() == s.reverse().to_set()": True,
    "s.to_set().choose()": Unknown,
}


@pytest.mark.parametrize("text", VALUES)
def test_the_evaluator_gives_the_value_or_none(text, tmp_path):
    evaluator = Evaluator(load(write(tmp_path, {"lib.rs": in_verus(SUM)})), 10_000)
    try:
        value = evaluator.value(parse_expression(text), ChainMap({"s": (3, 1, 2)}))
    except Unknown:
        value = Unknown
    assert value == VALUES[text]


GRID = """
spec fn rising(s: Seq<u32>) -> bool { forall|a: int, b: int| 0 <= a < b < s.len() ==> s[a] < s[b] }

fn corner(rows: &Vec<Vec<u32>>, marks: Vec<u32>, n: usize, name: &str) -> (total: u32)
    requires
        2 <= n <= 50,
        rows.len() == n,
        forall|r: int| 0 <= r < n ==> rows[r].len() == 2 && 700 <= rows[r][0] < rows[r][1],
        marks.len() > 1,
        rising(marks@),
        forall|k: int| 0 <= k < name@.len() ==> 'a' <= name@[k] <= 'z',
{
    let mut total = 0;
    let mut left = marks;
    let mut r = 0;
    while r < n {
        total += rows[r][0];
        left.set(0, 900 + r);
        r += 1;
    }
    total
}
"""


def test_inputs_are_fitted_to_preconditions_that_chance_would_not_meet(tmp_path):
    crate = load(write(tmp_path, {"lib.rs": in_verus(GRID)}))
    found = list(inputs(Evaluator(crate, 0), crate.targets[-1].function, haste=4))
    assert len(found) >= 8
    for rows, marks, n, name in found:
        assert (len(rows), marks, bytes(name).islower() or not name) == (n, sorted({*marks}), True)
        assert all(700 <= low < high for low, high in rows)


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("700 * r <= total", True),
        ("marks[0] < marks[1]", True),  # of the value that was moved
        ("total <= r", Kind.INVARIANT_AT_END),
        ("r > 0", Kind.INVARIANT_ON_ENTRY),
        ("total == unknown(r)", False),
    ],
)
def test_a_guess_is_refuted_only_by_a_state_that_the_loop_reaches(tmp_path, claim, verdict):
    crate = load(write(tmp_path, {"lib.rs": in_verus(GRID)}))
    [loop], observer = loops_of(crate.targets[-1].function), Observer(crate, crate.targets[-1])
    guess = Step(Role.INVARIANT, Anchor(loop.start), parse_expression(claim))
    assert (observer.refutation(guess) or observer.seems_true(guess)) == verdict


def test_values_are_shown_as_their_types_write_them():
    shown = [([104, 9], "&str"), ((4,), "Option<u8>"), ((), "Option<u8>"), ((97,), "Seq<char>")]
    assert [spelt(value, parse_type(ty)) for value, ty in shown] == ['"h\\u{9}"', "Some(4)", "None", "seq!['a']"]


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
