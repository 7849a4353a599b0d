"""Why the loop ends."""

import itertools
from collections.abc import Iterator, Sequence

from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.linear import minus, plus
from verus_agent.agent.logic.terms import choice, length, number, var
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.verus_adapter.syntax.tree import Node
from verus_agent.verus_adapter.ty import OPAQUE


def measures(site: Site) -> Iterator[Guess]:
    """Best first. The last is no measure at all, but lets Verus check the rest and say what is missing."""
    stride = max((abs(counter.step or 1) for counter in site.indices), default=1)
    gaps: list[Node] = []
    for test in site.shape.tests:
        gap = minus(test[1], test[0])
        if test.text == "!=":
            falling = any(counter.direction < 0 for counter in site.indices if counter.term in test[0])
            rising = any(counter.direction > 0 for counter in site.indices if counter.term in test[1])
            gaps += [minus(test[0], test[1]), gap][:: 1 if falling or rising else -1]
        else:
            slack = int(test.text == "<=")
            gaps += [plus(gap, slack), plus(gap, slack + max(stride - 1, 1))]
    simple = list(gaps)
    for term in site.shape.quantities:
        risers = [counter for counter in site.counters if counter.term == term and counter.direction > 0]
        if not risers:
            simple.append(term)
        for counter in risers:
            simple += [minus(length(sequence), term) for sequence in site.traversed(counter)]
            if (ty := site.env.type_of(term)).name not in ("int", "nat"):
                simple.append(minus(var(f"{ty.name}::MAX"), term))
    simple = list(dict.fromkeys(simple))[:8]
    flags = [choice(flag, number(int(up)), number(int(not up))) for flag in site.flags[:2] for up in (False, True)]
    main = list(dict.fromkeys([*gaps[::2], *simple]))[:3]
    sums = [plus(a, b) for a, b in itertools.combinations(main, 2)]
    pairs = [
        *itertools.product(main[:2], flags),
        *itertools.product(flags, main[:1]),
        *itertools.permutations(main, 2),
    ]
    ordered = dict.fromkeys([*simple, *sums, *(Node("tuple", "", pair) for pair in pairs)])
    yield from ((measure, 0.9 * 0.95**rank) for rank, measure in enumerate(ordered))
    yield Node("literal", "0int"), 0.01


def recursion_measures(parameters: Sequence[str], env: Env) -> Iterator[Guess]:
    """Why a function's calls of itself end: a parameter shrinks, or closes in on another."""
    values = [var(name) for name in parameters if env.exact_type(var(name)).is_integer]
    values += [length(var(name)) for name in parameters if env.type_of(var(name)).element != OPAQUE]
    gaps = [minus(a, b) for a, b in itertools.permutations(values[:4], 2)]
    ordered = [*values, *gaps, *(plus(gap, 1) for gap in gaps)]
    yield from ((measure, 0.9 * 0.97**rank) for rank, measure in enumerate(ordered))
    yield Node("literal", "0int"), 0.01
