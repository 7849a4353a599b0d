import pytest
from support import PROGRAMS, VERUS, load, target, verifies, write

from verus_agent.agent.logic.transitions import inductive_contract
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.settings import Settings
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.tree import clauses


def contract(body, macro="transition", parameters="pre: Self, post: Self"):
    lemma = target(f"""verus_state_machines_macros::state_machine!(#[doc = "M"] M<T> where T: Copy {{
        fields {{ pub a: int, pub b: Map<int, T> }}
        #[invariant] pub fn inv(&self) -> bool {{ true }}
        {macro}! {{ step(x: int) {{ {body} }} }}
        #[inductive(step)] fn step_inductive({parameters}, x: int) {{ }}
    }});""")
    assert (lemma.name, lemma.function.mode) == ("M::State::step_inductive", "proof")
    specs = inductive_contract(lemma, ["a", "b"])
    assert clauses(specs, "ensures") == [parse_expression("post.inv()")]
    return clauses(specs, "requires")


@pytest.mark.parametrize(
    ("body", "facts"),
    [
        ("let y = x + 1; require(y > 0); update a = y;", ["x + 1 > 0", "post.a == x + 1", "post.b == pre.b"]),
        ("assert x > 0 by { lemma(); }; update b[x] = 1;", ["x > 0", "post.a == pre.a"]),
        (
            "if x > 0 { require p(x); update a = 1; } else if x < 0 { update a = 2; }",
            [
                "x > 0 ==> p(x)",
                "post.a == if x > 0 { 1 } else { if x < 0 { 2 } else { pre.a } }",
                "post.b == pre.b",
            ],
        ),
        ("match f(x) { Some(y) => { update a = y; } None => { } } require x > 0;", ["x > 0", "post.b == pre.b"]),
        ("require let Some(y) = f(x); require y > 0; update a = y;", ["post.b == pre.b"]),
        ("{ let x = 1; } add b += [x => t]; add a += (1);", ["post.b == pre.b.insert(x, t)"]),
        ("remove b -= [x => let v]; update a = g(v);", ["pre.b.contains_key(x)", "post.b == pre.b.remove(x)"]),
    ],
)
def test_a_lemma_is_given_what_can_be_read_of_its_transition(body, facts):
    assert contract(body) == list(map(parse_expression, ["pre.inv()", *facts]))


def test_an_initial_state_has_no_predecessor():
    assert contract("init a = x;", "init", "post: Self") == [parse_expression("post.a == x")]


@pytest.mark.verus
async def test_inductive_lemmas_are_proved(tmp_path):
    crate = load(PROGRAMS / "machines.rs")
    report = await prove_crate(Runner(VERUS, crate, Jobs(1)), Settings(timeout=300))
    assert report.verifies
    assert {function.target.name: function.trusted for function in report.functions} == {
        "Ledger::State::open_inductive": (),
        "Ledger::State::record_inductive": (),
        "Log::State::append_inductive": (),
        "Log::State::grow_inductive": (),
    }
    assert verifies(write(tmp_path, {"proved.rs": report.accepted.texts[crate.root]}))
