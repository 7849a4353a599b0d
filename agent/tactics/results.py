"""Finds the value that a proof function must return, and returns it ahead of the one that stands in for it."""

import itertools
from collections.abc import Iterator

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.elaborate import elaborate, elaborate_call, normalize
from verus_agent.agent.logic.linear import plus
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import FALSE, TRUE, binders, both, fresh, method, substitute, var
from verus_agent.agent.premises.index import Premise
from verus_agent.agent.tactics.induction import recursions
from verus_agent.agent.tactics.lemma_use import Use
from verus_agent.agent.tactics.statements import block, cut, under
from verus_agent.verus_adapter.syntax.tree import NONE, Node
from verus_agent.verus_adapter.ty import OPAQUE, Ty

_MOST_VALUES, _MOST_CALLS = 6, 8
_STAND_INS = ("arbitrary", "proof_from_false")


def results(goal: Goal) -> Iterator[Move]:
    """Each return stands under the postcondition, so it cannot fail. What is left is to show that one is taken."""
    target, definitions = goal.setting.target, goal.setting.definitions
    name, body = target.function.signature.result[0].text, target.function.body
    last = body[-1] if body.kids else NONE
    if goal.depth or not name or last.kind != "call" or last[0].text.rpartition("::")[2] not in _STAND_INS:
        return
    ty, held = definitions.program.result(target), var(fresh({*goal.setting.taken, *goal.env.variables}, ["found"]))
    env = goal.env.bind({name: ty})
    wanted = both(normalize(claim, env) for claim in definitions.contract(target, "ensures"))

    def returning(value: Node, held_type: Ty = OPAQUE) -> Node | None:
        inside = goal.env.bind({held.text: held_type})
        made = elaborate_call("f", [value], [ty], inside)
        test = elaborate(simplify(substitute(wanted, {var(name): made[1]})), inside) if made else None
        return _returns(test, made[1]) if made and test and test not in (TRUE, FALSE) else None

    for rank, value in enumerate(_values(goal, ty)):
        if statement := returning(value):
            yield Move(statement, 0.8 * 0.97**rank, elaborated=True)
    for use, bindings, condition, measure in itertools.islice(_calls(goal), _MOST_CALLS):
        types, result = use.type_arguments(bindings)[:1], use.prototype.result
        call = use.call(bindings, types[0], goal.env) if types else None
        guard = elaborate(both([condition, use.at(use.premises, bindings, types[0])]), goal.env) if call else None
        for value in (held, plus(held, 1)) if result.is_integer and ty.is_integer else [held] * (result == ty):
            if call and guard and (statement := returning(value, result)):
                let = Node("let", "", (Node("pattern", held.text, (held,)), NONE, call[0], NONE))
                whole = Node("if", "", (guard, block(let, statement), NONE))
                plainer = block(let, statement) if condition == TRUE else NONE
                yield Move(whole, 0.8, plainer=plainer, measure=measure, elaborated=True, premise=use.premise.name)
    exists = Node("quantifier", "exists", (binders(name, of_type=goal.env.spell(ty)), Node("triggers"), wanted))
    if claim := elaborate(exists, goal.env):
        yield Move(_returns(claim, Node("quantifier", "choose", claim.kids)), 0.75, elaborated=True)
        yield Move(cut(exists), 0.9, exists, early=True)


def _values(goal: Goal, ty: Ty) -> list[Node]:
    """Terms in scope, what can be taken from a set, and tuples of those."""
    if ty.name == "tuple":
        options = itertools.product(*(_values(goal, part) for part in ty.args))
        return [Node("tuple", "", parts) for parts in itertools.islice(options, 4 * _MOST_VALUES)]
    sets = [var(name) for name, held in goal.env.variables.items() if held.name in ("Set", "ISet")]
    taken = (term for s in sets for term in (method(s, "choose"), method(s, "remove", method(s, "choose"))))
    return list(dict.fromkeys([*(t for t in taken if goal.env.type_of(t) == ty), *goal.of_type(ty)]))[:_MOST_VALUES]


def _returns(condition: Node, value: Node) -> Node:
    return under(condition, Node("statement", "", (Node("jump", "return", (value,)),)))


def _calls(goal: Goal) -> Iterator[tuple[Use, dict[str, Node], Node, Node]]:
    """Of the lemmas that return a value, this one included."""
    yield from recursions(goal)
    program = goal.env.program
    giving: list[Premise] = [p for p in goal.setting.own_lemmas if p.target and program.result(p.target) != Ty("tuple")]
    for premise in (premise for premise in giving if premise.lemma.callable):
        use = Use(goal, premise)
        for bindings in itertools.islice(use.completions(use.matches()[0][0]), 3):
            yield use, dict(bindings), TRUE, NONE
