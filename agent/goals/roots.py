"""The goals that a function's failing obligations pose, each at the gap before its statement."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from verus_agent.agent.goals.expansion import Expander
from verus_agent.agent.goals.goal import Goal, Setting
from verus_agent.agent.goals.graph import probe
from verus_agent.agent.logic.elaborate import normalize
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import (
    FALSE,
    TRUE,
    between,
    both,
    implies,
    length,
    number,
    op,
    substitute,
    var,
    without_triggers,
)
from verus_agent.agent.loops.execution import Path
from verus_agent.agent.loops.shape import Shape
from verus_agent.agent.loops.walk import Gap, Walk, gap_before
from verus_agent.agent.tactics.schedule import OPENERS, moves
from verus_agent.verus_adapter.diagnostics import Diagnostic, Kind
from verus_agent.verus_adapter.steps import Anchor, Step
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.tree import LOOPS, Node, clauses, names
from verus_agent.verus_adapter.ty import INT, NAT

_MOST_ROOTS, _MOST_FACTS = 8, 24
_OF_INVARIANTS = (Kind.INVARIANT_ON_ENTRY, Kind.INVARIANT_AT_END)
LOCAL = (Kind.ASSERTION, Kind.PRECONDITION, Kind.ARITHMETIC, Kind.INDEX)  # what fails at a statement of its own


def root_goals(
    setting: Setting, walk: Walk, errors: Sequence[Diagnostic], base: Sequence[Step], wishes: Mapping[Step, Kind]
) -> list[tuple[Anchor, Goal]]:
    """`base` is the loop clauses and hints that hold, once the `wishes` do. Each of those comes with how it fails."""
    function, gaps = setting.target.function, walk.gaps({*base, *wishes})
    claims: dict[Anchor, list[Node]] = defaultdict(list)
    claims[Anchor(function.body.start, _first_free_index(function.body))] = []
    places = [span for error in errors for span in error.spans if span.path == setting.target.source.path]
    for invariant, loop, kind in _invariants(walk, errors, wishes):
        for before, claim in _keeping(walk.shapes[loop], gaps, invariant, kind):
            claims[before].append(claim)
    for error in (error for error in errors if error.kind not in _OF_INVARIANTS):
        span = next(
            (span for span in error.spans if span in places and function.body.start <= span.start < function.end), None
        )
        if span and error.kind is not Kind.POSTCONDITION and (anchor := gap_before(gaps, span.start)):
            claims[anchor] += _claims(walk, gaps[anchor], error.kind, span.start, span.end)
    for loop, shape in walk.shapes.items():
        overflows = (span for error in errors if error.kind is Kind.ARITHMETIC for span in error.spans)
        if any(span in places and shape.node.start <= span.start < shape.node.end for span in overflows):
            for claim in _next_values(walk, shape, [step.code for step in base if step.anchor == loop]):
                claims[Anchor(shape.node[2].start, 0)].append(claim)
    exits = [anchor for anchor in _exits(function.body, not function.signature.result[1]) if anchor in gaps]
    blamed = [a for a in exits if any(gaps[a].statement.start <= span.start < gaps[a].statement.end for span in places)]
    is_local = (errors or wishes) and all(error.kind in (*LOCAL, *_OF_INVARIANTS) for error in errors)
    returns_well = function.mode == "spec" or is_local
    for anchor in () if returns_well else dict.fromkeys([*blamed, *exits]):
        gap = gaps[anchor]
        for path in walk.executor.run([gap.statement] if gap.statement else [], Path(gap.env))[:1]:
            claims[anchor] += walk.postconditions(path)
    roots = []
    for anchor, wanted in list(claims.items())[:_MOST_ROOTS]:
        gap = gaps[anchor]
        known = tuple(
            claim for claim in dict.fromkeys(map(without_triggers, wanted)) if claim != TRUE and "?" not in names(claim)
        )
        facts = tuple(fact for fact in gap.facts if gap.facts.priors[fact] > 0.6)
        hints = (s.code for s in base if s.anchor.start == anchor.start and 0 <= s.anchor.index <= anchor.index)
        facts = (*(normalize(hint[0], gap.env) for hint in hints if hint.is_("assert", "")), *facts)
        roots.append((anchor, Goal(setting, gap.env, known, facts, len(facts), frozenset())))
    # At the start of a lemma, nothing can be said that could not be said where its claims are.
    if function.mode == "proof" and len(roots) == 2 and not roots[0][1].claims:
        return roots[1:]
    return sorted(roots, key=lambda root: gaps[root[0]].statement.start if gaps[root[0]].statement else function.end)


def _invariants(
    walk: Walk, errors: Sequence[Diagnostic], wishes: Mapping[Step, Kind]
) -> Iterator[tuple[Node, Anchor, Kind]]:
    """The user's that fail, and those that the search wishes for, each with its loop."""
    path = walk.target.source.path
    for error in (error for error in errors if error.kind in _OF_INVARIANTS):
        for loop, shape in walk.shapes.items():
            for claim in clauses(shape.node[1], "invariant", "invariant_except_break"):
                if any(span.path == path and claim.start <= span.start < claim.end for span in error.spans):
                    yield claim, loop, error.kind
    yield from ((step.code, step.anchor, kind) for step, kind in wishes.items())


