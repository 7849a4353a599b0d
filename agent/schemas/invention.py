"""Invents helper lemmas: conjectures them, proves them by a search of their own, and offers them as schemas."""

from collections.abc import Sequence
from dataclasses import replace

import trio

from verus_agent.agent.episode import Episode
from verus_agent.agent.guidance import BySize, ByTactic
from verus_agent.agent.gym import Gym
from verus_agent.agent.operators import Leaves
from verus_agent.agent.schemas.conjectures import conjectures, subjects
from verus_agent.agent.schemas.harvest import whole_lemmas
from verus_agent.agent.schemas.recall import Recall
from verus_agent.agent.search import Search
from verus_agent.verus_adapter.budget import Budget, Meter
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.render import render, takes_helpers
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.survey import CompileError, Survey, survey
from verus_agent.verus_adapter.switchboard import Switchboard
from verus_agent.verus_adapter.syntax.tree import Node

_WAVES = 2  # the second may call what the first proved
_EACH = Budget(runs=1, units=1_500_000)  # most conjectures are false
_SHARES = 5  # one conjecture may take at most this part of the time left
_RUNS = 2 + _WAVES  # the survey, the waves, and a run that uses their lemmas


class Inventor:
    def __init__(self, surveyed: Survey, recall: Recall) -> None:
        self._survey, self._recall, self._turn = surveyed, recall, trio.Lock()
        self._waited: set[Episode] = set()
        self._studied: set[tuple[str, Target]] = set()  # each function, for each module that spells its name

    async def __call__(self, episode: Episode) -> None:
        """The episode pays for the work. Like any other step, a lemma counts only once the gate has checked it."""
        if not takes_helpers(episode.target) or episode.clock.left.runs < _RUNS:
            return
        if episode not in self._waited and self._recall.usable(episode.setting):
            self._waited.add(episode)  # the schemas at hand get a round first, since they cost far less
            return
        with episode.clock.paused():  # its waits for a turn are free, as any other's
            async with self._turn:
                seconds = await self._study(episode)
        episode.clock.charge(seconds)

    async def _study(self, episode: Episode) -> float:
        """The seconds of work that it took."""
        surveyed, module = self._survey, self._survey.module(episode.target)
        symbols = frozenset[str]().union(*(episode.goal(place).symbols for place in episode.root.places))
        new = [found for found in subjects(episode.setting, symbols) if (module, found.target) not in self._studied]
        self._studied.update((module, subject.target) for subject in new)
        taken = self._recall.taken() if new else set()
        guessed = dict(pair for subject in new for pair in conjectures(subject, episode.setting, taken))
        if not guessed or not (stated := await _stated(surveyed, episode, guessed)):
            return 0
        episode.say(f"trying {len(guessed)} conjectures")
        tried = await _tried(stated, episode, list(guessed))
        proved = sorted((found for found in tried if found.proofs), key=lambda found: found.target.function.start)
        edits = [edit for found in proved for edit in render(found.target, found.proofs[0])]
        self._recall.extend(list(whole_lemmas(stated, proved, Patch(stated.runner.crate.sources, edits).texts)))
        return stated.first.seconds + sum(found.clock.worked for found in tried)


async def _stated(surveyed: Survey, episode: Episode, guessed: dict[str, str]) -> Survey | None:
    """A copy of the crate in which the conjectures stand before the function, so that they cannot call it."""
    runner, anchor = surveyed.runner, Anchor(episode.target.function.start)
    steps = [Step(Role.LEMMA, anchor, Node("item", text)) for text in guessed.values()]
    crate = runner.crate.with_texts(Patch(runner.crate.sources, render(episode.target, steps)).texts)
    await episode.clock.admit(run=True)
    episode.clock.spent.verus_runs += 1
    try:
        return await survey(replace(runner.on(crate), focus=(surveyed.module(episode.target),)))
    except CompileError, ToolError:  # a type cannot be named here, or Verus panics; the search can do without
        return None


async def _tried(stated: Survey, user: Episode, names: Sequence[str]) -> list[Episode]:
    left, tried = [target for target in stated.failing if target.function.name in names], list[Episode]()
    each = replace(_EACH, seconds=user.clock.remaining / _SHARES)
    for _ in range(_WAVES):
        switchboard = Switchboard(stated, lockstep=True)
        inner = Search(Gym(stated, switchboard, hidden=left), each, [Leaves()], BySize(), ByTactic())
        tried += (episodes := await inner.run_all(left, each, switchboard))
        _charge(user.clock.spent, [episode.clock.spent for episode in episodes])
        if len(left := [episode.target for episode in episodes if not episode.proofs]) in (0, len(episodes)):
            break
    return tried


def _charge(meter: Meter, shares: Sequence[Meter]) -> None:
    meter.verus_runs += max((share.verus_runs for share in shares), default=0)  # they went in lockstep
    meter.checks += sum(share.checks for share in shares)
    meter.units += sum(share.units for share in shares)
