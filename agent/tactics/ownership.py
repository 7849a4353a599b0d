"""What holding a tracked value shows: its type's invariant, and the lemmas that borrow it."""

import itertools
from collections.abc import Iterator

from verus_agent.agent.goals.goal import Goal, Move, fits
from verus_agent.agent.logic.elaborate import elaborate_call
from verus_agent.agent.logic.terms import method, var
from verus_agent.agent.premises.lemma import Lemma
from verus_agent.agent.tactics.lemma_use import Use
from verus_agent.agent.tactics.statements import invocation
from verus_agent.verus_adapter.syntax.tree import Node, bound_names
from verus_agent.verus_adapter.ty import Ty

_MOST_CALLS = 4  # of one lemma
type Held = tuple[Ty, dict[str, Node]]  # a value's type, and how to lend it as `&` and, if it can be, as `&mut`


def ownership(goal: Goal) -> Iterator[Move]:
    """Inside `assert .. by` every value is a spec value, so these stand only outside."""
    held = list(_held(goal)) if not goal.depth else []
    for ty, lent in held:
        if any(
            ty.name == other.name and not ty.is_namesake(other) for other in goal.setting.definitions.with_invariants
        ):
            yield Move(invocation("use_type_invariant", lent["&"]), 0.85, elaborated=True)
    premises = [*goal.setting.own_lemmas, *goal.setting.premises.borrowing] if held else []
    for premise in (premise for premise in premises if any(premise.lemma.tracked) and _is_harmless(premise.lemma)):
        use = Use(goal, premise)
        for call in itertools.islice(_calls(use, held), _MOST_CALLS):
            yield Move(Node("statement", "", (call,)), 0.8, elaborated=True, premise=premise.name)


def _is_harmless(lemma: Lemma) -> bool:
    """Whether it gives back unchanged all that it takes."""
    said = {text.replace(" ", "") for text in lemma.ensures}
    return "owned" not in lemma.tracked and all(
        said & {f"*old({name})==*final({name})", f"*final({name})==*old({name})"}
        for (name, _), passing in zip(lemma.parameters, lemma.tracked, strict=True)
        if passing == "&mut"
    )


def _held(goal: Goal) -> Iterator[Held]:
    function, env = goal.setting.target.function, goal.env
    lets = [node for node in function.body.walk() if node.kind == "let"]
    patterns = {
        name: node[0].text
        for node in (*function.signature.parameters, *lets)
        for name in bound_names(node[0])
        if node.text == "tracked" or (function.mode == "exec" and node.text != "ghost")
    }
    for name, ty in env.variables.items():
        if name not in patterns:
            continue
        value, is_mutable = var(name), f"mut {name}" in patterns[name]
        if ty.name == "Tracked":
            yield ty.args[0].peeled, {"&": method(value, "borrow")}
            continue
        place = Node("unary", "*", (value,)) if ty.name in ("&", "&mut") else value
        lent = {"&": value if ty.name == "&" else Node("unary", "&", (place,))}
        if ty.name == "&mut" or is_mutable:
            lent["&mut"] = value if ty.name == "&mut" else Node("unary", "&mut ", (value,))
        if ty.peeled.path:
            yield ty.peeled, lent


def _calls(use: Use, held: list[Held]) -> Iterator[Node]:
    goal, lemma, prototype = use.goal, use.premise.lemma, use.prototype
    home = lemma.path.rpartition("::")[0] if lemma.is_method and not use.premise.is_local else ""
    options = [
        [lent[passing] for ty, lent in held if passing in lent and fits(wanted, ty, prototype.generics)]
        if passing
        else goal.of_type(wanted, prototype.generics)[:3]
        for passing, wanted in zip(lemma.tracked, prototype.parameters, strict=False)
    ]
    if home:  # vstd has several types of one name
        options[0] = [lent[lemma.tracked[0]] for ty, lent in held if lemma.tracked[0] in lent and ty.path == home]
    for chosen in itertools.islice(itertools.product(*options), 50):
        arguments = [
            value if passing else (made := elaborate_call("f", [value], [wanted], goal.env)) and made[1]
            for value, passing, wanted in zip(chosen, lemma.tracked, prototype.parameters, strict=False)
        ]
        pairs = zip(use.names, chosen, strict=True)
        if not use.accepts({name: _owner(value) for name, value in pairs if not value.is_("method", "borrow")}):
            continue
        owners = [_owner(value) for value, passing in zip(chosen, lemma.tracked, strict=True) if passing]
        if len(given := [argument for argument in arguments if argument]) == len(chosen) and len({*owners}) == len(
            owners
        ):
            if lemma.is_method:
                yield Node("method", lemma.name, (_owner(given[0]), *given[1:]))
            else:
                yield invocation(use.premise.name, *given)[0]


def _owner(value: Node) -> Node:
    return _owner(value[0]) if value.kind == "unary" else value
