"""What a set or a map holds, when the loop inserts into it."""

from collections.abc import Iterator

from verus_agent.agent.logic.terms import at, binders, both, fresh, implies, method, op, quantify, var, view
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.verus_adapter.syntax.tree import NONE, Node


def members(site: Site) -> Iterator[Guess]:
    for path in site.shape.rounds:
        for insertion, counter in ((found, c) for found in path.insertions for c in site.indices[:1]):
            collection, key = view(insertion[0]), insertion[1]
            ty, is_map = site.env.type_of(collection), len(insertion.kids) > 2
            if counter.term not in key or not ty.args or not site.env.can_spell(ty.args[0]):
                continue

            def has(member: Node, collection: Node = collection, is_map: bool = is_map) -> Node:
                return method(collection, "contains_key" if is_map else "contains", member)

            tests = both(condition for condition in path.conditions if site.is_fixed(condition, counter.term))
            yield counter.over("forall", implies(tests, has(key)), counter.past(), NONE), 0.75
            x = var(fresh(site.env.variables, "xyz"))
            origin = [tests, op(key, "==", x), *(op(value, "==", at(collection, x)) for value in insertion.kids[2:])]
            for claims in dict.fromkeys([tuple(origin[:2]), tuple(origin)]):
                found = counter.over("exists", both(claims), counter.past())
                bound = binders(x.text, of_type=site.env.spell(ty.args[0]))
                yield quantify("forall", bound, [Node("trigger", "", (has(x),))], found), 0.72
