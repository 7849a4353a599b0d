"""How well the search does on programs of our own, counted in Verus runs and lines rather than seconds."""

import random

import pytest
from support import FILL, PROGRAMS, VERUS, in_verus, load, verifies, write

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.loops.walk import Walk
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.selection import houdini
from verus_agent.agent.settings import Settings
from verus_agent.cli.patches import lines_added
from verus_agent.verus_adapter.budget import Budget, Clock, Jobs
from verus_agent.verus_adapter.plain import Plain
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.steps import Role
from verus_agent.verus_adapter.survey import survey
from verus_agent.verus_adapter.switchboard import Switchboard

pytestmark = pytest.mark.verus

BUDGETS = {  # Verus runs, proof lines
    "arithmetic": (3, 30),
    "attributes": (3, 26),
    "fares": (9, 24),
    "folds": (8, 60),
    "helpers": (22, 70),
    "in_place": (4, 32),
    "iterators": (4, 20),
    "jumps": (4, 28),
    "kept": (16, 60),
    "lemmas": (8, 40),
    "modules": (3, 16),
    "nested": (4, 40),
    "ordered": (7, 50),
    "permissions": (3, 8),
    "structures": (5, 26),
    "started": (5, 6),
}


@pytest.mark.parametrize("name", BUDGETS)
async def test_programs_are_proved_within_their_budgets(tmp_path, name):
    """With one job, since with more it depends on timing which searches share a run."""
    runner = Runner(VERUS, load(PROGRAMS / f"{name}.rs"), Jobs(1))
    report = await prove_crate(runner, Settings(timeout=300))
    assert report.verifies, [(f.target.name, f.status) for f in report.functions]
    assert runner.meter.verus_runs <= BUDGETS[name][0]
    assert lines_added(report) <= BUDGETS[name][1]
    assert verifies(write(tmp_path, {"proved.rs": report.accepted.texts[runner.crate.root]}))


async def test_the_goals_left_are_found_through_generic_definitions(tmp_path):
    text = """
        trait Shape { spec fn is_sound(&self) -> bool; }
        struct Pair<A, B>(A, B);
        spec fn all<A: Shape>(a: A) -> bool { a.is_sound() }
        impl<A: Shape, B: Shape> Shape for Pair<A, B> {
            spec fn is_sound(&self) -> bool { self.0.is_sound() && self.1.is_sound() }
        }
        proof fn hopeless<A: Shape>(pair: Pair<A, Pair<A, A>>) ensures all(pair) {}
    """
    runner = Runner(VERUS, load(write(tmp_path, {"shapes.rs": in_verus(text)})), Jobs(1))
    [function] = (await prove_crate(runner, Settings(max_runs=1))).functions
    assert "pair.0.is_sound()" in [goal.claim for goal in function.remainder.goals]


async def test_both_checkers_write_the_same_proof(tmp_path):
    crate = load(write(tmp_path, {"fill.rs": in_verus(FILL)}))
    reports = [
        await prove_crate(Runner(VERUS, crate, Jobs(1)), Settings(timeout=300, checker=checker))
        for checker in ("switchboard", "plain")
    ]
    assert reports[0].accepted.texts == reports[1].accepted.texts


@pytest.mark.parametrize(
    ("program", "function"), [("jumps", "first_gap"), ("in_place", "enqueue"), ("attributes", "weigh")]
)
async def test_the_checkers_agree_on_subsets_of_the_candidates(program, function):
    surveyed = await survey(Runner(VERUS, load(PROGRAMS / f"{program}.rs"), Jobs(2)))
    target = next(target for target in surveyed.failing if target.name == function)
    steps = Walk(target, Definitions(surveyed.runner.crate, surveyed.program)).propose({})
    measure = next(step for step in steps if step.role is Role.DECREASES)
    others, draw = (
        [step for step in steps if step.role is not Role.DECREASES and step.prior >= 0.7],
        random.Random(0),
    )
    answers = []
    async with (
        Switchboard(surveyed).open(target, steps, Clock(Budget())) as fast,
        Plain(surveyed).open(target, steps, Clock(Budget())) as plain,
    ):
        for subset in [others, *(draw.sample(others, len(others) // n) for n in (2, 3, 8))]:
            kept = [await houdini(board, [measure, *subset], {}) for board in (fast, plain)]
            assert kept[0] == kept[1]
            answers.append([await board.support(kept[0]) is not None for board in (fast, plain)])
    assert {tuple(pair) for pair in answers} == {(True, True), (False, False)}
