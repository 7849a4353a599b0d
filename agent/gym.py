"""The two calls through which any search, ours or a researcher's, works on a crate: `init_search` and `run_tac`."""

import contextlib
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from verus_agent.agent.episode import Episode
from verus_agent.agent.goals.goal import Move, Setting
from verus_agent.agent.goals.graph import Place
from verus_agent.agent.guidance import Ranker
from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.premises.index import Premises
from verus_agent.agent.tactics import schedule
from verus_agent.agent.tactics.written import written
from verus_agent.verus_adapter.budget import Budget, Clock, Jobs
from verus_agent.verus_adapter.checker import Checker, Unsupported
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.gate import Accepted, Rejected, gate
from verus_agent.verus_adapter.guard.alignment import check_text
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.locate import locate
from verus_agent.verus_adapter.plain import Plain
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.render import render
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.steps import Role, Step
from verus_agent.verus_adapter.survey import Survey, survey
from verus_agent.verus_adapter.switchboard import Switchboard
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.toolchain import find_verus

TACTICS = {tactic.__name__: tactic for tactic in schedule.GOAL_TACTICS}


def is_named(target: Target, name: str) -> bool:
    return f"::{target.name}".endswith("::" + name.removeprefix("crate::"))


def _is_editable(target: Target) -> bool:
    """Another macro may repeat or rewrite its text, and text that we cannot parse we cannot add to."""
    try:
        return not target.function.scope.in_macro and bool(target.function.signature and target.function.body)
    except ParseError:
        return False


@dataclass(frozen=True)
class Applied:
    """What became of one `run_tac`. It is up to date after every later check."""

    episode: Episode
    place: Place
    steps: Sequence[Step]

    @property
    def closed(self) -> bool:
        return not self.place.vertex.is_live

    @property
    def subgoals(self) -> list[Place]:
        """The goals of its cuts that are still open."""
        children = (child for child in self.place.vertex.children if child.step in self.steps and child.is_live)
        return [place for child in children for place in child.places if place.goal.claims]

    @property
    def rejected(self) -> dict[str, str]:
        """Why, for each statement that does not hold."""
        found = (found for found in self.episode.rejections.at(self.place.vertex).values() if found.step in self.steps)
        return {show(rejection.step.code): rejection.message or rejection.kind.value for rejection in found}


