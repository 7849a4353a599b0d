"""Answers a search's questions by replaying Verus's logged queries in Z3."""

import bisect
import contextlib
import copy
import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from verus_agent.verus_adapter.budget import Clock, Meter
from verus_agent.verus_adapter.checker import OTHER_SEEDS, SAFE_LIMIT, VERUS_LIMIT, Effort
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.smtlog import Obligation, Query, switch_name
from verus_agent.verus_adapter.solver import Solver, SolverError, SolverStopped, open_solver
from verus_agent.verus_adapter.steps import Role, Step, with_declarations

# Nonlinear arithmetic can run on without counting any units, so each check also has a generous time limit.
# A search without a deadline must not depend on the machine, and so gets a far longer one.
_UNITS_PER_MILLISECOND, _UNTIMED = 1_000, 20
_MOST_SCALE = 5


@dataclass(frozen=True)
class _Answer:
    holds: bool
    core: frozenset[int] = frozenset()  # the switches that the proof used
    suspects: tuple[Obligation, ...] = ()  # none when Z3 ran out of resources
    units: int = 0


@dataclass
class _Session:
    solver: Solver
    loaded: Query | None = None


class Replay:
    """A `Board` over the queries of one function."""

    def __init__(
        self,
        switches: Mapping[Step, int],
        queries: Sequence[tuple[Query, Step | None]],
        z3: str,
        meter: Meter,
        clock: Clock,
        processes: contextlib.AsyncExitStack,
        uncompiled: Mapping[Step, str] = {},
    ) -> None:
        """Each query comes with the step that it proves, if it is a separately proved assertion."""
        self.steps, self.uncompiled = list(switches), uncompiled
        self._switches, self._by_switch = switches, {k: step for step, k in switches.items()}
        self._owners = dict(sorted(queries, key=lambda pair: (pair[1] is not None, pair[0].span)))
        self._z3, self._meter, self._clock, self._processes = z3, meter, clock, processes
        self._sessions: dict[tuple[str, ...], _Session] = {}
        self._answers: dict[tuple[Query, frozenset[int], frozenset[Obligation]], _Answer] = {}
        self._seeding = ""

    def reseeded(self, seed: int) -> Replay:
        """The same queries, for a solver that makes other arbitrary choices."""
        other = copy.copy(self)
        other._sessions, other._answers = {}, {}
        other._seeding = f"(set-option :smt.random_seed {seed})(set-option :sat.random_seed {seed})"
        return other

    def _owner(self, query: Query, obligation: Obligation) -> Step | None:
        return self._owners[query] if obligation.switch is None else self._by_switch[obligation.switch]

    async def refute(self, on: Collection[Step], among: Collection[Step]) -> dict[Step, Kind]:
        return await self._refute(on, among, Effort.QUICK)

    async def screen(self, on: Collection[Step], among: Collection[Step]) -> dict[Step, Kind]:
        return await self._refute(on, among, Effort.GLANCE)

    async def _refute(self, on: Collection[Step], among: Collection[Step], effort: Effort) -> dict[Step, Kind]:
        """At a glance, a batch that runs out of resources is let be, rather than split."""
        live, among, refuted = set(on), set(among), dict[Step, Kind]()
        for query in self._owners:
            if refuted and self._owners[query] and effort is not Effort.GLANCE:
                break  # a query of its own is dear, and its step may not last
            batches = [query.obligations]
            while batches:
                batch = [
                    found for found in batches.pop() if (step := self._owner(query, found)) in live and step in among
                ]
                failing, rest = await self._narrow(query, live, batch, effort)
                batches += rest
                if failing and (step := self._owner(query, failing)):
                    live.remove(step)
                    refuted[step] = failing.kind
        return refuted

    async def obligations(self, on: Collection[Step], kinds: Collection[Kind]) -> int:
        count = 0
        for query in self._owners:
            batches = [[o for o in query.obligations if o.kind in kinds and not self._owner(query, o)]]
            while batches:
                failing, rest = await self._narrow(query, on, batches.pop(), Effort.QUICK)
                batches += rest
                count += bool(failing)
        return count

    async def _narrow(
        self, query: Query, on: Collection[Step], batch: list[Obligation], effort: int
    ) -> tuple[Obligation | None, list[list[Obligation]]]:
        """One obligation of the batch that fails, if one shows, and the batches still in doubt."""
        if not batch or (answer := await self._check(query, on, batch, effort)).holds:
            return None, []
        if not answer.suspects and effort is Effort.GLANCE:
            return None, []
        suspects = list(answer.suspects) or batch
        if len(suspects) == 1:
            failing = suspects[0] if answer.suspects else replace(suspects[0], kind=Kind.RESOURCE_LIMIT)
            return failing, [[found for found in batch if found != suspects[0]]]
        if answer.suspects:  # a model can also mark obligations that it never reached
            return None, [[found for found in batch if found not in suspects], *([s] for s in suspects)]
        return None, [batch[len(batch) // 2 :], batch[: len(batch) // 2]]

    async def reasons(self, on: Collection[Step], of: Step | None, effort: Effort) -> frozenset[Step] | Kind:
        core: set[int] = set()
        for query in self._owners:
            if batch := [found for found in query.obligations if self._owner(query, found) == of]:
                answer = await self._check(query, on, batch, effort)
                if not answer.holds:
                    return answer.suspects[0].kind if answer.suspects else Kind.RESOURCE_LIMIT
                core |= answer.core
        return frozenset(self._by_switch[k] for k in core)

    async def faults(self, on: Collection[Step]) -> dict[Step | None, Kind]:
        for query, owner in self._owners.items():
            batch = self._due(query, on)
            if batch and not (answer := await self._check(query, on, batch, Effort.QUICK)).holds:
                suspects = {self._owner(query, found): found.kind for found in answer.suspects}
                return suspects or {owner: Kind.RESOURCE_LIMIT}
        return {}

    def _due(self, query: Query, on: Collection[Step]) -> list[Obligation]:
        return [found for found in query.obligations if (step := self._owner(query, found)) is None or step in on]

    async def support(self, on: Collection[Step]) -> frozenset[Step] | None:
        needed: set[Step] = set()
        fresh: set[Step | None] = {None}
        while fresh:
            used: set[Step] = set()
            for query in self._owners:
                batch = [found for found in query.obligations if self._owner(query, found) in fresh]
                core = await self._prove(query, on, batch) if batch else frozenset()
                if core is None:
                    return None
                used.update(step for step in with_declarations(self._by_switch[k] for k in core) if step in on)
            fresh = {*(used - needed)}
            needed |= used
        return frozenset(needed | {step for step in on if step.role is Role.DECREASES})

    async def units(self, on: Collection[Step], limits: Sequence[int] = ()) -> list[int] | None:
        """What each query costs to prove whole, as Verus asks it. None if one fails, or needs more than its limit."""
        spent = []
        for query, limit in itertools.zip_longest(self._owners, limits):
            batch = self._due(query, on)
            answer = await self._check(query, on, batch, limit or VERUS_LIMIT) if batch else _Answer(True)
            if not answer.holds:
                return None
            spent.append(answer.units)
        return spent

    async def is_stable(self, on: Collection[Step]) -> bool:
        """Each seed needs a solver of its own, so a proof that costs Z3 next to nothing is taken on trust."""
        limits = [SAFE_LIMIT] * len(self._owners)
        if (spent := await self.units(on, limits)) is None:
            return False
        if max(spent) <= Effort.GLANCE:
            return True
        for other in self._others:
            if await other.units(on, limits) is None:
                return False
        return True

    @cached_property
    def _others(self) -> list[Replay]:
        return [self.reseeded(seed) for seed in OTHER_SEEDS]

    async def _prove(self, query: Query, on: Collection[Step], batch: list[Obligation]) -> frozenset[int] | None:
        answer = await self._check(query, on, batch, Effort.PATIENT)
        return answer.core if answer.holds else None

    async def _check(self, query: Query, on: Collection[Step], batch: list[Obligation], effort: int) -> _Answer:
        switches = query.switches.intersection(self._switches[step] for step in on)
        if effort is Effort.QUICK and query.incremental:
            effort = self._scaled()
        key, effort = (query, switches, frozenset(batch)), min(effort, query.rlimit or effort)
        effort = int(min(effort, self._clock.allowance))
        known = self._answers.get(key)
        if known and (known.holds or known.suspects or known.units >= effort):
            return known
        await self._clock.admit()
        try:
            answer = await self._solve(query, switches, batch, effort)
        except SolverStopped:  # one more Z3 costs far less than the plain checker
            self._sessions.pop(query.context, None)
            answer = await self._solve(query, switches, batch, effort)
        self._answers[key] = answer
        for meter in (self._meter, self._clock.spent):
            meter.checks += 1
            meter.units += answer.units
        if (answer.holds or answer.suspects) and not self._owners[query]:
            bisect.insort(self._clock.costs, answer.units)
        return answer

    def _scaled(self) -> int:
        """In a large context even an easy check is dear, so the limit follows what this search's checks have cost."""
        costs = self._clock.costs
        usual = costs[len(costs) // 2] if costs else 0
        return Effort.QUICK * min(1 + 3 * usual // Effort.QUICK, _MOST_SCALE)

    async def _solve(self, query: Query, on: frozenset[int], batch: list[Obligation], effort: int) -> _Answer:
        off = [switch_name(k) for k in sorted(query.switches - on)]
        off += [found.label for found in query.obligations if found not in batch]
        # Every way to a failure passes the statements that hold none. Unless told so, Z3 works that out from their
        # switches, and all of those then show in the core.
        owners = with_declarations(filter(None, (self._owner(query, found) for found in batch)))
        entered = {self._switches.get(step) for step in owners}
        off += [join for k, join in query.joins.items() if k not in entered]
        settings = "".join(f"(assert (not {name}))" for name in off)
        milliseconds = max(effort // _UNITS_PER_MILLISECOND, 1) * (1 if self._clock.is_timed else _UNTIMED)
        limits = f"(get-info :rlimit)(set-option :rlimit {effort:d})(set-option :timeout {milliseconds})"
        after = "(set-option :rlimit 0)(get-info :rlimit)(get-info :reason-unknown)"
        names = " ".join(map(switch_name, sorted(on)))
        if not query.incremental:  # assumptions would take Z3 off its tactic for bit vectors
            async with open_solver(self._z3) as solver:
                commands = f"{self._seeding}{query.text}{settings}(assert (and true {names})){limits}(check-sat){after}"
                said = await solver.ask(commands, milliseconds / 1000)
            verdict, units = _verdict(said, effort)
            return _Answer(verdict == "unsat", on, tuple(batch) * (verdict == "sat"), units)
        # The scope keeps Z3 from carrying what it learns into later checks, which Verus could not do.
        solver = await self._solver_with(query)
        verdict, units = _verdict(
            await solver.ask(f"(push){settings}{limits}(check-sat-assuming ({names})){after}", milliseconds / 1000),
            effort,
        )
        if verdict == "unsat":
            core = await solver.ask("(get-unsat-core)(pop)")
            return _Answer(True, frozenset(map(int, re.findall(r"%%switch%%(\d+)", core))), units=units)
        if verdict == "unknown" or len(batch) == 1:
            await solver.ask("(pop)")
            return _Answer(False, suspects=tuple(batch) * (verdict == "sat"), units=units)
        values = await solver.ask(f"(get-value ({' '.join(found.label for found in batch)}))(pop)")
        return _Answer(False, suspects=tuple(o for o in batch if f"({o.label} true)" in values), units=units)

    async def _solver_with(self, query: Query) -> Solver:
        if query.context not in self._sessions:
            solver = await self._processes.enter_async_context(open_solver(self._z3))
            self._sessions[query.context] = _Session(solver)
            options = f"(set-option :produce-unsat-cores true){self._seeding}"
            _quiet(await solver.ask("".join([options, *query.context, "(push)"])))
        session = self._sessions[query.context]
        if session.loaded is not query:
            _quiet(await session.solver.ask(f"(pop)(push){query.text}"))
            session.loaded = query
        return session.solver


def _verdict(said: str, effort: int) -> tuple[str, int]:
    """With the units spent. Giving up on quantifiers counts as `sat`, and running out of resources as `unknown`."""
    counts = [int(count) for count in re.findall(r"^\(:rlimit (\d+)\)", said, re.M)]
    word = "".join(said.split("\n")[1:2])
    if len(counts) != 2:
        raise SolverError(said)
    if word in ("sat", "unsat") or (word == "unknown" and "incomplete" in said):
        return word.replace("unknown", "sat"), (counts[1] - counts[0]) % 2**32  # Z3 prints 32 bits
    if word == "unknown" or "resource limit" in word or "canceled" in word:
        return "unknown", int(effort)
    raise SolverError(said)


def _quiet(said: str) -> None:
    if said:
        raise SolverError(said)
