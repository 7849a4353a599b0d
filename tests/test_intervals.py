from collections import ChainMap

from hypothesis import given
from hypothesis import strategies as st
from record import CRATE
from test_recorded import program

from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.intervals import Interval, Intervals
from verus_agent.agent.refuting.evaluation import Evaluator
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.ty import INT, Ty

ENV = Env(program(), {"a": INT, "b": INT, "i": INT, "s": Ty("Seq", (INT,))})
FACTS = ["-4 <= a < b", "b <= 6", "forall|i: int| 0 <= i < s.len() ==> s[i] == 2 || s[i] == 5"]
KNOWN = Intervals(ENV).knowing(map(parse_expression, FACTS))
TERMS = st.recursive(
    st.sampled_from(["a", "b", "s[0]", "3", "(s[0] / 2)", "(9 % s[0])"]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
    max_leaves=5,
)


@given(TERMS, st.integers(-4, 5), st.integers(1, 10), st.sampled_from([2, 5]))
def test_a_value_that_meets_the_facts_lies_in_the_interval(text, a, gap, element):
    term = parse_expression(text)
    value = Evaluator(CRATE, 1000).value(term, ChainMap({"a": a, "b": min(a + gap, 6), "s": (element,)}))
    assert KNOWN.of(term).is_finite
    assert KNOWN.of(term).low <= value <= KNOWN.of(term).high


def test_a_bound_variable_is_not_its_namesake():
    assert KNOWN.of(parse_expression("i")) == Interval()
    assert parse_expression("i") not in parse_expression(FACTS[2])
    assert parse_expression("s.len()") in parse_expression(FACTS[2])
