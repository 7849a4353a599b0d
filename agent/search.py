"""Best-first search over the gym. Each round fills one Verus run with moves for the goals that promise the most."""

import itertools
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import trio

from verus_agent.agent.consulting import Consultant, Option
from verus_agent.agent.cues import cued
from verus_agent.agent.episode import Episode, Proof
from verus_agent.agent.goals.archive import Archive
from verus_agent.agent.goals.goal import Move
from verus_agent.agent.goals.graph import Place, Vertex
from verus_agent.agent.guidance import DEFERRED, Prior, Ranker, Value
from verus_agent.agent.gym import Gym
from verus_agent.agent.operators import Operator
from verus_agent.agent.settings import Settings
from verus_agent.agent.shrink import Shrinker
from verus_agent.verus_adapter.budget import Budget, Clock
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.steps import Step
from verus_agent.verus_adapter.switchboard import Switchboard
from verus_agent.verus_adapter.syntax.tree import Node

_QUESTIONS = 4  # to the models, in one batch
_DEEPEST = 8
_FEW = 6  # of more new goals than this, first find out which fail
_SURE = 0.8  # the prior from which a cut is expanded before a check has shown it to be of use
_UNPLANNED = 0.15  # the worth of a goal that no draft needs
# For each breadth, the priority below which a graph is given up for a wider one.
_FLOORS = {1: 0.025, 2: 0.015, 3: 0.0}


@dataclass(frozen=True)
class Search:
    gym: Gym
    budget: Budget
    operators: Sequence[Operator]  # of two with equal promise, the first
    value: Value
    prior: Prior
    seed: int = 0
    invent: Callable[[Episode], Awaitable[None]] | None = None  # called whenever an episode stalls
    consultant: Consultant | None = None
    ranker: Ranker | None = None
    round_size: int = Settings.round_size

    async def run_all(self, targets: Sequence[Target], budget: Budget, switchboard: Switchboard) -> list[Episode]:
        """All at once, so that they share their Verus runs."""
        episodes: dict[Target, Episode] = {}

        async def run(target: Target) -> None:
            episodes[target] = await self.run(target, budget)
            switchboard.leave(target)
            episodes[target].say("")

        switchboard.expect(targets)
        async with trio.open_nursery() as nursery:
            for target in targets:
                nursery.start_soon(run, target)
        return [episodes[target] for target in targets]

    async def run(self, target: Target, budget: Budget, banned: Collection[Step] = ()) -> Episode:
        episode = await self.gym.init_search(
            target, budget, self.seed, banned, tactics=bool(self.operators), ranker=self.ranker
        )
        tried: set[Node] = set()
        with episode.clock.running():
            if self.consultant:
                await self.consultant.clauses(episode)
            for breadth, floor in _FLOORS.items():
                if episode.shrinker or episode.clock.expired:
                    break
                if breadth > 1:
                    await self.stalled(episode)
                    episode.pose(breadth)
                if breadth == 1 and self.operators and self.consultant and self.consultant.left(episode):
                    await self._apart(episode, self.consultant, tried)
                else:
                    await _Evolution(self, episode, Archive(episode.root), floor).run(tried)
        return episode

    async def _apart(self, episode: Episode, consultant: Consultant, tried: set[Node]) -> None:
        """The tactics, and then the models on a graph of their own.

        Else the tactics may spend all before a model is asked, and their many moves make its few dear to check.
        """
        with episode.clock.halved():
            await _Evolution(replace(self, consultant=None), episode, Archive(episode.root), _FLOORS[1]).run(tried)
        if not episode.shrinker:
            episode.pose()
            with consultant.sparing(episode):
                await _Evolution(replace(self, operators=(), invent=None), episode, Archive(episode.root), 0).run(set())

    async def stalled(self, episode: Episode) -> None:
        if self.invent:
            await self.invent(episode)

    async def reshrink(self, target: Target, proof: Proof) -> Proof:
        """Shrinks with the most faithful checker."""
        clock, shrinker = Clock(self.budget), Shrinker(proof, frozenset(proof))
        with clock.running():
            async with self.gym.plain.open(target, proof, clock) as board:
                await shrinker.run(board)
        return tuple(step for step in proof if step in shrinker.best)


