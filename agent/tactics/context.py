"""Carries in what is known before the loop, since Verus checks a loop's body in isolation."""

from collections.abc import Iterator

from verus_agent.agent.logic.terms import conjuncts, op, root, without_triggers
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.verus_adapter.syntax.tree import Node, names


def context(site: Site) -> Iterator[Guess]:
    shape = site.shape
    used = {part.text for part in shape.node.walk() if part.kind == "name"}
    used = used.union(*map(names, site.early_goals))
    written = {root(place).text for place in shape.changed}
    linked = used.union(*(names(fact) for fact in site.facts if names(fact) & used and fact.kind != "quantifier"))
    stepped = [counter.term for counter in site.counters if counter.step]
    for fact in site.facts:
        prior, mentioned = site.facts.priors[fact], _variables(fact)
        if fact.is_("binary", "==") and fact[0] in stepped:
            continue
        if mentioned & written or mentioned <= used:
            yield fact, prior * (0.85 if shape.varies(fact) else 1)
        elif mentioned & used:
            yield fact, prior * 0.9
        elif mentioned & linked:
            yield fact, prior * 0.8
    yield from _about_elements(site)


def _variables(fact: Node) -> set[str]:
    return {name for name in names(fact) if name[0].islower() or name[0] == "_" or len(name) == 1}


def _about_elements(site: Site) -> Iterator[Guess]:
    """A variable that takes its values from a sequence keeps whatever is known of all the elements."""
    for place in site.shape.changed:
        for path in site.shape.rounds:
            value = path.values.get(place)
            if value and value.kind == "index":
                lower, upper = site.facts.bounds(value)
                claims = [
                    *(op(low, "<=", place) for low in lower),
                    *(op(place, "<=", high) for high in upper),
                ]
                yield from ((without_triggers(part), 0.6) for claim in claims for part in conjuncts(claim))
