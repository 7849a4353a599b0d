"""Opens definitions that Verus keeps closed: opaque ones, recursive ones beyond one unfolding, and strings."""

from collections.abc import Iterator

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.terms import value_of
from verus_agent.agent.premises.index import path_from
from verus_agent.agent.tactics.statements import invocation, reveal
from verus_agent.verus_adapter import vir
from verus_agent.verus_adapter.syntax.tree import Node

_MOST_REVEALS, _MOST_FUEL = 16, 12


def reveals(goal: Goal) -> Iterator[Move]:
    if goal.depth:
        return
    literals = [value_of(kid) or 0 for term in goal.terms if term.kind in ("call", "method") for kid in term.kids]
    fuels = dict.fromkeys([2, min(max([3, *literals]) + 1, _MOST_FUEL)])
    closed = [
        entry for entry in goal.setting.reached if entry.mode == "spec" and (entry.is_opaque or entry.is_recursive)
    ]
    for entry in closed[:_MOST_REVEALS]:
        if name := _name(goal, entry):
            if entry.is_opaque:
                yield Move(reveal(name), 0.9)
            for fuel in fuels if entry.is_recursive else ():
                yield Move(reveal(name, fuel), 0.65 if fuel == 2 else 0.5)
    literals_met = dict.fromkeys(p for text in (*goal.wanted, *goal.known) for p in text.walk() if _is_string(p))
    yield from (Move(invocation("reveal_strlit", text), 0.8) for text in list(literals_met)[:_MOST_REVEALS])


def _is_string(node: Node) -> bool:
    return node.kind == "literal" and node.text.startswith('"')


def _name(goal: Goal, entry: vir.Entry) -> str | None:
    if target := goal.env.program.targets.get(entry.path):
        usable = target.function.scope.container in ("mod", "impl") and not target.function.scope.in_macro
        return path_from(goal.setting.target, target) if usable else None
    if not entry.is_public:
        return None
    parameters = vir.items(vir.get(entry.signature, ":params"))
    if "impl&" not in entry.path:
        return entry.path
    return f"{vir.variable(parameters[0])[1].peeled.name}::{entry.path.rpartition('::')[2]}" if parameters else None
