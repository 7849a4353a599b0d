"""The state of one search: a function's loop clauses, its graph of goals, and the best proof so far."""

import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from verus_agent.agent.cues import Cues, of_clauses
from verus_agent.agent.goals.checking import Round
from verus_agent.agent.goals.expansion import Expander, subgoal
from verus_agent.agent.goals.goal import Goal, Move, Setting
from verus_agent.agent.goals.graph import Place, Vertex
from verus_agent.agent.goals.hunches import follow
from verus_agent.agent.goals.rejections import Rejections
from verus_agent.agent.goals.roots import LOCAL, loop_openers, root_goals, vacuity_probe
from verus_agent.agent.goals.subproof import SubProof
from verus_agent.agent.guidance import Ranker, nudged
from verus_agent.agent.loops import wishes
from verus_agent.agent.loops.walk import Walk, gap_before
from verus_agent.agent.refuting.observation import Observer
from verus_agent.agent.selection import Selection, select
from verus_agent.agent.shrink import Shrinker
from verus_agent.verus_adapter.budget import Budget, Clock, Meter
from verus_agent.verus_adapter.checker import Board, Checker, Effort
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.diagnostics import Diagnostic, Kind
from verus_agent.verus_adapter.steps import Anchor, Role, Step, without
from verus_agent.verus_adapter.syntax.tree import LOOPS

_ATTEMPTS, _GAINS = 3, 4
type Proof = tuple[Step, ...]


