"""A claim about all pairs of elements, such as that they are sorted, while the loop is placing one more."""

from collections.abc import Iterator

from verus_agent.agent.logic.terms import (
    TRUE,
    at,
    between,
    binders,
    both,
    fresh,
    implies,
    length,
    number,
    op,
    quantify,
    split_range,
    var,
    view,
    without_triggers,
)
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.verus_adapter.syntax.tree import Node, bound_names, names

_MOST_GOALS = 3


def orders(site: Site) -> Iterator[Guess]:
    prior = 0.72 if site.is_observed else 0.6
    exposed = dict.fromkeys(site.definitions.expose(goal, site.env) for goal in site.goals)
    pairs = [goal for goal in exposed if goal.is_("quantifier", "forall") and len(goal[0].kids) == 2]
    for goal in [goal for goal in pairs if not site.is_fixed(goal)][:_MOST_GOALS]:
        ranges, body = split_range(goal)
        first, second = map(var, bound_names(goal[0]))
        for counter in site.indices[:1] if site.outer else ():
            for hole in (first, second):  # the element that is on its way
                yield quantify("forall", goal[0], [*ranges, op(hole, "!=", counter.term)], body), prior
        k, later = var(fresh({*site.env.variables, *names(body)})), var("{later}")
        body = without_triggers(body).replace({first: k, second: later})
        for sequence in dict.fromkeys(write.sequence for path in site.shape.rounds for write in path.writes):
            for value, guard, end in _newcomers(site, sequence):
                changes = {at(whole, later): value for whole in (sequence, view(sequence))}
                claim = body.replace(changes)
                if later not in claim:
                    yield (
                        implies(guard, quantify("forall", binders(k.text), [between(number(0), k, end)], claim)),
                        prior,
                    )


def _newcomers(site: Site, sequence: Node) -> Iterator[tuple[Node, Node, Node]]:
    """Each value that is to come after some elements, with when it exists and how many those are."""
    for write in (write for path in site.shape.rounds for write in path.writes if write.sequence == sequence):
        if not write.index:
            reads = (part for part in write.value.walk() if part.kind == "index")
            yield write.value, both(op(read[1], "<", length(read[0])) for read in reads), length(sequence)
        elif site.shape.varies(write.index):
            yield at(sequence, write.index), TRUE, write.index
