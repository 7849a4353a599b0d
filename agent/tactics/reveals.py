"""Opens definitions that Verus keeps closed: opaque ones, recursive ones beyond one unfolding, and strings."""

import itertools
from collections.abc import Iterator

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.terms import at, is_string, length, number, op, value_of, view
from verus_agent.agent.premises.index import path_from
from verus_agent.agent.tactics.statements import assertion, invocation, reveal
from verus_agent.verus_adapter import vir

_MOST_REVEALS, _MOST_FUEL = 16, 12


def reveals(goal: Goal) -> Iterator[Move]:
    if goal.depth:
        return
    literals = [value_of(kid) or 0 for term in goal.terms if term.kind in ("call", "method") for kid in term.kids]
    fuels = dict.fromkeys([2, min(max([3, *literals]) + 1, _MOST_FUEL)])
    closed = [
        entry for entry in goal.setting.reached if entry.mode == "spec" and (entry.is_opaque or entry.is_recursive)
    ]
    if goal.setting.target.function.mode == "spec":  # Verus panics on a reveal in the function's own termination proof
        closed = closed[1:]
    for entry in closed[:_MOST_REVEALS]:
        if name := _name(goal, entry):
            if entry.is_opaque:
                yield Move(reveal(name), 0.9)
            for fuel in fuels if _recurs(goal, entry) else ():
                yield Move(reveal(name, fuel), 0.65 if fuel == 2 else 0.5)
    yield from _strings(goal)


def _strings(goal: Goal) -> Iterator[Move]:
    """Z3 tells two of them apart only when it is shown where they differ."""
    texts = list(dict.fromkeys(p for claim in (*goal.wanted, *goal.known) for p in claim.walk() if is_string(p)))
    yield from (Move(invocation("reveal_strlit", text), 0.85) for text in texts[:_MOST_REVEALS])
    for first, second in itertools.islice(itertools.combinations(texts, 2), _MOST_REVEALS):
        if len(first.text) != len(second.text):
            yield Move(assertion(op(length(view(first)), "!=", length(view(second)))), 0.7)
        else:
            place = (
                next(n for n, pair in enumerate(zip(first.text, second.text, strict=True)) if pair[0] != pair[1]) - 1
            )
            yield Move(assertion(op(at(view(first), number(place)), "!=", at(view(second), number(place)))), 0.7)


def _recurs(goal: Goal, entry: vir.Entry) -> bool:
    """Verus refuses fuel for a function that has a measure and does not come back to itself."""
    if not entry.is_recursive:
        return False
    reached = goal.env.program.reach(entry.callees, lambda other: other.mode == "spec" and other.is_recursive)
    return entry in reached


def _name(goal: Goal, entry: vir.Entry) -> str | None:
    if target := goal.env.program.targets.get(entry.path):
        usable = target.function.scope.container in ("mod", "impl") and not target.function.scope.in_macro
        usable &= entry.is_open_in(goal.env.module)
        return path_from(goal.setting.target, target) if usable else None
    if not entry.is_public:
        return None
    parameters = vir.items(vir.get(entry.signature, ":params"))
    if "impl&" not in entry.path:
        return entry.path
    return f"{vir.variable(parameters[0])[1].peeled.name}::{entry.path.rpartition('::')[2]}" if parameters else None
