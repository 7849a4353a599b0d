"""Chooses which lemmas of the crate and of vstd to call or to broadcast."""

import itertools
from collections.abc import Iterator, Sequence

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.env import COLLECTIONS
from verus_agent.agent.logic.terms import value_of
from verus_agent.agent.premises.index import Premise
from verus_agent.agent.premises.lemma import symbols
from verus_agent.agent.premises.matching import Bindings
from verus_agent.agent.tactics.lemma_use import Use
from verus_agent.agent.tactics.statements import broadcast
from verus_agent.verus_adapter.ty import parse_type

_COMMON = frozenset({"len", "finite", "contains", "contains_key", "dom", "[]"})
_FEW = 12  # in a crate with no more lemmas than this, each is worth a try
_OWN_CALLS, _LIBRARY_CALLS = 36, 12
_SHORTLIST, _INSTANCES = 200, 12


def lemmas(goal: Goal) -> Iterator[Move]:
    premises, own = goal.setting.premises, [p for p in goal.setting.own_lemmas if p.lemma.callable]
    breadth = goal.setting.breadth
    few = len(own) <= _FEW * breadth
    chosen = premises.ranked(own, goal.symbols | goal.setting.reachable, 0 if few else 0.4, 2 * _FEW * breadth)
    return calls_of(goal, chosen, few=few)


def calls_of(goal: Goal, chosen: Sequence[Premise], *, few: bool) -> Iterator[Move]:
    breadth = goal.setting.breadth
    most = _OWN_CALLS * breadth
    floor = 0.68 if few else 0.45  # among many lemmas, only a call that matches much is likely
    calls: list[tuple[float, Use, Bindings]] = []
    for premise in chosen:
        use, found = Use(goal, premise), 0
        matches = use.matches() if use.names else [({}, 0.0 if few else 0.5)]
        if not few and breadth == 1:  # among many lemmas, one that matches nothing is seldom meant, or well typed
            matches = [(partial, share) for partial, share in matches if share]
        for partial, share in matches:
            for bindings in itertools.islice(use.completions(partial), (6 if few else 2) * breadth):
                if goal.depth and not (share > 0.5 or breadth > 1 or any(map(goal.is_new, bindings.values()))):
                    continue
                if not few and use.guesses_a_type(partial):
                    break
                if len(bindings) > 1 and len({*bindings.values()}) == 1:
                    continue
                if use.is_circular(bindings):
                    continue
                rank = found * (not use.refutes_the_negation(bindings))
                calls.append((premise.prior * (floor + (0.98 - floor) * share) * 0.96**rank, use, bindings))
                found += 1
            if found >= max(3, most // len(chosen)):
                break
        if matches and not goal.depth and (few or not premise.lemma.broadcast):
            receivers = (
                [{"self": term} for term in goal.of_type(use.prototype.parameters[0], use.prototype.generics)[:2]]
                if premise.lemma.is_method
                else [{}]
            )
            for partial in [*receivers, *(m for m, _ in matches[:1])]:
                yield from use.generalised(partial, 0.5 * premise.prior)
    calls.sort(key=lambda call: -call[0])
    for rank, (prior, use, bindings) in enumerate(calls[:most]):
        if rank < 3 * breadth and prior > 0.82 - 0.1 * breadth:
            yield from use.precondition(bindings, 0.7 * prior)
        yield from use.moves(bindings, prior)


def library_lemmas(goal: Goal) -> Iterator[Move]:
    premises = goal.setting.premises
    calls: list[tuple[float, Use, Bindings]] = []
    products = (term for claim in (*goal.wanted, *goal.known) for term in claim.walk() if term.is_("binary", "*"))
    is_linear = all(any(value_of(factor) is not None for factor in product.kids) for product in products)
    for premise in premises.ranked(
        premises.library, goal.symbols - {"*" * is_linear}, 0.65 - 0.1 * goal.setting.breadth, 60 * goal.setting.breadth
    ):
        use = Use(goal, premise)
        if premise.lemma.callable and use.names and symbols(premise.lemma.premises) <= goal.symbols | _COMMON:
            whole = [(b, share) for b, share in use.matches() if len(b) == len(use.names) and share > 0.3]
            calls += [
                (premise.prior * (0.45 + 0.3 * share), use, bindings)
                for bindings, share in whole[: 2 * goal.setting.breadth]
            ]
    for prior, use, bindings in sorted(calls, key=lambda call: -call[0])[: _LIBRARY_CALLS * goal.setting.breadth]:
        yield from use.moves(bindings, prior)
    # A lemma without parameters speaks of all values, so it also helps with terms that lie too deep to be seen.
    closed = [
        premise
        for premise in premises.library
        if not (premise.lemma.parameters or premise.lemma.generics or premise.lemma.owner)
    ]
    for premise in premises.ranked(closed, goal.symbols | goal.setting.reachable, 0.45, 3) if not goal.depth else ():
        yield from Use(goal, premise).moves({}, 0.55)


def retrieved(goal: Goal) -> Iterator[Move]:
    """The lemmas that a ranker picks, wherever they match. It then picks among their calls."""
    setting = goal.setting
    if not setting.retrieve:
        return
    premises = [premise for premise in (*setting.own_lemmas, *setting.premises.library) if premise.lemma.callable]
    for premise in setting.retrieve(goal, setting.premises.ranked(premises, goal.symbols, 0.3, _SHORTLIST)):
        yield from wherever_it_matches(Use(goal, premise), 0.55 * premise.prior)


def wherever_it_matches(use: Use, prior: float) -> Iterator[Move]:
    for bindings in itertools.islice(use.anchored(), _INSTANCES):
        yield from use.moves(bindings, prior)


def broadcasts(goal: Goal) -> Iterator[Move]:
    if goal.depth:
        return
    premises, known = goal.setting.premises, goal.symbols | goal.setting.reachable
    own = [premise for premise in goal.setting.own_lemmas if premise.lemma.broadcast]
    yield from (
        Move(broadcast(premise.name), 0.75, premise=premise.name)
        for premise in premises.ranked(own, known, 0 if len(own) <= _FEW else 0.3, _FEW)
    )
    types = {goal.env.type_of(term).name for term in goal.terms} | {goal.env.type_of(view).name for view in goal.terms}
    about_collections = [
        premise
        for premise in premises.library
        if premise.lemma.broadcast
        and any(parse_type(ty).name in types & {*COLLECTIONS} for _, ty in premise.lemma.parameters[:1])
    ]
    for premise in premises.ranked(about_collections, known, 1, 8):
        yield Move(broadcast(premise.name), 0.45, premise=premise.name)
