"""The two-tower ranker: what it learns, what it stores, and how it guides a search."""

import math
import random

import msgspec
import pytest
from support import FILL, VERUS, cli, in_verus, load, source, write

from verus_agent.agent.cues import FORMS, cued
from verus_agent.agent.guidance import DEFERRED
from verus_agent.agent.gym import Gym
from verus_agent.agent.premises.lemma import lemma_of
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.settings import Settings
from verus_agent.agent.tactics.lemma_use import Use
from verus_agent.models.ranker import lessons, stored
from verus_agent.models.ranker.guide import Guide
from verus_agent.models.ranker.lessons import Lesson
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.syntax.printer import show

SQUARE = "proof fn square(x: int)\n    requires x > 1,\n    ensures x * x > x,\n{\n}"
LEMMAS = {
    name: lemma_of(source(in_verus(f"proof fn about_{name}(x: int) ensures {name}(x) {{}}")).functions[0], "crate")
    for name in ("secret", "other")
}


def invented(number):
    """Which move and lemma are needed, and whether there is a proof, each depend on the goal."""
    name, rival = random.Random(number).sample(sorted(LEMMAS), 2)
    moves = [((f"tactic:{tactic}",), tactic == name) for tactic in LEMMAS]
    goal = (f"fact:{name}", f"noise:{number % 7}")
    if number % 3:
        return Lesson(number, goal, 1, 10, frozenset([0]), [LEMMAS[name]], [LEMMAS[rival]], moves)
    return Lesson(number, ("hopeless", *goal), bucket=0)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    fitting = pytest.importorskip("verus_agent.models.ranker.fitting", reason="needs the `curriculum` extra")
    folders = [tmp_path_factory.mktemp("ranker") for _ in range(2)]
    for folder in folders:
        fitting.fit({"fresh": [*map(invented, range(150))]}, {"fresh": 1}, [], None, folder, 0)
    return folders


@pytest.mark.xdist_group("ranker")
def test_what_torch_learnt_numpy_predicts(fitted):
    scores = Guide.of(fitted[0]).scores
    for place, name in enumerate(LEMMAS):
        goal = (f"fact:{name}", "never seen")
        for chances in (
            scores.moves(goal, [(f"tactic:{t}",) for t in LEMMAS]),
            scores.lemmas(goal, [*LEMMAS.values()]),
        ):
            assert chances[place] > 0.7 > 0.3 > chances[1 - place]
        easy, hopeless = scores.values([goal, ("hopeless", *goal)])
        assert easy > 0.7 > 0.3 > hopeless


@pytest.mark.xdist_group("ranker")
def test_the_weights_follow_the_seed_hold_no_text_and_are_checked(fitted):
    first, second = ((folder / stored.WEIGHTS).read_bytes() for folder in fitted)
    assert first == second
    assert b"secret" not in first + (fitted[0] / stored.MANIFEST).read_bytes()
    (fitted[1] / stored.WEIGHTS).write_bytes(first[:-1])
    with pytest.raises(ToolError, match="is damaged"):
        _ = Guide.of(fitted[1]).scores
    later = msgspec.structs.replace(stored.Manifest.read(fitted[1]), format=stored.FORMAT + 1)
    (fitted[1] / stored.MANIFEST).write_bytes(msgspec.json.encode(later))
    with pytest.raises(ToolError, match="later verus-agent"):
        Guide.of(fitted[1])


def test_a_goal_counts_once_with_its_smallest_proof():
    old, new = [Lesson("a", (), 2), Lesson("b", (), 9), Lesson("c", ())], [Lesson(key, (), 5) for key in "abc"]
    assert lessons.distinct({"history": old, "fresh": new}) == {"history": old[:1], "fresh": new[1:]}


def test_a_written_proof_teaches_its_forms_and_lemmas():
    text = """
    proof fn helps(x: int) ensures f(x) > 0 {}
    proof fn misleads(x: int) ensures f(x) < 9 {}
    proof fn user(x: int) ensures f(x) * f(x) > 0 {
        helps(x);
        assert(f(x) * f(x) > 0) by (nonlinear_arith) requires f(x) > 0;
    }
    """
    [lesson] = lessons.from_proofs([source(in_verus(text))], {})
    assert {FORMS[form] for form in lesson.forms} == {"call", "nonlinear_arith"}
    assert [[lemma.name for lemma in group] for group in (lesson.lemmas, lesson.unneeded)] == [["helps"], ["misleads"]]
    assert "claim:f" in lesson.goal and lesson.size == math.inf


class Wrong:
    """Thinks nothing of any move."""

    async def priors(self, goal, moves):
        return [DEFERRED / 2] * len(moves)


@pytest.mark.verus
async def test_a_move_that_was_ranked_too_low_is_still_tried_and_teaches(tmp_path):
    runner = Runner(VERUS, load(write(tmp_path, {"task.rs": in_verus(SQUARE)})), Jobs(1))
    report = await prove_crate(runner, Settings(prior=Wrong(), keep_trace=True))
    assert report.verifies
    [lesson] = (lesson for lesson in lessons.from_trace(report.trace, {}) if lesson.moves)
    assert sum(needed for _, needed in lesson.moves) == lesson.size < len(lesson.moves)
    assert 0 < report.trace.searches[0].units_to_proof <= report.trace.searches[0].units


JOINED = """
uninterp spec fn weight(s: Seq<int>) -> int;

axiom fn weights_add(s: Seq<int>, t: Seq<int>)
    ensures
        weight(s + t) == weight(s) + weight(t),
;

proof fn thrice(s: Seq<int>, t: Seq<int>)
    ensures
        weight(s + t + s + s) == 3 * weight(s) + weight(t),
{
}
"""


@pytest.mark.verus
async def test_a_retrieved_lemma_is_anchored_at_each_concatenation(tmp_path):
    gym = await Gym.open(write(tmp_path, {"task.rs": in_verus(JOINED)}))
    episode = await gym.init_search("thrice")
    goal = episode.goal(next(episode.places()))
    use = Use(goal, *goal.setting.own_lemmas)
    moves = cued(goal, [move for bindings in use.anchored() for move in use.moves(bindings, 0.5)])
    anchored = {show(move.statement) for move in moves if "anchor:all" in move.cues}
    assert anchored == {"weights_add(s + t + s, s);", "weights_add(s + t, s);", "weights_add(s, t);"}


@pytest.mark.verus
def test_the_options_are_checked(tmp_path):
    task = write(tmp_path, {"task.rs": in_verus(FILL)})
    assert "holds no ranker" in cli("prove", task, "--ranker", tmp_path).stderr
