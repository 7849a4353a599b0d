"""Makes invariants out of what must hold after the loop, by saying it of the part done so far."""

import itertools
from collections.abc import Iterator

from verus_agent.agent.logic.definitions import arguments
from verus_agent.agent.logic.linear import Linear, minus, plus
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import (
    EQUALS,
    ascending,
    conjuncts,
    free_terms,
    length,
    method,
    negate,
    number,
    op,
    quantify,
    split_range,
    substitute,
    value_of,
    var,
    view,
    without_triggers,
)
from verus_agent.agent.loops.shape import Counter
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.verus_adapter.syntax.tree import Node, bound_names, names

_SLICES = ("len", "take", "skip", "subrange")


def mutations(site: Site) -> Iterator[Guess]:
    goals: dict[Node, float] = {}
    for weight, claims in ((0.88, site.goals), (0.72, site.early_goals)):
        for claim in claims:
            for part, share in _parts(site, claim, 2):
                goals[part] = max(goals.get(part, 0), weight * share)
    for goal, prior in goals.items():
        if site.shape.varies(goal):
            yield goal, prior
        for counter in site.indices:
            for claim, share in _so_far(site, goal, counter):
                yield claim, prior * share
        yield from ((claim, prior * 0.9) for claim in _remaining_work(site, goal))
        yield from ((claim, prior * 0.75) for claim in _prefix(site, goal))


def _parts(site: Site, goal: Node, unfoldings: int) -> Iterator[Guess]:
    """The goal, its conjuncts, its unfolding, and the quantifiers buried in it."""
    for claim in conjuncts(goal):
        yield claim, 1
        inner = claim[0] if claim.is_("unary", "!") else claim
        body = site.definitions.unfold(inner, site.env) if unfoldings else None
        if body and not site.definitions.is_recursive(inner, site.env):
            body = body if inner is claim else negate(body)
            yield from ((part, share * 0.95) for part, share in _parts(site, body, unfoldings - 1))
        elif claim.is_("quantifier", "forall") and len(bodies := conjuncts(split_range(claim)[1])) > 1:
            yield from ((quantify("forall", claim[0], split_range(claim)[0], part), 0.6) for part in bodies)
        elif claim.is_("quantifier", "exists"):
            yield negate(claim), 0.4
        elif claim.kind != "quantifier":
            for kid in _buried(site, claim):
                yield from ((part, share * 0.65) for part, share in _parts(site, kid, unfoldings))
                if kid.kind == "quantifier":
                    yield negate(kid), 0.55


def _buried(site: Site, claim: Node) -> Iterator[Node]:
    if claim.is_("binary", "==>", "||", "<==>", "==") or claim.kind in (
        "if",
        "match",
        "arm",
        "block",
        "unary",
    ):
        for kid in claim.kids[claim.kind in ("if", "match") or claim.text == "==>" :]:
            if kid.kind in ("arm", "block", "if"):
                yield from _buried(site, kid)
            elif kid.kids and kid.kind != "pattern" and site.env.type_of(kid).name == "bool":
                yield kid


def _so_far(site: Site, goal: Node, counter: Counter) -> Iterator[Guess]:
    """Each guess comes with the share of the goal's prior that it keeps."""
    limits, i = site.limits(counter), counter.term
    if counter.direction > 0:
        for limit in limits:
            yield from _with_counter(goal, limit, i)
    elif counter.start:
        for start in site.facts.aliases(counter.start)[:3]:
            if value_of(start) is None:
                yield from ((claim, 0.6) for claim, _ in _with_counter(goal, start, minus(start, i)))
        yield from ((claim, 0.7) for claim, _ in _with_counter(goal, counter.stop, i) if counter.stop)
    wholes = [whole for sequence in site.traversed(counter) for whole in _views_of(site, goal, sequence)]
    for chosen in [wholes, *([whole] for whole in wholes if len(wholes) > 1)] if wholes else []:
        yield _replace_wholes(goal, {whole: _done(whole, counter) for whole in chosen}), 1
    yield from _restricted(site, goal, counter, limits)


def _with_counter(goal: Node, limit: Node, counter: Node) -> Iterator[Guess]:
    """The goal with the loop's limit replaced by the counter: everywhere, and at each place alone."""
    changes = {limit: counter}
    if len((form := Linear.of(limit)).terms) == 1 and form.constant and 1 in form.terms.values():
        changes[next(iter(form.terms))] = plus(counter, -form.constant)
    if not any(old in goal for old in changes):
        return
    yield substitute(goal, changes), 1
    places = [part for part in goal.walk() if part in changes]
    for chosen in range(len(places)) if 1 < len(places) <= 3 else ():
        seen = itertools.count()

        def visit(node: Node, chosen: int = chosen, seen: Iterator[int] = seen) -> Node:
            if node in changes:
                return changes[node] if next(seen) == chosen else node
            return node.map(visit)

        if not names(counter) & set(bound_names(goal)):
            yield visit(goal), 0.65


def _views_of(site: Site, goal: Node, sequence: Node) -> list[Node]:
    """How the goal names the whole of a sequence that the loop goes through."""
    equal = [view(sequence), *site.facts.values(view(sequence))]
    return [whole for whole in equal if _replace_wholes(goal, {whole: number(0)}) != goal]


def _replace_wholes(node: Node, changes: dict[Node, Node]) -> Node:
    if node.kind == "index" or node.is_("method", *_SLICES):
        return node
    return changes.get(node) or node.map(lambda kid: _replace_wholes(kid, changes))


def _done(whole: Node, counter: Counter) -> Node:
    return method(whole, "take" if counter.direction > 0 else "skip", counter.term)


