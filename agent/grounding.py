"""Ties a model's text to what the function has. A name that does not compile would cost a whole Verus run."""

import difflib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from verus_agent.agent.goals.goal import Goal, Move, Setting
from verus_agent.agent.logic.elaborate import normalize
from verus_agent.agent.premises.index import Premise
from verus_agent.agent.premises.lemma import head
from verus_agent.agent.tactics.induction import recursions
from verus_agent.agent.tactics.lemma_use import Use
from verus_agent.agent.tactics.lemmas import wherever_it_matches
from verus_agent.verus_adapter.syntax.tree import NONE, Node, names
from verus_agent.verus_adapter.ty import OPAQUE

_ALIKE = 0.6  # how much of a lemma's name a misspelling has right
_NEAREST = 3


class _Senseless(Exception):
    pass


def is_in_scope(code: Node, setting: Setting, variables: Collection[str]) -> bool:
    """Whether each free name is a variable, or may be an item."""
    program = setting.definitions.program
    return all(
        name in variables or not name.islower() or "::" in name or program.prototype(name) for name in names(code)
    )


class Grounding:
    def __init__(self, goal: Goal, schemas: Sequence[Premise]) -> None:
        self._goal, self._premises = goal, [*goal.setting.own_lemmas, *schemas, *goal.setting.premises.library]

    @cached_property
    def _by_name(self) -> dict[str, list[Premise]]:
        found: dict[str, list[Premise]] = {}
        for premise in (premise for premise in self._premises if premise.lemma.callable):
            found.setdefault(premise.name.rpartition("::")[2], []).append(premise)
        return found

    def _meant(self, call: Node) -> list[Use]:
        """The lemmas that a call may stand for, likeliest first. None, if it names something else that exists."""
        name, setting = head(call), self._goal.setting
        if name in self._by_name:
            near = [name]
        elif name in setting.definitions.crate.mentions or name in setting.premises.library_names:
            near = []
        else:
            near = difflib.get_close_matches(name, self._by_name, _NEAREST, _ALIKE)
        return [Use(self._goal, premise) for other in near for premise in self._by_name[other]]

    def _call(self, statement: Node) -> Node:
        call, env = statement[0], self._goal.env
        given = [normalize(kid, env) for kid in call.kids[call.kind == "call" :]]
        is_plain = "::<" not in (call.text or call[0].text) and all(env.type_of(kid) != OPAQUE for kid in given)
        if not (is_plain and (uses := self._meant(call))):
            return statement
        for use in (use for use in uses if len(use.names) == len(given)):
            if use.accepts(bindings := dict(zip(use.names, given, strict=True))):
                for types in use.type_arguments(bindings)[:1]:
                    if made := use.call(bindings, types, env):
                        return made
        raise _Senseless

    def _mended(self, node: Node) -> Node:
        return self._call(node) if _is_call(node) else node.map(self._mended)

    def moves(self, written: Move) -> Iterator[Move]:
        """The move, unless it makes no sense here. Each call gets the nearest lemma's path, and the casts due."""
        setting = self._goal.setting
        if not is_in_scope(written.statement, setting, self._goal.env.variables):
            return
        try:
            statement = self._mended(written.statement)
        except _Senseless:
            return
        recurs = any(head(call) == setting.target.function.name for call in _calls(statement))
        measure = next((measure for *_, measure in recursions(self._root)), NONE) if recurs else NONE
        premise = statement[0][0].text if _is_call(statement) and statement[0].kind == "call" else ""
        yield replace(written, statement=statement, measure=measure, premise=premise)

    @property
    def _root(self) -> Goal:
        return replace(self._goal, depth=0)

    def instances(self, written: Move) -> Iterator[Move]:
        """A small model picks a lemma better than it picks the arguments."""
        for call in _calls(written.statement):
            for use in self._meant(call)[:1]:
                yield from wherever_it_matches(use, written.prior)


def _is_call(node: Node) -> bool:
    return node.kind == "statement" and node[0].kind in ("call", "method")


def _calls(statement: Node) -> Iterator[Node]:
    return (part[0] for part in statement.walk() if _is_call(part))
