"""Selection, shrinking and time limits, against a scripted checker and trio's virtual clock."""

import pytest
import trio
import trio.testing
from hypothesis import given
from hypothesis import strategies as st

from verus_agent.agent.selection import Selection, select
from verus_agent.agent.shrink import Shrinker
from verus_agent.verus_adapter.budget import Budget, Clock, Jobs
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.syntax.tree import Node


def step(name, prior=0.8, role=Role.INVARIANT):
    return Step(role, Anchor(0), Node("name", name), prior=prior)


class Scripted:
    """Each step holds if all that it needs is on. The program needs one of the sets in `goals`."""

    def __init__(self, needs, goals, measure=None, steadying=frozenset()):
        self.steadying = steadying
        self.steps, self.needs, self.goals, self.measure = list(needs), needs, goals, measure

    async def refute(self, on, among):
        await trio.sleep(1)
        return {s: Kind.INVARIANT_AT_END for s in among if not self.needs[s] <= set(on)}

    async def obligations(self, on, kinds):
        return int(self.measure is not None and self.measure not in on)

    async def support(self, on):
        holds = any(goal <= set(on) for goal in self.goals) and not await self.obligations(on, ())
        return frozenset(on) if holds and not await self.refute(on, on) else None

    async def is_stable(self, on):
        return self.steadying <= set(on) and await self.support(on) is not None


A, B, C, FALSE = step("a"), step("b"), step("c", 0.3), step("false")


async def test_what_rests_on_a_false_step_falls_with_it(autojump_clock):
    selection = Selection()
    await select(Scripted({A: {FALSE}, B: set(), FALSE: {step("never")}}, [{A}]), selection)
    assert (selection.proves, selection.survivors, set(selection.refuted)) == (False, {B}, {A, FALSE})


async def test_unlikely_steps_wait_until_the_likely_ones_fail(autojump_clock):
    for goals, survivors in [([{A}, {C}], {A}), ([{C}], {A, C})]:
        selection = Selection()
        await select(Scripted({A: set(), C: set()}, goals), selection)
        assert (selection.proves, selection.survivors) == (True, survivors)


async def test_the_measure_that_decreases_is_chosen(autojump_clock):
    wrong, right = step("up", role=Role.DECREASES), step("down", role=Role.DECREASES)
    selection = Selection()
    await select(Scripted({wrong: set(), right: set(), A: set()}, [{A}], right), selection)
    assert (selection.proves, selection.survivors) == (True, {A, right})


async def test_steps_that_only_need_each_other_go_together(autojump_clock):
    shrinker = Shrinker([A, B, C], frozenset([A, B, C]))
    await shrinker.run(Scripted({A: {B}, B: {A}, C: set()}, [{C}]))
    assert shrinker.best == {C}


@pytest.mark.parametrize(("steadying", "kept"), [({B}, {A, B}), ({FALSE}, {A})])
async def test_a_step_stays_if_it_makes_the_proof_stable(autojump_clock, steadying, kept):
    shrinker = Shrinker([A, B, C], frozenset([A, B, C]))
    await shrinker.run(Scripted({A: set(), B: set(), C: set()}, [{A}], steadying=steadying))
    assert shrinker.best == kept


STEPS = [step(name) for name in "abcdef"]
SUBSETS = st.sets(st.sampled_from(STEPS), max_size=3)


@given(st.fixed_dictionaries(dict.fromkeys(STEPS, SUBSETS)), st.lists(SUBSETS, min_size=1), st.integers(0, 60))
def test_shrinking_always_holds_a_proof_and_ends_on_a_minimal_one(needs, goals, seconds):
    async def main():
        board, shrinker = Scripted(needs, goals), Shrinker(STEPS, frozenset(STEPS))
        with trio.move_on_after(seconds) as scope:
            await shrinker.run(board)
        assert await board.support(shrinker.best) is not None
        for gone in () if scope.cancelled_caught else shrinker.best:
            assert await board.support(shrinker.best - {gone}) is None

    trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))


@pytest.mark.parametrize(("is_proved", "spent"), [(False, 50), (True, 200)])
async def test_half_of_a_budget_is_kept_back_unless_there_is_a_proof(autojump_clock, is_proved, spent):
    clock = Clock(Budget(units=100))
    with clock.running(), clock.halved():
        if is_proved:
            clock.renew()
        while True:
            await clock.admit()
            clock.spent.units += min(40, clock.allowance)
    assert (clock.spent.units, clock.expired) == (spent, is_proved)


async def test_waiting_for_a_job_costs_a_search_no_time(autojump_clock):
    jobs, ends = Jobs(1), []

    async def search():
        clock = Clock(Budget(10))
        with clock.running():
            async with jobs.one(clock):
                await trio.sleep_forever()
        ends.append(trio.current_time())

    async with trio.open_nursery() as nursery:
        for _ in range(3):
            nursery.start_soon(search)
    assert ends == [10, 20, 30]