def _restricted(site: Site, goal: Node, counter: Counter, limits: list[Node]) -> Iterator[Guess]:
    """The goal's outermost quantifier, over the indices passed, or over those still to come."""
    quantifier = next((part for part in free_terms(goal) if part.is_("quantifier", "forall", "exists")), None)
    quantifier = goal if goal.is_("quantifier", "forall", "exists") else quantifier
    quantifier = quantifier or next((kid for kid in goal.walk() if kid.is_("quantifier", "forall", "exists")), None)
    if quantifier is None:
        return
    safe = substitute(quantifier, {var("{none}"): counter.term})
    variables = [
        var(binder[0].text)
        for binder in safe[0].kids
        if binder[1].text in ("", "int", "nat") or binder[1].text[0] in "ui"
    ]
    for share, chosen in [(1.0, variables), *((0.85, [k]) for k in variables if len(variables) > 1)]:
        for passed in (True, False):
            narrowed = _narrow(safe, chosen, counter.term, below=passed == (counter.direction > 0))
            yield goal.replace({quantifier: narrowed}), share * (0.95 if passed else 0.5)
        if counter.direction < 0 and len(site.indices) > 1:  # as the upper of two pointers, it is still to be read
            beyond = _narrow(safe, chosen, plus(counter.term, 1), below=False)
            yield goal.replace({quantifier: beyond}), share * 0.9
    for outer in site.outer.indices[:1] if site.outer and goal.is_("quantifier", "forall") else ():
        # The row that the outer loop is at, as far as this loop has come.
        for row in _rows(safe, outer.term):
            for k in bound_names(row[0]):
                yield _narrow(row, [var(k)], counter.term, below=counter.direction > 0), 0.85


def _rows(quantifier: Node, row: Node) -> Iterator[Node]:
    ranges, body = split_range(quantifier)
    flat = quantify("forall", quantifier[0], ranges, without_triggers(body))
    flat = substitute(flat, {var("{none}"): row})
    for binder in flat[0].kids if len(flat[0].kids) > 1 else ():
        rest = flat[0].with_kids(*(other for other in flat[0].kids if other != binder))
        matrix = simplify(without_triggers(flat[2]).replace({var(binder[0].text): row}))
        if matrix.is_("binary", "==>"):
            kept = [c for c in conjuncts(matrix[0], chains=True) if names(c) & set(bound_names(rest))]
            yield quantify("forall", rest, kept, matrix[1])


def _narrow(quantifier: Node, variables: list[Node], counter: Node, *, below: bool) -> Node:
    """Puts the counter in place of each variable's upper or lower bound."""
    ranges, body = split_range(quantifier)
    bound = set(bound_names(quantifier[0]))
    parts = [ascending(part) for condition in ranges for part in conjuncts(condition, chains=True)]
    for k in variables:
        own = [p for p in parts if p.is_("binary", "<", "<=") and p[not below] == k and not names(p[below]) & bound]
        new = op(k, "<", counter) if below else op(counter, "<=", k)
        if own:
            parts[parts.index(own[0])] = new
        elif len(variables) == 1 or not any(p.is_("binary", "<", "<=") and p[not below] == k for p in parts):
            parts.append(new)
    return quantify(quantifier.text, quantifier[0], _chained(parts), body, quantifier[1])


def _chained(parts: list[Node]) -> list[Node]:
    joined: list[Node] = []
    for part in parts:
        last = joined[-1] if joined else None
        is_order = last and (last.is_("binary", "<", "<=") or last.kind == "chain")
        if last and is_order and part.is_("binary", "<", "<=") and last[-1] == part[0]:
            joined[-1] = Node("chain", f"{last.text} {part.text}", (*last.kids, part[1]))
        else:
            joined.append(part)
    return joined


def _prefix(site: Site, goal: Node) -> Iterator[Node]:
    """A vector that only grows, and ends as some sequence, is always the start of that."""
    pushed = {view(write.sequence) for path in site.shape.rounds for write in path.writes if not write.index}
    for built, whole in (goal.kids, goal.kids[::-1]) if goal.is_("binary", *EQUALS) else ():
        if built in pushed and site.is_fixed(whole):
            yield op(built, "=~=", method(whole, "take", length(built[0])))


def _remaining_work(site: Site, goal: Node) -> Iterator[Node]:
    """For `result == f(input)`: what is accumulated and `f` of what is left still make `f(input)`."""
    if not goal.is_("binary", *EQUALS):
        return
    for result, whole in (goal.kids, goal.kids[::-1]):
        if whole.kind not in ("call", "method") or not site.shape.varies(result) or site.shape.varies(whole):
            continue
        now = {
            start: term
            for term in site.shape.quantities
            for start in site.facts.aliases(term)[1:]
            if start in arguments(whole)
        }
        for counter in site.indices[:1]:
            for sequence in site.traversed(counter):
                now[view(sequence)] = method(view(sequence), "skip" if counter.direction > 0 else "take", counter.term)
        options = [now, *({start: term} for start, term in now.items() if len(now) > 1)]
        for rest in dict.fromkeys(
            whole.with_kids(*(changes.get(kid, kid) for kid in whole.kids)) for changes in options
        ):
            if rest != whole:
                yield op(rest, "==", whole)
                for operator in "+*" if site.env.is_integer(result) else "+":
                    if operator == "+" or any(
                        part.is_("assign", "*=") or part.is_("binary", "*") for part in site.shape.node.walk()
                    ):
                        yield op(op(result, operator, rest), goal.text, whole)