@dataclass
class _Evolution:
    """The growth of one graph."""

    search: Search
    episode: Episode
    archive: Archive
    floor: float
    applied: set[tuple[Place, int]] = field(default_factory=set)
    asked: set[tuple[Place, str]] = field(default_factory=set)
    values: dict[Place, float] = field(default_factory=dict)

    async def run(self, tried: set[Node]) -> None:
        """Adds to `tried`. A graph whose round would only repeat earlier graphs is given up."""
        earlier = frozenset(tried)
        for rounds in itertools.count():
            if self.episode.shrinker:
                return
            if stalled := rounds > bool(self.episode.root.plans):  # a plan earns one more round
                await self.search.stalled(self.episode)
            offered = {step.code for step in await self._fill()}
            if stalled or not self.search.operators or self.episode.root.places[0].goal.setting.breadth > 1:
                offered |= {step.code for step in await self._consult()}
            if not self.episode.root.stale or (offered and offered <= earlier and len(earlier) == len(tried)):
                return
            tried |= offered
            await self.search.gym.check(self.episode)
            for vertex in self.episode.root.open_vertices():
                vertex.exhaust(any(any(self._options(place)) or any(self._questions(place)) for place in vertex.places))
            self.archive.update()

    async def _fill(self) -> list[Step]:
        gains, offered = self.archive.gains(), list[Step]()
        while len(offered) < self.search.round_size:
            promising = await self._promising(gains)
            options = [
                (worth * promise, place, number)
                for place, worth in promising.items()
                for number, promise in self._options(place)
            ]
            priority, place, number = max(options, key=lambda option: option[0], default=(0, None, 0))
            if place is None or priority <= self.floor:
                break
            self.applied.add((place, number))
            moves = await self._ranked(place, self.search.operators[number].moves(self.episode, place))
            offered += (await self.search.gym.run_tac(self.episode, place, moves, check=False)).steps
        return offered

    async def _ranked(self, place: Place, moves: list[Move]) -> list[Move]:
        """With their priors, less those that are to wait. One that has waited keeps its tactic's prior."""
        if not moves or moves is place.deferred:
            return moves
        firsts = {(move.statement, move.measure): move for move in reversed(moves)}
        goal, ranker = self.episode.goal(place), self.search.ranker
        moves = cued(goal, [move for move in moves if firsts[move.statement, move.measure] is move])
        is_new = not any(step.anchor == place.anchor for step in place.vertex.moves)
        hunches = ranker.hunches(goal, moves) if ranker and is_new else {}
        ranked = list(zip(moves, await self.search.prior.priors(goal, moves), strict=True))
        place.deferred += (move for move, prior in ranked if 0 < prior < DEFERRED)
        return [replace(move, prior=prior, hunch=hunches.get(move, 0)) for move, prior in ranked if prior >= DEFERRED]

    async def _promising(self, gains: dict[Vertex, float]) -> dict[Place, float]:
        """The goals that are ready for moves, each with its worth times its value."""
        places = [place for place in self.episode.places() if self._is_ready(place.vertex)]
        if new := [place for place in places if place not in self.values]:
            with self.episode.clock.paused():
                self.values.update(zip(new, await self.search.value.values([p.goal for p in new]), strict=True))
        worth = self._worth(gains)
        return {place: worth[place.vertex] * self.values[place] for place in places}

    async def _consult(self) -> list[Step]:
        """Asks the models about the best few goals at once, until they offer something or nothing is left to ask."""
        consultant, offered = self.search.consultant, list[Step]()
        while consultant and consultant.left(self.episode) and not offered:
            promising = await self._promising(self.archive.gains())
            options = [option for place in promising for option in self._questions(place)]
            options.sort(key=lambda option: -option.promise * promising[option.place])
            if not self.search.operators:  # a proof may need several steps at one goal, and each answer has one
                options += [option for option in options if option.operator == "decompose"][:1] * _QUESTIONS
            if not (options := options[: min(_QUESTIONS, consultant.left(self.episode))]):
                break
            if not self.asked:
                self.values.clear()  # a model may be about to judge them
            self.asked.update((option.place, option.operator) for option in options)
            for option, moves in zip(options, await consultant.moves(self.episode, options), strict=True):
                offered += (await self.search.gym.run_tac(self.episode, option.place, moves, check=False)).steps
        return offered

    def _questions(self, place: Place) -> Iterator[Option]:
        if (consultant := self.search.consultant) and consultant.left(self.episode) and place.goal.depth < _DEEPEST:
            yield from (o for o in consultant.options(self.episode, place) if (place, o.operator) not in self.asked)

    def _worth(self, gains: dict[Vertex, float]) -> dict[Vertex, float]:
        """A goal's gain, plus a little by the priors of the cuts around it. An equal goal's worth counts for it."""
        worth: dict[Vertex, float] = {}
        for vertex in self.episode.root.open_vertices():
            if vertex.parent is None or vertex.step is None:
                worth[vertex] = 1.0
            elif vertex.failure is None:
                guess = 1 if vertex.step.prior >= _SURE else _UNPLANNED
                worth[vertex] = worth[vertex.parent] * vertex.step.prior * guess
            else:
                unplanned = vertex.step.prior * min(_UNPLANNED, worth[vertex.parent])
                worth[vertex] = min(gains.get(vertex, 0) + unplanned, 1)
        for vertex, amount in list(worth.items()):
            if vertex.twin in worth and vertex.twin:
                worth[vertex.twin] = max(worth[vertex.twin], amount)
        return worth

    @staticmethod
    def _is_ready(vertex: Vertex) -> bool:
        siblings = vertex.parent.children if vertex.parent else []
        crowded = vertex.failure is None and sum(other.failure is None for other in siblings) > _FEW
        return not crowded and not (vertex.twin and vertex.twin.is_live)

    def _options(self, place: Place) -> Iterator[tuple[int, float]]:
        if place.goal.depth < _DEEPEST and (place.goal.claims or not place.vertex.step):
            for number, operator in enumerate(self.search.operators):
                if (place, number) not in self.applied and (promise := operator.promise(self.episode, place)):
                    yield number, promise
