"""Which lemmas one function may call, under what names, and which of them bear on a goal."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.premises.calls import Calls
from verus_agent.agent.premises.lemma import Lemma, lemma_of
from verus_agent.agent.premises.library import imported_lemmas, vstd_lemmas
from verus_agent.agent.premises.visibility import Visibility
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.toolchain import Verus
from verus_agent.verus_adapter.ty import parse_type


class Standing(IntEnum):
    """What is admitted or still failing would make a weaker result, so it comes last."""

    PROVED = 0
    ADMITTED = 1
    FAILING = 2


_PRIORS = {Standing.PROVED: 1.0, Standing.ADMITTED: 0.95, Standing.FAILING: 0.8}
_LIBRARY_PRIOR = 0.75
_UNSEEN = 7.0  # the rarity of a symbol that only a schema is about


@dataclass(frozen=True)
class Premise:
    lemma: Lemma
    name: str  # as the function at hand must spell it
    target: Target | None = None  # None in another crate
    prior: float = 1.0
    standing: Standing = Standing.PROVED

    @property
    def is_local(self) -> bool:
        """Whether its contract is written in this crate's names."""
        return self.lemma.path.startswith("crate::")


def path_from(user: Target, used: Target) -> str:
    scope, local = used.function.scope, "::".join(filter(None, (used.function.scope.owner, used.function.name)))
    return local if scope.module == user.function.scope.module else f"crate::{used.name}"


