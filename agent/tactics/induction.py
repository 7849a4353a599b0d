"""Lets a lemma call itself, on the arguments that the definitions in its claim recur on."""

from collections.abc import Iterator

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.branches import arms
from verus_agent.agent.logic.definitions import arguments
from verus_agent.agent.logic.elaborate import normalize
from verus_agent.agent.logic.linear import minus, plus
from verus_agent.agent.logic.terms import (
    TRUE,
    ascending,
    at,
    both,
    conjuncts,
    implies,
    length,
    method,
    negate,
    number,
    op,
    var,
)
from verus_agent.agent.premises.index import Premise
from verus_agent.agent.premises.lemma import head, lemma_of
from verus_agent.agent.tactics.lemma_use import Use
from verus_agent.agent.tactics.statements import assertion
from verus_agent.verus_adapter.syntax.tree import NONE, Node, clauses, names
from verus_agent.verus_adapter.ty import Ty

_MOST_CALLS = 6
type Descent = tuple[Node, dict[str, Node], Node]  # when to recur, the parameters that change, and what decreases


def induction(goal: Goal) -> Iterator[Move]:
    for use, bindings, condition, measure in recursions(goal):
        yield from use.precondition(bindings, 0.7, condition)
        yield from use.moves(bindings, 0.8, condition, measure)
        applies = both(
            [condition, *(part for part in conjuncts(use.at(use.premises, bindings, {})) if part.kind == "chain")]
        )
        for changed, smaller in bindings.items():
            yield from _rebuilt(goal, condition, applies, var(changed), smaller)


def recursions(goal: Goal) -> Iterator[tuple[Use, dict[str, Node], Node, Node]]:
    """Each call of the lemma itself: its arguments, when to make it, and the measure if the lemma needs one."""
    target = goal.setting.target
    lemma = lemma_of(target.function, "crate")
    if (
        goal.depth
        or not (goal.claims or target.function.signature.result[0])
        or target.function.transition
        or not lemma
        or not lemma.callable
        or target.function.scope.container == "trait impl"
    ):
        return
    name = f"Self::{lemma.name}" if target.function.scope.owner else lemma.name
    use, given = (
        Use(goal, Premise(lemma, name, target)),
        clauses(target.function.signature.specs, "decreases"),
    )
    descents = list(_by_definitions(goal, use.names))
    in_methods = any(head(term) in goal.setting.recursive for term in goal.terms if term.kind == "method")
    numbers = [var(name) for name in use.names if name in names(both(goal.claims))]
    if (
        given
        or any(_are_ordered(goal, a, b) for a in numbers for b in numbers)
        or in_methods
        or (target.function.signature.result[0] and not descents)
        or (goal.setting.recursive and goal.setting.breadth > 1)
        or (goal.setting.recursive and not descents)
        or _sizes_sets(goal)
    ):
        hinted = frozenset[str]().union(*map(names, given))
        descents += (d for d in _by_types(goal, use.names, hinted) if not given or names(d[2]) & hinted)
    # A function has one measure, so only the descents that share one are on offer at a time.
    measures = list(dict.fromkeys(descent[2] for descent in descents))
    # Of two ordered numbers, only the larger can always be made smaller.
    measures.sort(key=lambda measure: not any(_are_ordered(goal, low, measure) for low in numbers))
    measure = NONE if given or not measures else measures[(goal.setting.breadth - 1) % len(measures)]
    usable = [descent for descent in descents if given or descent[2] == measure]
    for condition, changes, _ in usable[:_MOST_CALLS]:
        yield use, {name: changes.get(name, var(name)) for name in use.names}, condition, measure


def _sizes_sets(goal: Goal) -> bool:
    """The size of a set is defined by axioms, but they are as good as a recursion."""
    sized = (term[0] for term in goal.claim_terms if term.is_("method", "len", "finite", "to_seq"))
    return any(goal.env.type_of(term).name in ("Set", "ISet", "Multiset") for term in sized)


def _by_definitions(goal: Goal, parameters: list[str]) -> Iterator[Descent]:
    definitions = goal.setting.definitions
    for term in goal.terms:
        callee = definitions.callee(term, goal.env) if definitions.is_recursive(term, goal.env) else None
        body = definitions.unfold(term, goal.env) if callee else None
        if not (callee and body):
            continue
        measures = [
            definitions.at_call(m, callee, term, goal.env)
            for m in clauses(callee.function.signature.specs, "decreases")
        ]
        measure = measures[0] if len(measures) == 1 else Node("tuple", "", tuple(measures))
        for conditions, call in _calls(body, head(term), ()):
            pairs = [(old, new) for old, new in zip(arguments(term), arguments(call), strict=False) if old != new]
            # Where this call has a constant and another has a parameter, that parameter follows this one too.
            changes = {
                name: new
                for place, (old, new) in enumerate(zip(arguments(term), arguments(call), strict=False))
                if old != new and (name := _parameter_at(goal, term, place, parameters))
            }
            for whole, part in pairs:
                yield from _of_concatenation(whole, part, parameters)
            if changes and names(measure) <= {*parameters} and names(measure) & changes.keys():
                yield both(conditions), changes, normalize(measure, goal.env)


