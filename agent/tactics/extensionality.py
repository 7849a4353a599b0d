"""Equalities between collections, which Z3 proves when asked but never thinks of."""

import itertools
from collections.abc import Iterator

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.definitions import arguments
from verus_agent.agent.logic.env import COLLECTIONS
from verus_agent.agent.logic.linear import minus, plus
from verus_agent.agent.logic.terms import EQUALS, at, between, both, implies, length, negate, number, op
from verus_agent.agent.premises.lemma import head
from verus_agent.agent.tactics.statements import assertion, cut
from verus_agent.verus_adapter.syntax.tree import Node

_MOST_PAIRS = 8


def extensionality(goal: Goal) -> Iterator[Move]:
    def is_collection(term: Node) -> bool:
        return goal.env.type_of(term).name in COLLECTIONS

    for claim in goal.wanted[:4]:
        if claim.is_("binary", *EQUALS) and is_collection(claim[0]):
            yield Move(assertion(op(claim[0], "=~=", claim[1])), 0.85)
            if "Map" in goal.env.type_of(claim[0]).name:  # whose axiom is triggered on one side only
                yield Move(assertion(op(claim[1], "=~=", claim[0])), 0.6)
    for fact in goal.facts[: goal.new_facts]:
        if fact.is_("binary", "!=", "!==") and is_collection(fact[0]):
            yield Move(assertion(negate(op(fact[0], "=~=", fact[1]))), 0.7)
        if fact.is_("binary", *EQUALS) and goal.env.type_of(fact[0]).name == "Seq":
            yield Move(assertion(op(length(fact[0]), "==", length(fact[1]))), 0.62)
    pairs = []
    for term in goal.claim_terms:
        if term.kind in ("call", "method") and term.text not in ("len", "contains", "contains_key", "dom"):
            for other in goal.by_head[head(term)][:6]:
                differing = [
                    pair for pair in zip(arguments(term), arguments(other), strict=False) if pair[0] != pair[1]
                ]
                if len(differing) == 1 and is_collection(differing[0][0]) and differing[0][::-1] not in pairs:
                    pairs.append(differing[0])
    possible = (pair for pair in dict.fromkeys(pairs) if not (_resizes(*pair) or _resizes(*pair[::-1])))
    for left, right in itertools.islice(possible, _MOST_PAIRS):
        if goal.env.type_of(left) == goal.env.type_of(right) and (goal.is_new(left) or goal.is_new(right)):
            yield Move(cut(op(left, "=~=", right)), 0.35, op(left, "=~=", right), early=True)
    yield from itertools.islice(_elements(goal), _MOST_PAIRS)


def _resizes(term: Node, whole: Node) -> bool:
    return term.is_("method", "drop_last", "drop_first", "push") and term[0] == whole


def _elements(goal: Goal) -> Iterator[Move]:
    """An element of a sequence, as an element of each slice or extension of it that is in sight."""
    for element in (term for term in goal.terms if term.kind == "index" and goal.is_new(term)):
        for part in goal.terms:
            if part.kind == "method" and part[0] == element[0] and part.text in _OFFSETS:
                start = part[1] if part.text in ("subrange", "skip") else number(_OFFSETS[part.text])
                index = minus(element[1], start)
                claim = op(at(part, index), "==", element)
                inside = between(number(0), index, length(part) if part.text != "push" else length(part[0]))
                yield Move(assertion(implies(inside, claim)), 0.62, plainer=assertion(claim))
            elif part.is_("binary", "+") and element[0] in part.kids and goal.env.type_of(part).name == "Seq":
                index = element[1] if part[0] == element[0] else plus(length(part[0]), element[1])
                claim, inside = op(at(part, index), "==", element), between(number(0), element[1], length(element[0]))
                yield Move(assertion(implies(inside, claim)), 0.62, plainer=assertion(claim))
            elif (
                part.is_("method", "remove", "insert")
                and part[0] == element[0]
                and goal.env.type_of(part).name == "Seq"
            ):
                moved = plus(element[1], 1 if part.text == "insert" else -1)
                after = op(element[1], ">=" if part.text == "insert" else ">", part[1])
                for place, index in ((op(element[1], "<", part[1]), element[1]), (after, moved)):
                    inside = both([place, between(number(0), element[1], length(element[0]))])
                    yield Move(assertion(implies(inside, op(at(part, index), "==", element))), 0.6)
            elif part.is_("method", "update", "insert") and len(part.kids) == 3 and part[0] == element[0]:
                yield Move(
                    assertion(implies(op(element[1], "!=", part[1]), op(at(part, element[1]), "==", element))), 0.55
                )
    for part in goal.terms:
        if part.is_("method", "push") and len(part.kids) == 2 and goal.is_new(part):
            yield Move(assertion(op(at(part, plus(length(part[0]), 0)), "==", part[1])), 0.55)


_OFFSETS = {"subrange": 0, "skip": 0, "take": 0, "drop_last": 0, "drop_first": 1, "push": 0}