def _keeping(shape: Shape, gaps: Mapping[Anchor, Gap], invariant: Node, kind: Kind) -> Iterator[tuple[Anchor, Node]]:
    """What each way round the loop needs, said where the body starts: there the old values still have names."""
    claim, body = normalize(without_triggers(invariant), shape.env), shape.node[2]
    if kind is Kind.INVARIANT_ON_ENTRY:
        if before := gap_before(gaps, shape.node.start):
            counter = shape.iteration
            yield before, simplify(substitute(claim, {counter.term: counter.start})) if counter else claim
        return
    ways = [simplify(implies(both(path.conditions), path.read(claim))) for path in shape.rounds]
    if not any("?" in names(way) for way in ways):
        yield from ((Anchor(body.start, 0), way) for way in ways)
    elif not shape.iteration:
        yield Anchor(body.start, len(body.kids)), claim


def _next_values(walk: Walk, shape: Shape, invariants: Sequence[Node]) -> Iterator[Node]:
    """A variable that holds a recursive function's value does not overflow if the next value fits its type."""
    for claim in (normalize(code, shape.env) for code in invariants if code.is_("binary", "==")):
        ty = shape.env.type_of(claim[0])
        if ty.is_integer and ty not in (INT, NAT) and walk.executor.definitions.is_recursive(claim[1], shape.env):
            for value in dict.fromkeys(path.read(claim[1]) for path in shape.rounds):
                yield op(value, "<=", var(f"{ty.name}::MAX"))


def vacuity_probe(function: Function) -> Step | None:
    """Holds only if no input meets the preconditions. A lemma's proof may be what shows that, so it comes after."""
    body, specs = function.body, function.signature.specs
    if not clauses(specs, "requires") or FALSE in clauses(specs, "ensures"):
        return None
    exits = list(_exits(body, not function.signature.result[1])) if function.mode == "proof" else []
    is_straight = [anchor.start for anchor in exits] == [body.start]
    return probe(exits[0] if is_straight else Anchor(body.start, _first_free_index(body)))


def _first_free_index(body: Node) -> int:
    """`hide(..)` must stay first."""
    is_header = (kid.kind == "statement" and kid[0].kind == "call" and kid[0][0].text == "hide" for kid in body.kids)
    return next((index for index, header in enumerate([*is_header, False]) if not header), 0)


def _exits(block: Node, unit: bool) -> Iterator[Anchor]:
    """The gaps just before the function returns."""
    for inner in block.walk():
        for index, kid in enumerate(inner.kids if inner.kind == "block" else ()):
            if (kid[0] if kid.kind == "statement" else kid).is_("jump", "return"):
                yield Anchor(inner.start, index)
    yield from _ends(block, unit)