@dataclass(eq=False)
class Episode:
    """Always holds the best so far, since the clock may stop it at any point."""

    setting: Setting
    errors: Sequence[Diagnostic]
    clock: Clock
    checker: Checker
    say: Callable[[str], None]
    banned: Collection[Step] = ()  # they held in replay and failed at the gate
    ranker: Ranker | None = None
    cues: dict[Step, Cues] = field(default_factory=dict)  # of the candidates at loops
    selection: Selection = field(default_factory=Selection)
    base: Proof = ()  # the loop clauses that hold
    wishes: dict[Step, Kind] = field(default_factory=dict)  # invariants for the graph to prove, and how they fail
    granted: Proof = ()  # those, and the clauses that hold once they do
    graphs: list[Vertex] = field(default_factory=list)  # their roots
    rejections: Rejections = field(default_factory=Rejections)
    closed: dict[str, SubProof] = field(default_factory=dict)  # by fingerprint
    shrinker: Shrinker | None = None
    left: Budget = field(default_factory=Budget)  # when the proof was found
    needed: Meter | None = None  # what had been spent by then
    is_vacuous: bool = False  # with that proof, the preconditions are contradictory
    _met: set[Kind] = field(default_factory=set)
    _expander: Expander = field(init=False)
    _pool: list[Step] = field(default_factory=list)
    _order: list[Step] = field(default_factory=list)
    _first: dict[str, Vertex] = field(default_factory=dict)

    @property
    def target(self) -> Target:
        return self.setting.target

    @property
    def root(self) -> Vertex:
        return self.graphs[-1]

    @cached_property
    def _walk(self) -> Walk:
        """A false guess costs Z3 most where it has a recursive function, or breeds others in a later loop."""
        loops = sum(node.kind in LOOPS for node in self.target.function.body.walk())
        is_dear = loops > 1 or (loops and self.setting.recursive)
        return Walk(self.target, self.setting.definitions, self._observer if is_dear else None)

    @cached_property
    def _observer(self) -> Observer:
        return Observer(self.setting.definitions.crate, self.target)

    @cached_property
    def _probe(self) -> Step | None:
        return vacuity_probe(self.target.function)

    @property
    def proofs(self) -> list[Proof]:
        """Smallest first. The others are for when the gate disagrees with the checker."""
        history = [proof for proof in reversed(self.shrinker.history) if proof] if self.shrinker else []
        chosen = dict.fromkeys([*history[:1], *history[len(history) // 2 :][:1], *history[-1:]])
        return [tuple(step for step in self._order if step in proof) for proof in chosen]

    async def select_invariants(self, seed: int, *, tactics: bool = True) -> None:
        """Loop clauses and measures depend on one another, so they are selected as one pool."""
        if not tactics:  # Verus checks no loop that lacks a measure
            self._pool = [step for step in self._walk.propose({}) if step.role is Role.DECREASES]
            if self._pool:
                await self.select_among(())
            return
        for attempt in range(_ATTEMPTS):
            if self.shrinker:
                return
            proposed = without(self._walk.propose(self.selection.refuted), self.banned)
            if not proposed or (attempt and set(self._order).issuperset(proposed)):
                return
            proposed = self._ranked(proposed, seed)
            if attempt:  # a clause may have fallen for want of a lemma, or because a definition was closed
                setting = replace(self.setting, taken=self._walk.ghosts.taken)
                proposed += without(loop_openers(setting, self._walk), self.banned)
            self._pool = proposed
            await self.select_among(())

    def _ranked(self, steps: Sequence[Step], seed: int) -> list[Step]:
        cues = of_clauses(self.target.function, [step for step in steps if step.role is not Role.DECREASES])
        self.cues |= cues
        priors = dict(zip(cues, self.ranker.clause_priors(cues), strict=True)) if self.ranker and cues else {}
        return [replace(step, prior=priors.get(step) or nudged(step.prior, seed, step.code)) for step in steps]

    async def select_among(self, more: Sequence[Step]) -> None:
        """What held before stays, so that clauses of different attempts can combine."""
        self._pool += without(more, self.banned)
        async with self._board([*self._pool, *self.base]) as board:
            try:
                await select(board, self.selection)
            finally:
                self.base = tuple(step for step in self._order if step in self.selection.survivors)
            if self.selection.proves:
                await self._shrink(board, self.selection.survivors)
            else:
                self._met = await self._kinds_met(board)

    async def wish(self) -> None:
        """An invariant that looks true and is needed becomes a goal, though Z3 cannot keep it unaided."""
        self.wishes, self.granted = {}, ()
        may_help = self.clock.left.runs > 1 and Kind.POSTCONDITION not in self._met
        candidates = wishes.candidates(self.selection.refuted) if may_help else []
        if not (true := [*filter(self._observer.seems_true, candidates)]):
            return
        async with self._board([*self.base, *true]) as board:
            base = frozenset(self.base).intersection(board.steps)
            needed, following = await wishes.needed(board, base, [step for step in true if step in board.steps])
            self.granted = tuple(step for step in true if step in needed or step in following)
            for step in needed:
                self.wishes |= await board.refute(base.union(self.granted), [step])
            if needed:
                self._met = await self._kinds_met(board)

    def gap_before(self, offset: int) -> Anchor:
        return gap_before(self._walk.gaps(), offset) or Anchor(self.target.function.body.start, 0)

    async def _kinds_met(self, board: Board) -> set[Kind]:
        """The kinds of obligation that failed at first, and that the loop clauses have settled."""
        kinds = dict.fromkeys(error.kind for error in self.errors if error.kind in (*LOCAL, Kind.POSTCONDITION))
        is_open = len(kinds) > 1 or self.granted
        return {kind for kind in kinds if is_open and not await board.obligations([*self.base, *self.granted], [kind])}

    def pose(self, breadth: int = 1) -> None:
        """Starts a graph of whatever the loop clauses leave open. Goals closed in an earlier one are remembered."""
        setting = replace(self.setting, breadth=breadth, taken=set(self._walk.ghosts.taken))
        errors = [error for error in self.errors if error.kind not in self._met] or ([] if self.wishes else self.errors)
        roots = root_goals(setting, self._walk, errors, [*self.base, *self.granted], self.wishes)
        places, failure = [Place(*root) for root in roots], self.errors[0].kind if self.errors else None
        self.graphs.append(Vertex(places, failure=failure, stale=False, wishes=[*self.wishes]))
        self._expander, self._first = Expander(self._walk.ghosts.declarations), {}

    def places(self) -> Iterator[Place]:
        """The open goals."""
        vertices = self.root.open_vertices() if self.graphs and not self.shrinker else ()
        return (place for vertex in vertices for place in vertex.places if place.goal.claims or not vertex.step)

    def goal(self, place: Place) -> Goal:
        """As tactics see it, with what the lemmas called around it give."""
        if not place.prepared:
            goal, vertex = place.goal, place.vertex
            around = vertex.parent.gains(place.anchor, _GAINS) if vertex.parent and not vertex.early else ()
            goal = replace(goal, facts=tuple(dict.fromkeys([*goal.facts, *around])))
            place.prepared = self._expander.prepare(goal, place.anchor, vertex.step)
        return place.prepared

    def advance(self, place: Place) -> Goal:
        """From now on, the goal also knows what the lemmas called at it give."""
        goal = self.goal(place)
        gained = place.vertex.gains(place.anchor, _GAINS * goal.setting.breadth)
        goal = replace(goal, facts=(*gained, *goal.facts), new_facts=goal.new_facts + len(gained), gained=gained)
        place.prepared = self._expander.prepare(goal, place.anchor, place.vertex.step)
        return place.prepared

    def steps(self, place: Place, moves: Iterable[Move]) -> Iterator[tuple[Step, Move]]:
        return self._expander.steps(self.goal(place), place.anchor, place.vertex.step, moves)

    def offer(self, place: Place, moves: Iterable[Move]) -> list[Step]:
        """Adds to the graph the moves that are new here. Nothing is checked yet."""
        vertex, added = place.vertex, []
        seen = {leaf.code for leaf in vertex.in_sight() if leaf.anchor == place.anchor}
        around = {other.goal.claims for outer in vertex.lineage() for other in outer.places}
        for step, move in self.steps(place, moves):
            if step.code in seen or not without([step], self.banned):
                continue
            if not move.claim:
                vertex.pending.append(step)
            elif step in vertex.moves or ((move.claim,) in around and not move.assumes and not move.binds):
                continue
            else:
                inner = Place(place.anchor, subgoal(self.goal(place), move))
                vertex.children.append(child := Vertex([inner], step, vertex, move.early, spent=not inner.goal.claims))
                first = self._first.setdefault(inner.fingerprint.digest, child)
                child.twin = first if first is not child and inner.goal.claims else None
            vertex.moves[step] = move
            added.append(step)
        if added:
            vertex.touch()
        return added

    async def check(self) -> None:
        """Checks all that was offered, in one Verus run."""
        async with self._board(without([*self.base, *self.granted, *self.root.steps()], self.banned)) as board:
            base = frozenset([*self.base, *self.granted]).intersection(board.steps)
            try:
                if not await follow(board, self.root, base):
                    await Round(board, self.rejections, base).run(self.root)
            finally:
                self._remember()
            if self.root.proof is not None:
                await self._shrink(board, self.root.proof | base)

    def _remember(self) -> None:
        for vertex in self.root.descendants():
            digest = vertex.places[-1].fingerprint.digest
            is_new = vertex.step and not vertex.is_open and digest not in self.closed
            is_bare = len(vertex.proof or ()) == 1 and not vertex.relies
            if is_new and not is_bare and (proof := SubProof.of(vertex, self._order)).steps:
                self.closed[digest] = proof

    @contextlib.asynccontextmanager
    async def _board(self, steps: Iterable[Step]) -> AsyncIterator[Board]:
        self._order = list(dict.fromkeys([*steps, *filter(None, [self._probe])]))
        self.say(f"checking {len(self._order)} steps")
        async with self.checker.open(self.target, self._order, self.clock) as board:
            yield board

    async def _shrink(self, board: Board, proof: frozenset[Step]) -> None:
        self.say("shrinking")
        self.shrinker = Shrinker(self._order, proof)
        self.left, self.needed = self.clock.left, replace(self.clock.spent)
        self.clock.renew()  # a proof found at the deadline still deserves it
        await self.shrinker.run(board)
        if (probe := self._probe) and probe in board.steps:
            reasons = await board.reasons(self.shrinker.best | {probe}, probe, Effort.GLANCE)
            self.is_vacuous = not isinstance(reasons, Kind)