class Gym:
    """One crate, as it stood when it was opened. It never writes to the crate."""

    def __init__(
        self,
        surveyed: Survey,
        checker: Checker,
        say: Callable[[Target, str], None] = lambda *_: None,
        original: Program | None = None,
        hidden: Collection[Target] = (),
    ) -> None:
        """For `original` and `hidden`, see `Premises`."""
        runner = surveyed.runner
        self.survey, self.plain, self._checker, self._say = surveyed, Plain(surveyed), checker, say
        self._definitions = Definitions(runner.crate, surveyed.program)
        self._premises = Premises(
            runner.crate, list(surveyed.failing), self._definitions, runner.verus, original, hidden
        )

    @classmethod
    async def open(cls, path: Path, flags: Sequence[str] = (), jobs: int = 1, verus: str | None = None) -> Gym:
        """Raises `ToolError`, or `CompileError` if the crate does not compile."""
        toolchain, crates = find_verus(verus), await locate(path)
        if len(crates) > 1:
            raise ToolError(f"{path} holds {len(crates)} crates; name the root file of one")
        runner = Runner(toolchain, await crates[0].open(toolchain, flags), Jobs(jobs))
        surveyed = await survey(runner)
        return cls(surveyed, Switchboard(surveyed))

    @property
    def functions(self) -> list[Target]:
        """Those that fail, and that proof text can be added to."""
        return [target for target in self.survey.failing if _is_editable(target)]

    async def init_search(
        self,
        function: str | Target,
        budget: Budget | None = None,
        seed: int = 0,
        banned: Collection[Step] = (),
        *,
        tactics: bool = True,
        ranker: Ranker | None = None,
    ) -> Episode:
        """Selects the function's loop clauses, and poses what they leave open as goals."""
        target = function if isinstance(function, Target) else self._named(function)
        setting = Setting(
            target, self._definitions, self._premises, set(), retrieve=ranker.retrieve if ranker else None
        )
        clock, say = Clock(budget or Budget()), partial(self._say, target)
        episode = Episode(setting, self.survey.failing[target], clock, self._checker, say, banned, ranker)
        await self._select(episode, partial(episode.select_invariants, seed, tactics=tactics))
        return episode

    async def add_clauses(self, episode: Episode, clauses: Sequence[Step]) -> None:
        """Selects again, with these in the pool, and poses anew what is left."""
        await self._select(episode, partial(episode.select_among, clauses))

    async def _select(self, episode: Episode, select: Callable[[], Awaitable[None]]) -> None:
        with episode.clock.running():
            try:
                await select()
            except Unsupported:
                episode.checker = self.plain
                await select()
            if not episode.shrinker:
                with contextlib.suppress(Unsupported):
                    await episode.wish()
                episode.pose()

    async def run_tac(
        self, episode: Episode, goal: str | Place, tactic: str | Sequence[Move], *, check: bool = True
    ) -> Applied:
        """Applies a tactic's name, proof statements as text, or moves, to a goal or its fingerprint.

        With `check=False` the moves wait for the next check, so that one Verus run serves many goals.
        """
        place = goal if isinstance(goal, Place) else self._place(episode, goal)
        moves = self._moves(episode, place, tactic) if isinstance(tactic, str) else tactic
        applied = Applied(episode, place, episode.offer(place, moves))
        if check:
            await self.check(episode)
        return applied

    async def check(self, episode: Episode) -> None:
        with episode.clock.running():
            try:
                if episode.graphs and episode.root.stale and not episode.shrinker:
                    await episode.check()
            except Unsupported:
                episode.checker = self.plain
                if not episode.shrinker:
                    await episode.check()

    async def submit(self, episode: Episode) -> Accepted | Rejected:
        """Puts the proof to the gate, which alone can say that it is one. Raises `Violation`."""
        if not episode.proofs:
            raise ToolError(f"the search has no proof of `{episode.target.name}` yet")
        runner, others = self.survey.runner, [t for t in self.survey.failing if t != episode.target]
        patch = Patch(runner.crate.sources, render(episode.target, episode.proofs[0]))
        return await gate(runner, self.survey.program, patch.texts, others)

    def admissible(self, episode: Episode, steps: Sequence[Step]) -> list[Step]:
        """Those of someone else's steps that the gate's guard would let through."""
        with contextlib.suppress(Violation):
            if sum(step.role is Role.DECREASES for step in steps) <= 1:  # only one of a loop's would be written
                self._guard(episode, steps)
                return list(steps)
        halves = (steps[: len(steps) // 2], steps[len(steps) // 2 :]) if len(steps) > 1 else ()
        return [step for half in halves for step in self.admissible(episode, half)]

    def _guard(self, episode: Episode, steps: Sequence[Step]) -> None:
        crate = self.survey.runner.crate
        check_text(crate.sources, crate.changed(Patch(crate.sources, render(episode.target, steps)).texts))

    def _named(self, name: str) -> Target:
        found = [target for target in self.functions if is_named(target, name)]
        if len(found) != 1:
            raise ToolError(f"`{name}` names {len(found)} of the failing functions; it must name one")
        return found[0]

    @staticmethod
    def _place(episode: Episode, digest: str) -> Place:
        for place in episode.places():
            if place.fingerprint.digest == digest:
                return place
        raise ToolError(f"no open goal has the fingerprint {digest}")

    def _moves(self, episode: Episode, place: Place, tactic: str) -> list[Move]:
        goal = episode.goal(place)
        if tactic in TACTICS:
            return schedule.moves(goal, [TACTICS[tactic]])
        try:
            moves = [replace(move, tactic="written") for move in written(goal, tactic)]
            self._guard(episode, [step for step, _ in episode.steps(place, moves)])
        except ParseError as error:
            raise ToolError(f"`{tactic}` is neither a tactic ({', '.join(TACTICS)}) nor proof text: {error}") from None
        except Violation as violation:
            raise ToolError(f"`{tactic}` is refused: {violation}") from None
        return moves
