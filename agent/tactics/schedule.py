"""Every tactic, in the order in which its clauses or statements are written."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import FALSE, conjuncts
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.agent.tactics.accumulators import accumulators
from verus_agent.agent.tactics.bits import bit_facts
from verus_agent.agent.tactics.bounds import bounds
from verus_agent.agent.tactics.context import context
from verus_agent.agent.tactics.decompose import decompose
from verus_agent.agent.tactics.equations import equations
from verus_agent.agent.tactics.exits import exits
from verus_agent.agent.tactics.extensionality import extensionality
from verus_agent.agent.tactics.folds import folds
from verus_agent.agent.tactics.induction import induction
from verus_agent.agent.tactics.lemmas import broadcasts, lemmas, library_lemmas, retrieved
from verus_agent.agent.tactics.members import members
from verus_agent.agent.tactics.mutation import mutations
from verus_agent.agent.tactics.orders import orders
from verus_agent.agent.tactics.ownership import ownership
from verus_agent.agent.tactics.provers import provers
from verus_agent.agent.tactics.ranges import ranges
from verus_agent.agent.tactics.results import results
from verus_agent.agent.tactics.reveals import reveals
from verus_agent.agent.tactics.sequences import sequences
from verus_agent.agent.tactics.slices import slices
from verus_agent.agent.tactics.strengthen import strengthened
from verus_agent.agent.tactics.witnesses import instances, witnesses
from verus_agent.verus_adapter.syntax.tree import Node

type LoopTactic = Callable[[Site], Iterable[Guess]]
"""Guesses claims in normal form, each with a prior in (0, 1).

A wrong guess costs one check and nothing else. Those from 0.7 up are tried on their own first.
"""

LOOP_TACTICS: tuple[LoopTactic, ...] = (
    bounds, context, mutations, folds, accumulators, ranges, sequences, members, orders, exits, strengthened,
)  # fmt: skip


def invariants(site: Site) -> dict[Node, tuple[float, str]]:
    """Each claim with its best prior, and the tactic that gave it."""
    found: dict[Node, tuple[float, str]] = {}
    for tactic in LOOP_TACTICS:
        for guess, prior in tactic(site):
            for claim in conjuncts(simplify(guess)):
                if claim != FALSE and prior > found.get(claim, (0,))[0]:
                    found[claim] = prior, tactic.__name__
    return found


type GoalTactic = Callable[[Goal], Iterable[Move]]
"""Offers statements for the gap before a goal. Those from 0.6 up are tried on their own first."""

GOAL_TACTICS: tuple[GoalTactic, ...] = (
    reveals, broadcasts, instances, induction, lemmas, equations, ownership, library_lemmas, retrieved,
    extensionality, slices, provers, bit_facts, witnesses, decompose, results,
)  # fmt: skip
OPENERS: tuple[GoalTactic, ...] = (reveals, broadcasts, lemmas)  # those that need no claim
FOLLOWERS: tuple[GoalTactic, ...] = (instances, lemmas, extensionality, slices, witnesses)  # those that use new facts


def moves(goal: Goal, tactics: Iterable[GoalTactic] = GOAL_TACTICS) -> list[Move]:
    return [replace(move, tactic=tactic.__name__) for tactic in tactics for move in tactic(goal)]