class Premises:
    def __init__(
        self,
        crate: Crate,
        failing: Sequence[Target],
        definitions: Definitions,
        verus: Verus,
        original: Program | None = None,
        hidden: Collection[Target] = (),
    ) -> None:
        """`original` is the crate before proofs were stripped from it. It then says what is proved, and from what.

        The `hidden` lemmas are offered to no function.
        """
        self._hidden = hidden
        self._crate, self._failing, self._verus, self._original = crate, failing, verus, original
        self._definitions, self._program = definitions, definitions.program
        self._by_user: dict[Target, list[Premise]] = {}

    @cached_property
    def _own(self) -> dict[str, tuple[Target, Lemma, Standing]]:
        """By Verus's path."""
        found, failing = {}, set() if self._original else set(self._failing)
        for target in self._crate.targets:
            entry = self._program.entry(target) if target.function.mode == "proof" else None
            if entry and (lemma := lemma_of(target.function, "crate", self._definitions.declarations(target))):
                admitted = (self._original or self._program).functions.get(entry.path, entry).is_trusted_lemma
                standing = Standing.FAILING if target in failing else Standing.ADMITTED if admitted else Standing.PROVED
                found[entry.path] = target, lemma, standing
        return found

    @cached_property
    def _vstd(self) -> list[Lemma]:
        """In vstd itself, the index would offer each lemma as its own proof."""
        return [] if self._crate.is_vstd else vstd_lemmas(self._verus)

    @cached_property
    def _imported(self) -> list[Premise]:
        return [
            Premise(lemma, lemma.path, None, _PRIORS[standing], standing)
            for lemma in imported_lemmas(self._crate.invocation.dependencies)
            for standing in [Standing.ADMITTED if lemma.admitted else Standing.PROVED]
        ]

    @cached_property
    def _imported_symbols(self) -> frozenset[str]:
        """The functions of its dependencies that the crate comes to."""
        crates = tuple(f"{dependency.crate_name}::" for dependency in self._crate.invocation.dependencies)
        return frozenset(path.rpartition("::")[2] for path in self._program.functions if path.startswith(crates))

    @cached_property
    def _rarity(self) -> dict[str, float]:
        lemmas = [*(lemma for _, lemma, _ in self._own.values()), *(p.lemma for p in self._imported), *self._vstd]
        counts = Counter(symbol for lemma in lemmas for symbol in lemma.symbols)
        return {symbol: math.log(1 + len(lemmas) / count) for symbol, count in counts.items()}

    @cached_property
    def _visibility(self) -> Visibility:
        return Visibility(self._crate)

    @cached_property
    def _calls(self) -> Calls:
        return Calls(self._crate, self._program)

    @cached_property
    def _original_calls(self) -> Calls:
        return Calls(self._crate, self._original) if self._original else self._calls

    def _paths(self, targets: Iterable[Target]) -> list[str]:
        return [entry.path for entry in map(self._program.entry, targets) if entry]

    @cached_property
    def _order(self) -> Sequence[Target]:
        """More rests on a callee than on its caller, so a stripped function follows those that its proof used."""
        if not self._original:
            return self._failing
        return sorted(self._failing, key=lambda target: -len(self._original_calls.resting_on(self._paths([target]))))

    def own(self, user: Target) -> list[Premise]:
        """The crate's lemmas that `user` can see and can call without closing a cycle.

        With them go its dependencies' lemmas about functions that the crate uses.
        """
        if user not in self._by_user:
            # A failing lemma may gain calls too. Allowing only earlier ones keeps the new calls acyclic.
            barred = self._calls.resting_on(self._paths(self._order[self._order.index(user) :]))
            barred |= self._original_calls.resting_on(self._paths([user]))
            self._by_user[user] = [
                Premise(lemma, name, target, _PRIORS[standing], standing)
                for path, (target, lemma, standing) in self._own.items()
                if path not in barred and target not in self._hidden
                for name in self._names(user, target, lemma)
            ] + [premise for premise in self._imported if premise.lemma.symbols & self._imported_symbols]
        return self._by_user[user]

    def _names(self, user: Target, used: Target, lemma: Lemma) -> list[str]:
        """A trait's lemma without a receiver is called on a type, which may be any of the user's parameters."""
        here = user.function.scope.module
        path = path_from(user, used) if used.function.scope.module == here else None
        if not path and (found := self._visibility.path(used.function, here)):
            path = f"crate::{found}"
        if not path or used.function.scope.container != "trait" or lemma.is_method:
            return [path] if path else []
        return [f"{name.rstrip('%')}::{lemma.name}" for name in self._definitions.bounded(user)]

    @cached_property
    def library(self) -> list[Premise]:
        """The other lemmas of dependencies, and vstd's less what it broadcasts by default, which the log holds."""
        logged = self._program.functions
        return [premise for premise in self._imported if not premise.lemma.symbols & self._imported_symbols] + [
            Premise(
                lemma,
                f"{parse_type(lemma.owner).name}::{lemma.name}" if lemma.owner else lemma.path,
                prior=_LIBRARY_PRIOR,
            )
            for lemma in self._vstd
            if lemma.callable and not (lemma.broadcast and lemma.path in logged) and "::std_specs::" not in lemma.path
        ]

    @cached_property
    def library_names(self) -> frozenset[str]:
        """Of all of vstd's lemmas, also those that `library` leaves out."""
        return frozenset(lemma.name for lemma in self._vstd)

    @cached_property
    def borrowing(self) -> list[Premise]:
        """vstd's lemmas about tracked values that leave them with the caller."""
        lemmas = (lemma for lemma in self._vstd if any(lemma.tracked) and "owned" not in lemma.tracked)
        return [Premise(lemma, lemma.path, prior=_LIBRARY_PRIOR) for lemma in lemmas]

    def _weight(self, symbols: Iterable[str]) -> float:
        """Exactly rounded, so that the order of a set cannot break a tie."""
        return math.fsum(self._rarity.get(symbol, _UNSEEN) for symbol in symbols)

    def relevance(self, lemma: Lemma, symbols: Collection[str]) -> float:
        """The share of the conclusion's symbols that the goal has, weighted by their rarity."""
        shared = lemma.symbols.intersection(symbols)
        return self._weight(shared) / self._weight(lemma.symbols) if shared else 0

    def ranked(self, premises: Sequence[Premise], symbols: Collection[str], floor: float, count: int) -> list[Premise]:
        """The `count` most relevant, with the proved ones first. Of two as relevant, the more specific comes first."""
        symbols = frozenset(symbols)
        scored = [
            (-score * self._weight(premise.lemma.symbols) ** 0.25, premise)
            for premise in premises
            if (score := self.relevance(premise.lemma, symbols)) >= floor
        ]
        best = sorted(scored, key=lambda pair: (pair[0], pair[1].standing))[:count]
        return sorted((premise for _, premise in best), key=lambda premise: premise.standing)