def _parameter_at(goal: Goal, call: Node, place: int, parameters: list[str]) -> str:
    is_constant = not names(arguments(call)[place]).intersection(parameters)
    calls = [call, *(goal.by_head[head(call)] if is_constant else ())]
    passed = (argument for other in calls for argument in arguments(other)[place : place + 1])
    return next((argument.text for argument in passed if argument.is_("name", *parameters)), "")


def _of_concatenation(whole: Node, part: Node, parameters: list[str]) -> Iterator[Descent]:
    """To shorten `a + b` at one end is to shorten the operand at that end."""
    if (whole.is_("binary", "+") or whole.is_("method", "add")) and part.is_("method", "drop_last", "drop_first"):
        operand = whole[part.text == "drop_last"]
        if operand.kind == "name" and operand.text in parameters:
            yield op(length(operand), ">", number(0)), {operand.text: method(operand, part.text)}, length(operand)


def _calls(node: Node, name: str, conditions: tuple[Node, ...]) -> Iterator[tuple[tuple[Node, ...], Node]]:
    if node.kind == "if" and node[0].kind != "iflet":
        yield from _calls(node[1], name, (*conditions, node[0]))
        yield from _calls(node[2], name, (*conditions, negate(node[0])))
    elif branches := arms(node):
        for condition, body in branches:
            yield from _calls(body, name, (*conditions, condition))
    elif node.kind not in ("quantifier", "closure", "match"):
        if head(node) == name:
            yield conditions, node
        for kid in node.kids:
            yield from _calls(kid, name, conditions)


def _by_types(goal: Goal, parameters: list[str], hinted: frozenset[str]) -> Iterator[Descent]:
    """Where no definition of the crate's shows the way: shorter sequences, smaller sets, smaller numbers."""
    typed = [(name, goal.env.variables[name].peeled) for name in parameters if name in goal.env.variables]
    sequences = [name for name, ty in typed if ty.name == "Seq"]
    for name, ty in typed:
        value, size = var(name), length(var(name))
        if ty.name == "Seq":
            for end in ("drop_last", "drop_first"):
                yield op(size, ">", number(0)), {name: method(value, end)}, size
                if len(sequences) > 1 and name == sequences[0]:
                    yield op(size, ">", number(0)), {other: method(var(other), end) for other in sequences}, size
        elif parts := _recursive_fields(goal, ty):
            for variant, field in parts:
                yield (
                    Node("is", f"is {variant}", (value,)),
                    {name: Node("arrow", f"{variant}_{field}", (value,))},
                    value,
                )
        elif ty.name in ("Set", "ISet", "Multiset"):
            yield op(size, ">", number(0)), {name: method(value, "remove", method(value, "choose"))}, size
    numbers = [
        var(name) for name, ty in typed if ty.is_integer and (name in hinted or ty.name == "nat" or not sequences)
    ]
    for value in numbers:
        for other in numbers:
            if other != value and ({value.text, other.text} <= hinted or _are_ordered(goal, value, other)):
                yield op(value, "<", other), {value.text: plus(value, 1)}, minus(other, value)
                yield op(value, "<", other), {other.text: plus(other, -1)}, minus(other, value)
    for value in numbers:
        yield op(value, ">", number(0)), {value.text: plus(value, -1)}, value


def _recursive_fields(goal: Goal, ty: Ty) -> list[tuple[str, str]]:
    variants = goal.env.program.variants(ty).items()
    return [(variant, field) for variant, fields in variants for field, held in fields.items() if _is(held.peeled, ty)]


def _is(found: Ty, wanted: Ty) -> bool:
    return found == wanted and not found.is_namesake(wanted)


def _are_ordered(goal: Goal, low: Node, high: Node) -> bool:
    """Whether the claim compares one function at a smaller and a larger argument."""
    links = (ascending(link) for fact in goal.facts for link in conjuncts(fact, chains=True))
    terms = {term for claim in goal.claims for term in claim.walk() if head(term)}
    return any(link.is_("binary", "<", "<=") and link.kids == (low, high) for link in links) and any(
        low in term and term.replace({low: high}) in terms for term in terms
    )


def _rebuilt(goal: Goal, condition: Node, applies: Node, whole: Node, part: Node) -> Iterator[Move]:
    """How the smaller argument relates to the larger, which Z3 does not see for itself."""
    claims = []
    if part.is_("method", "drop_last"):
        claims.append(op(whole, "=~=", method(part, "push", at(whole, plus(length(whole), -1)))))
    if part.is_("method", "remove"):
        claims.append(op(whole, "=~=", method(part, "insert", part[1])))
    for term in goal.claim_terms if part.is_("method", "drop_last", "drop_first", "remove") else ():
        if term != whole and whole in term.kids and goal.env.type_of(term) == goal.env.type_of(whole):
            smaller = term.replace({whole: part})
            shorter = op(method(term, part.text, *part.kids[1:]), "=~=", smaller)
            if term.is_("method", "take", "skip", "subrange"):  # the element that goes is in the slice, or outside it
                yield from (Move(assertion(implies(applies, law)), 0.62) for law in (shorter, op(term, "=~=", smaller)))
            else:
                claims.append(shorter)
            if term.is_("binary", "+") and part.text != "remove" and condition != TRUE:  # and where the descent ends
                yield Move(assertion(op(negate(condition), "==>", op(term, "=~=", term[term[0] == whole]))), 0.62)
    for claim in claims[:5]:
        yield Move(assertion(claim if condition == TRUE else op(condition, "==>", claim)), 0.62)
