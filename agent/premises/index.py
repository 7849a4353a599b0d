"""Which lemmas one function may call, under what names, and which of them bear on a goal."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.premises.lemma import Lemma, lemma_of
from verus_agent.agent.premises.library import vstd_lemmas
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.toolchain import Verus
from verus_agent.verus_adapter.ty import parse_type


@dataclass(frozen=True)
class Premise:
    lemma: Lemma
    name: str  # as the function at hand must spell it
    target: Target | None = None  # None in vstd
    prior: float = 1.0


def path_from(user: Target, used: Target) -> str:
    scope, local = used.function.scope, "::".join(filter(None, (used.function.scope.owner, used.function.name)))
    return local if scope.module == user.function.scope.module else f"crate::{used.name}"


class Premises:
    def __init__(self, crate: Crate, failing: Sequence[Target], definitions: Definitions, verus: Verus) -> None:
        self._crate, self._failing, self._verus = crate, failing, verus
        self._definitions, self._program = definitions, definitions.program

    @cached_property
    def _own(self) -> dict[Target, Lemma]:
        seen = [target for target in self._crate.targets if self._program.entry(target)]
        found = {
            t: lemma_of(t.function, "crate", self._definitions.declarations(t))
            for t in seen
            if t.function.mode == "proof"
        }
        return {target: lemma for target, lemma in found.items() if lemma}

    @cached_property
    def _rarity(self) -> dict[str, float]:
        lemmas = [*self._own.values(), *vstd_lemmas(self._verus)]
        counts = Counter(symbol for lemma in lemmas for symbol in lemma.symbols)
        return {symbol: math.log(1 + len(lemmas) / count) for symbol, count in counts.items()}

    def own(self, user: Target) -> list[Premise]:
        """The crate's lemmas that `user` can see, and can call without closing a cycle."""
        program, failing = self._program, self._failing
        # A failing lemma may gain calls too. Allowing only earlier ones keeps the new calls acyclic.
        barred = {entry.path for target in failing[failing.index(user) :] if (entry := program.entry(target))}
        callers = {
            path: set(entry.callees)
            for path, entry in program.functions.items()
            if path in program.targets and entry.mode == "proof"
        }
        while grown := {path for path, callees in callers.items() if path not in barred and callees & barred}:
            barred |= grown
        found: list[Premise] = []
        for target, lemma in self._own.items():
            entry, scope = program.entry(target), target.function.scope
            is_public = (scope.container != "mod" and scope.container != "impl") or any(
                m.startswith("pub") for m in target.function.modifiers
            )
            inside = user.function.scope.module[: len(scope.module)] == scope.module
            if entry and entry.path not in barred and (is_public or inside):
                # What is admitted or still failing would make a weaker result, so it comes last.
                prior = 0.8 if target in failing else 0.95 if entry.is_trusted_lemma else 1.0
                found += (Premise(lemma, name, target, prior) for name in self._names(user, target, lemma))
        return found

    def _names(self, user: Target, used: Target, lemma: Lemma) -> list[str]:
        """A trait's lemma without a receiver is called on a type, which may be any of the user's parameters."""
        if used.function.scope.container != "trait" or lemma.is_method:
            return [path_from(user, used)]
        signature = self._program.signature(user)
        return [f"{name.rstrip('%')}::{lemma.name}" for name in (signature.generics if signature else ())]

    @cached_property
    def library(self) -> list[Premise]:
        """Less what vstd broadcasts by default, which Verus's log holds already."""
        logged = self._program.functions
        return [
            Premise(lemma, f"{parse_type(lemma.owner).name}::{lemma.name}" if lemma.owner else lemma.path, prior=0.75)
            for lemma in vstd_lemmas(self._verus)
            if not (lemma.broadcast and lemma.path in logged) and "::std_specs::" not in lemma.path
        ]

    def relevance(self, lemma: Lemma, symbols: Collection[str]) -> float:
        """The share of the conclusion's symbols that the goal has, weighted by their rarity."""
        total = sum(self._rarity[symbol] for symbol in lemma.symbols)
        return sum(self._rarity[symbol] for symbol in lemma.symbols if symbol in symbols) / total if total else 0

    def ranked(self, premises: Sequence[Premise], symbols: Collection[str], floor: float, count: int) -> list[Premise]:
        """Of lemmas that are as relevant, the more specific comes first."""
        scored = [(self.relevance(premise.lemma, symbols), premise) for premise in premises]
        scored = [
            (score * sum(self._rarity[s] for s in p.lemma.symbols) ** 0.25, p) for score, p in scored if score >= floor
        ]
        return [premise for _, premise in sorted(scored, key=lambda pair: -pair[0])[:count]]