def _ends(node: Node, unit: bool) -> Iterator[Anchor]:
    if node.kind in ("if", "match"):
        for kid in node.kids[1:]:
            yield from _ends(kid[2] if kid.kind == "arm" else kid, unit)
    elif node.kind == "block":
        last = node[-1] if node.kids else node
        if (last[0] if last.kind == "statement" else last).kind == "jump":
            return
        if unit or last is node or last.kind in ("statement", "let", *LOOPS):
            yield Anchor(node.start, len(node.kids))
        elif last.kind in ("if", "match", "block") and (inner := list(_ends(last, unit))):
            yield from inner
        else:
            yield Anchor(node.start, len(node.kids) - 1)


def _claims(walk: Walk, gap: Gap, kind: Kind, start: int, end: int) -> Iterator[Node]:
    parts = [node for node in gap.statement.walk() if node.start <= start and end <= node.end]
    path = Path(gap.env)
    if kind is Kind.ASSERTION:
        for node in [node for node in parts if node.kind in ("assert", "assertforall")][:1]:
            if node.kind == "assert":
                yield normalize(node[0], gap.env)
            else:
                head = node[0]
                matrix = op(head[2], "==>", node[1]) if head[2] else node[1]
                yield normalize(head.with_kids(head[0], head[1], matrix), gap.env)
    elif kind is Kind.TERMINATION and parts and parts[-1].kind in ("call", "method"):
        yield from _decreases(walk, parts[-1], gap)
    elif kind is Kind.ARITHMETIC and parts and parts[-1].kind in ("binary", "assign"):
        left, right = (walk.executor.spec(kid, path) for kid in parts[-1].kids)
        operator = parts[-1].text.removesuffix("=")
        types = (gap.env.type_of(kid[0] if kid.is_("unary", "*") else kid) for kid in parts[-1].kids)
        ty = next(
            (
                ty
                for ty in (*types, gap.env.type_of(left), gap.env.type_of(right))
                if ty.name[0] in "ui" and ty.is_integer and ty.name != "int"
            ),
            None,
        )
        if operator in "/%":
            yield op(right, "!=", number(0))
        elif ty and operator in "+-*":
            low = number(0) if ty.is_unsigned else var(f"{ty.name}::MIN")
            yield Node("chain", "<= <=", (low, op(left, operator, right), var(f"{ty.name}::MAX")))
    elif parts:
        for after in walk.executor.run([parts[-1]], path)[:1]:
            yield from (claim[-1] for claim in after.claims)
            yield from (
                between(number(0), access[1], length(access[0])) for access in after.accesses[-1:] if not after.claims
            )


def _decreases(walk: Walk, call: Node, gap: Gap) -> Iterator[Node]:
    """That a recursive call's measure is smaller, if it is one integer."""
    definitions = walk.executor.definitions
    callee = definitions.callee(call, gap.env)
    ours, theirs = (clauses(t.function.signature.specs, "decreases") if t else [] for t in (walk.target, callee))
    if callee and len(ours) == len(theirs) == 1 and gap.env.is_integer(ours[0]):
        after = definitions.at_call(theirs[0], callee, normalize(call, gap.env), gap.env)
        yield between(number(0), after, normalize(ours[0], gap.env))


def loop_openers(setting: Setting, walk: Walk) -> list[Step]:
    """Reveals and lemma calls for the start of the function, and of each loop's isolated body."""
    body, gaps = setting.target.function.body, walk.gaps()
    loops = [node for node in body.walk() if node.kind in LOOPS]
    anchors = [Anchor(body.start, _first_free_index(body)), *(Anchor(loop[2].start, 0) for loop in loops)]
    expander, steps = Expander(walk.ghosts.declarations), []
    for anchor in anchors if loops else ():
        if gap := gaps.get(anchor):
            facts = tuple(itertools.islice(gap.facts, _MOST_FACTS))
            goal = Goal(setting, gap.env, (), facts, 0, frozenset())
            leaves = (move for move in moves(goal, OPENERS) if not move.claim)
            steps += [step for step, _ in expander.steps(goal, anchor, None, leaves)][:_MOST_FACTS]
    return [replace(step, prior=step.prior * 0.7) for step in steps]
