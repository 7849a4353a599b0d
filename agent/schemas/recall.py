"""Offers stored schemas to a goal. Each one used is written into the crate, as a helper lemma."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from verus_agent.agent.goals.goal import Goal, Move, Setting
from verus_agent.agent.logic.terms import fresh
from verus_agent.agent.premises.index import Premise
from verus_agent.agent.schemas.schema import Schema, meaning, state, words
from verus_agent.agent.tactics.lemmas import calls_of
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.render import takes_helpers
from verus_agent.verus_adapter.syntax.tree import Node

_MOST_SCHEMAS = 10


class Recall:
    def __init__(self, schemas: Sequence[Schema], crate: Crate) -> None:
        """What was learnt from this very text is left out, so that running again gives the same proof."""
        here = state(crate) if schemas else ""
        self._schemas, self._crate = [schema for schema in schemas if schema.origin != here], crate
        self._usable: dict[Target, dict[str, tuple[Premise, tuple[Node, ...]]]] = {}
        self._names: dict[Schema, str] = {}

    @cached_property
    def _by_name(self) -> dict[str, list[Target]]:
        found = defaultdict(list)
        for target in self._crate.targets:
            found[target.function.name].append(target)
        return found

    def taken(self) -> set[str]:
        """The names that a new lemma may not have."""
        return {*self._crate.mentions, *self._names.values()}

    def extend(self, schemas: Sequence[Schema]) -> None:
        self._schemas += schemas
        self._usable.clear()

    def usable(self, setting: Setting) -> dict[str, tuple[Premise, tuple[Node, ...]]]:
        """The schemas about this function's definitions, by name, each with the helpers that a call of it needs."""
        target = setting.target
        if target not in self._usable:
            self._usable[target] = {}
            known: dict[str, tuple[Schema, tuple[Node, ...]]] = {}
            for schema in self._schemas if self._schemas and takes_helpers(target) else ():
                if schema.meaning not in known and (helpers := self._helpers(schema, setting, known)):
                    known[schema.meaning] = schema, helpers
                    premise = Premise(schema.lemma, self._names[schema], prior=0.9)
                    self._usable[target][premise.name] = premise, helpers
        return self._usable[target]

    def _helpers(
        self, schema: Schema, setting: Setting, known: dict[str, tuple[Schema, tuple[Node, ...]]]
    ) -> tuple[Node, ...]:
        """Itself, after the earlier schemas that stand for lemmas which the crate lacks. Empty if it does not fit."""
        callable_here = {premise.target for premise in setting.own_lemmas}
        helpers, names = list[Node](), {}
        for name, meant in schema.uses:
            namesakes = (found for found in self._by_name.get(name, ()) if meaning(found.function) == meant)
            if any(found.function.mode == "spec" or found in callable_here for found in namesakes):
                continue
            if meant not in known:
                return ()
            names[name] = self._names[known[meant][0]]
            helpers += known[meant][1]
        own = schema.parsed.name
        if any(meaning(found.function) == schema.meaning for found in self._by_name.get(own, ())):
            return ()
        if schema not in self._names:
            self._names[schema] = fresh(self.taken() | words(schema.parsed) - {own}, [own])
        names[own] = self._names[schema]
        text = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), schema.text)
        return tuple(dict.fromkeys([*helpers, Node("item", text)]))

    def moves(self, goal: Goal) -> list[Move]:
        usable, known = self.usable(goal.setting), goal.symbols | goal.setting.reachable
        floor = 0.5 * (len(usable) > _MOST_SCHEMAS)  # of few, one that shares no symbol may still link two others
        chosen = goal.setting.premises.ranked([p for p, _ in usable.values()], known, floor, _MOST_SCHEMAS)
        return [
            replace(move, tactic="schemas", helpers=usable[move.premise][1] if move.premise else ())
            for move in calls_of(goal, chosen, few=True)
        ]
