"""Second thoughts about refuted guesses. Dropping clauses never builds a disjunction or finds a missing one."""

import itertools
from collections.abc import Iterator

from verus_agent.agent.logic.terms import FALSE, TRUE, both, conjuncts, either, implies, negate, op
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.syntax.tree import Node

_MOST = 14


def strengthened(site: Site) -> Iterator[Guess]:
    refuted = sorted(dict(site.refuted).items(), key=lambda item: -item[0][1])
    refuted = [item for item in refuted if item[0][0] not in site.facts.priors or item[1] is Kind.INVARIANT_AT_JUMP]
    on_entry = [guess for guess, kind in refuted if kind is Kind.INVARIANT_ON_ENTRY][:_MOST]
    broken = [guess for guess, kind in refuted if kind is not Kind.INVARIANT_ON_ENTRY][:_MOST]
    switches = [side for flag in site.flags for side in (flag, negate(flag))]
    for claim, prior in on_entry:
        for counter in site.indices[:1]:
            if counter.start:
                yield (
                    implies(op(counter.term, ">" if counter.direction > 0 else "<", counter.start), claim),
                    prior * 0.9,
                )
        yield from ((_under(switch, claim), prior * 0.8) for switch in switches)
    for claim, prior in broken:
        yield from ((_under(switch, claim), prior * 0.8) for switch in switches)
        if site.shape.guard:
            yield implies(both(site.shape.guard), claim), prior * 0.7
        yield from ((needed, prior * 0.7) for needed in _preconditions(site, claim))
    plain = [[claim for claim, _ in guesses if claim.kind != "quantifier"][:4] for guesses in (broken, on_entry)]
    for first, second in itertools.product(*plain):
        yield either([first, second]), 0.42
    for test in _fixed_tests(site):
        for claim, prior in (*broken[:6], *on_entry[:6]):
            yield implies(test, claim), prior * 0.6


def _under(switch: Node, claim: Node) -> Node:
    return implies(switch, claim.replace({switch[0]: FALSE} if switch.is_("unary", "!") else {switch: TRUE}))


def _preconditions(site: Site, claim: Node) -> Iterator[Node]:
    """What must hold before a round for the claim to hold after it."""
    for path in site.shape.rounds[:4]:
        for needed in conjuncts(path.read(claim)):
            if needed != claim and not any(part.is_("method", "update", "push") for part in needed.walk()):
                yield implies(both(path.conditions), needed)
                yield implies(both([*site.shape.guard, *path.conditions]), needed)
                if path.conditions:
                    yield needed


def _fixed_tests(site: Site) -> list[Node]:
    """Tests in the body that go the same way in every round."""
    conditions = (condition for path in site.shape.rounds for condition in path.conditions)
    return list(dict.fromkeys(condition for condition in conditions if site.is_fixed(condition)))[:4]
