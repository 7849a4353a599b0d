"""Invents helper lemmas: conjectures them, proves them by a search of their own, and offers them as schemas."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import trio

from verus_agent.agent.episode import Episode
from verus_agent.agent.gym import Gym
from verus_agent.agent.operators import Leaves
from verus_agent.agent.schemas.conjectures import conjectures, subjects
from verus_agent.agent.schemas.harvest import whole_lemmas
from verus_agent.agent.schemas.recall import Recall
from verus_agent.agent.schemas.schema import Schema
from verus_agent.agent.search import Search
from verus_agent.verus_adapter.budget import Budget, Meter
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.render import render, takes_helpers
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.survey import CompileError, Survey, survey
from verus_agent.verus_adapter.switchboard import Switchboard
from verus_agent.verus_adapter.syntax.tree import Node

_WAVES = 2  # the second may call what the first proved
_EACH = Budget(runs=1, units=1_500_000)  # most conjectures are false
_RUNS = 2 + _WAVES  # the survey, the waves, and a run that uses their lemmas


class Inventor:
    def __init__(self, recall: Recall) -> None:
        self._recall, self._turn = recall, trio.Lock()
        self._studied: set[tuple[str, Target]] = set()  # each function, for each module that spells its name

    async def __call__(self, search: Search, episode: Episode) -> None:
        """The episode pays for the work. Like any other step, a lemma counts only once the gate has checked it."""
        if not takes_helpers(episode.target) or episode.clock.left.runs < _RUNS:
            return
        surveyed, module = search.gym.survey, search.gym.survey.module(episode.target)
        async with self._turn:
            new = [found for found in subjects(episode.setting) if (module, found.target) not in self._studied]
            taken = self._recall.taken() if new else set()
            guessed = dict(pair for subject in new for pair in conjectures(subject, episode.setting, taken))
            if guessed and (stated := await _stated(surveyed, episode, guessed)):
                episode.say(f"trying {len(guessed)} conjectures")
                self._recall.extend(await _proved(search, stated, episode, list(guessed)))
            self._studied.update((module, subject.target) for subject in new)


async def _stated(surveyed: Survey, episode: Episode, guessed: dict[str, str]) -> Survey | None:
    """A copy of the crate in which the conjectures stand before the function, so that they cannot call it."""
    runner, anchor = surveyed.runner, Anchor(episode.target.function.start)
    steps = [Step(Role.LEMMA, anchor, Node("item", text)) for text in guessed.values()]
    crate = runner.crate.with_texts(Patch(runner.crate.sources, render(episode.target, steps)).texts)
    await episode.clock.admit(run=True)
    episode.clock.spent.verus_runs += 1
    try:
        return await survey(replace(runner.on(crate), focus=(surveyed.module(episode.target),)))
    except CompileError:  # a type of the function's cannot be named here
        return None


async def _proved(search: Search, stated: Survey, user: Episode, names: Sequence[str]) -> list[Schema]:
    left, proved = [target for target in stated.failing if target.function.name in names], list[Episode]()
    for _ in range(_WAVES):
        switchboard = Switchboard(stated, lockstep=True)
        inner = replace(search, gym=Gym(stated, switchboard, hidden=left), operators=[Leaves()], invent=None)
        episodes = await inner.run_all(left, _EACH, switchboard)
        _charge(user.clock.spent, [episode.clock.spent for episode in episodes])
        proved += (won := [episode for episode in episodes if episode.proofs])
        if not won or not (left := [episode.target for episode in episodes if episode not in won]):
            break
    proved.sort(key=lambda episode: episode.target.function.start)
    edits = [edit for episode in proved for edit in render(episode.target, episode.proofs[0])]
    return list(whole_lemmas(stated, proved, Patch(stated.runner.crate.sources, edits).texts))


def _charge(meter: Meter, shares: Sequence[Meter]) -> None:
    meter.verus_runs += max((share.verus_runs for share in shares), default=0)  # they went in lockstep
    meter.checks += sum(share.checks for share in shares)
    meter.units += sum(share.units for share in shares)
