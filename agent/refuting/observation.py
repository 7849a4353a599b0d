"""Runs a function on small inputs, to see which candidate invariants are true at its loops' heads."""

import contextlib
import copy
import itertools
from collections import ChainMap, Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from verus_agent.agent.refuting.evaluation import Evaluator, Scope, outcome
from verus_agent.agent.refuting.inputs import inputs
from verus_agent.agent.refuting.values import OutOfRange, Unknown, Value
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Role, Step, with_declarations
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import Node

_ENOUGH = 12  # states in which a claim must have held
_RUNS, _EACH_RUN, _MOST_STATES = 14, 16, 48  # the last two of one loop
_FUEL = 8000  # for one claim

type Values = Mapping[str, Value]


@dataclass(frozen=True)
class _State:
    values: Values
    entries: Mapping[int, Values]  # at the latest start of each loop, by its first byte
    is_first: bool


class Observer:
    def __init__(self, crate: Crate, target: Target) -> None:
        self._crate, self._target = crate, target
        self._verdicts: dict[Step, Kind | int] = {}

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self._crate, 0)

    @cached_property
    def _states(self) -> Mapping[int, list[_State]]:
        states, own = defaultdict[int, list[_State]](list), {*map(id, self._target.function.body.walk())}
        entries, counts = dict[int, Values](), Counter[int]()

        def watch(loop: Node, scope: Scope, is_first: bool) -> None:
            counts[loop.start] += 1
            if id(loop) in own and (is_first or counts[loop.start] <= _EACH_RUN):
                values = copy.deepcopy({**scope})
                entries.update({loop.start: values} if is_first else {})
                states[loop.start] += [_State(values, {**entries}, is_first)] * (counts[loop.start] <= _EACH_RUN)

        running = Evaluator(self._crate, 0, watch)
        with contextlib.suppress(Unknown, ParseError):
            for arguments in itertools.islice(inputs(running, self._target.function, haste=4), _RUNS):
                counts.clear()
                with contextlib.suppress(Unknown):
                    outcome(running, self._target, arguments)
        # The largest inputs come last, and say the most.
        return {start: found[:: -max(len(found) // _MOST_STATES, 1)] for start, found in states.items()}

    def has_seen(self, loop: Node) -> bool:
        return len(self._states.get(loop.start, ())) >= _ENOUGH

    def refutation(self, invariant: Step) -> Kind | None:
        """How Verus would say that it fails, if it was ever false."""
        return verdict if isinstance(verdict := self._verdict(invariant), Kind) else None

    def seems_true(self, invariant: Step) -> bool:
        """Whether it held often, and never failed."""
        return not isinstance(verdict := self._verdict(invariant), Kind) and verdict >= _ENOUGH

    def _verdict(self, invariant: Step) -> Kind | int:
        if invariant not in self._verdicts:
            states, held = self._states.get(invariant.anchor.start, []), 0
            self._evaluator.fuel = _FUEL
            for state in states:
                if (value := self._value(invariant, state)) is False:
                    firsts = (self._value(invariant, other) for other in states if other.is_first)
                    is_wrong = state.is_first or False in itertools.islice(firsts, 4)
                    self._verdicts[invariant] = Kind.INVARIANT_ON_ENTRY if is_wrong else Kind.INVARIANT_AT_END
                    break
                held += value is True
            self._verdicts.setdefault(invariant, held)
        return self._verdicts[invariant]

    def _value(self, invariant: Step, state: _State) -> Value:
        """None if it is not known. Nothing can be proved of a call that goes out of range."""
        scope = ChainMap[str, Value]({}, {**state.values})
        with contextlib.suppress(Unknown, ParseError, KeyError):
            for ghost in (step for step in with_declarations([invariant]) if step.role is Role.GHOST):
                scope[ghost.code[0].text] = self._evaluator.value(ghost.code[2], ChainMap({**self._at(ghost, state)}))
            try:
                return self._evaluator.value(invariant.code, scope)
            except OutOfRange:
                return False if any(part.kind == "call" for part in invariant.code.walk()) else None
        return None

    def _at(self, ghost: Step, state: _State) -> Values:
        """The values where it is declared: just before a loop, or else where the function starts."""
        statement = self._blocks[ghost.anchor.start].kids[ghost.anchor.index]
        if statement.start in state.entries:
            return state.entries[statement.start]
        if (ghost.anchor.start, ghost.anchor.index) != (self._target.function.body.start, 0):
            raise Unknown
        return {name: state.values[f"old({name})"] for name in self._target.function.parameter_names}

    @cached_property
    def _blocks(self) -> Mapping[int, Node]:
        return {node.start: node for node in self._target.function.body.walk() if node.kind == "block"}
