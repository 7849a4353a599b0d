"""The ways to extend a draft at one goal: decompose it, repair what was rejected there, or recombine a known proof."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from verus_agent.agent.episode import Episode
from verus_agent.agent.goals.goal import Move
from verus_agent.agent.goals.graph import Place
from verus_agent.agent.goals.rejections import Rejection
from verus_agent.agent.logic.terms import EQUALS, FALSE, TRUE, conjuncts
from verus_agent.agent.schemas.recall import Recall
from verus_agent.agent.tactics import schedule
from verus_agent.agent.tactics.cases import cases
from verus_agent.agent.tactics.statements import cut, under
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.syntax.tree import NONE, Node

_MOST_REPAIRS, _RETRIED, _MOST_CHAINED = 4, 6, 24


class Operator(Protocol):
    def promise(self, episode: Episode, place: Place) -> float:
        """In [0, 1]: how much it has to offer now. It is applied to a goal at most once."""

    def moves(self, episode: Episode, place: Place) -> list[Move]: ...


class Decompose:
    """The tactics."""

    def promise(self, episode: Episode, place: Place) -> float:
        return 1.0 if place.vertex.failure else 0.7  # a goal that has not been tried may well need no proof

    def moves(self, episode: Episode, place: Place) -> list[Move]:
        return schedule.moves(episode.goal(place))


class Leaves(Decompose):
    """The likely moves that pose no goal."""

    def moves(self, episode: Episode, place: Place) -> list[Move]:
        return [move for move in super().moves(episode, place) if not move.claim and move.prior > 0.5]


class Reconsider:
    """The moves that were ranked too low to be tried at first."""

    def promise(self, episode: Episode, place: Place) -> float:
        return 0.7 if place.deferred and not place.vertex.stale else 0

    def moves(self, episode: Episode, place: Place) -> list[Move]:
        return place.deferred


class Repair:
    """Makes a goal of what a rejected move lacked, and splits a goal that was too much for the solver."""

    def promise(self, episode: Episode, place: Place) -> float:
        if place.vertex.stale or not place.vertex.moves:
            return 0
        if any(rejection.would_close for rejection in self._rejections(episode, place)):
            return 1
        return 0.8 if place.vertex.failure is Kind.RESOURCE_LIMIT else 0.25

    @staticmethod
    def _rejections(episode: Episode, place: Place) -> list[Rejection]:
        found = (r for r in episode.rejections.at(place.vertex).values() if r.step.anchor == place.anchor)
        return sorted(found, key=lambda rejection: (not rejection.would_close, -rejection.step.prior))

    def moves(self, episode: Episode, place: Place) -> list[Move]:
        rejections, moves = self._rejections(episode, place), place.vertex.moves
        wanting = (r for r in rejections if r.would_close or r.kind in (Kind.ASSERTION, Kind.PRECONDITION))
        cuts = (cut for r in wanting for cut in _missing(moves[r.step], r.would_close))
        posed = {_meaning(claim) for vertex in place.vertex.lineage() for claim in vertex.places[0].goal.claims}
        cuts = (cut for cut in cuts if _meaning(cut.claim) not in posed)
        crowded = (moves[r.step] for r in rejections if r.kind is Kind.RESOURCE_LIMIT)
        found = [*itertools.islice(cuts, _MOST_REPAIRS), *itertools.islice(crowded, _RETRIED, 2 * _RETRIED)]
        return [replace(move, tactic="repair") for move in found] + schedule.moves(episode.goal(place), [cases])


def _meaning(claim: Node) -> object:
    """The same for every way to write one equation."""
    return frozenset(claim.kids) if claim.is_("binary", *EQUALS) else claim


def _missing(move: Move, would_close: bool) -> Iterator[Move]:
    """Cuts for the move's precondition, or for its own claim."""
    wanted = move.wants or (move.statement[0] if move.statement.is_("assert", "") else NONE)
    if wanted and wanted not in (TRUE, FALSE) and not move.claim:
        condition, claim = wanted.kids if wanted.is_("binary", "==>") else (TRUE, wanted)
        prior = 0.85 if would_close else 0.4 * move.prior
        yield Move(under(condition, cut(claim)), prior, claim, assumes=tuple(conjuncts(condition)), early=True)


class Chain:
    """The tactics again, now on what the goal's lemma calls have given."""

    def promise(self, episode: Episode, place: Place) -> float:
        return 0.6 if not place.vertex.stale and place.vertex.gains(place.anchor, 1) else 0

    def moves(self, episode: Episode, place: Place) -> list[Move]:
        offered = {move.statement for move in place.vertex.moves.values()}
        new = (
            move for move in schedule.moves(episode.advance(place), schedule.FOLLOWERS) if move.statement not in offered
        )
        kept = sorted(enumerate(new), key=lambda pair: -pair[1].prior)[:_MOST_CHAINED]
        return [move for _, move in sorted(kept, key=lambda pair: pair[0])]


class Share:
    """The proof of an equal goal in this search."""

    def promise(self, episode: Episode, place: Place) -> float:
        return float(place.fingerprint.digest in episode.closed)

    def moves(self, episode: Episode, place: Place) -> list[Move]:
        return [episode.closed[place.fingerprint.digest].at(place)]


@dataclass(frozen=True)
class Recombine:
    """Schemas from the library. They add helper lemmas, so they wait until the goal's own moves have failed."""

    recall: Recall

    def promise(self, episode: Episode, place: Place) -> float:
        tried = not place.vertex.stale and (place.vertex.moves or place.prepared)
        return 0.9 if tried and self.recall.usable(episode.setting) else 0

    def moves(self, episode: Episode, place: Place) -> list[Move]:
        return self.recall.moves(episode.goal(place))
