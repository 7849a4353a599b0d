"""Walks a function from the top, carrying facts forward and goals back, and asks the tactics at each loop."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.logic.elaborate import elaborate, normalize
from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import UNKNOWN, both, implies, length, negate, old, op, root, substitute, var, view
from verus_agent.agent.logic.translate import promises
from verus_agent.agent.loops.execution import Executor, Path
from verus_agent.agent.loops.facts import CERTAIN, Facts
from verus_agent.agent.loops.ghosts import Ghosts
from verus_agent.agent.loops.placement import Placement
from verus_agent.agent.loops.shape import Shape
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.agent.refuting.observation import Observer
from verus_agent.agent.tactics.measures import recursion_measures
from verus_agent.agent.tactics.schedule import invariants
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.syntax.tree import LOOPS, NONE, Node, bound_names, clauses
from verus_agent.verus_adapter.ty import OPAQUE

_WORTH_CARRYING = 0.4


@dataclass(frozen=True)
class _Point:
    env: Env
    facts: Facts


@dataclass(frozen=True)
class Gap:
    """A place between statements."""

    env: Env
    facts: Facts
    statement: Node  # the next one, or NONE


def gap_before(gaps: Mapping[Anchor, Gap], offset: int) -> Anchor | None:
    """The one before the innermost statement that holds this byte."""
    holders = (anchor for anchor, gap in gaps.items() if gap.statement.start <= offset < gap.statement.end)
    return max(holders, key=lambda anchor: gaps[anchor].statement.start, default=None)


@dataclass(frozen=True)
class _Ahead:
    """The code that follows a point, up to the end of the function or of the innermost loop's body."""

    statements: tuple[Node, ...] = ()
    loop: Site | None = None
    invariants: tuple[Node, ...] = ()


class Walk:
    def __init__(self, target: Target, definitions: Definitions, observer: Observer | None = None) -> None:
        """With an observer, no guess that was false on a small input is proposed."""
        self._observer, self._false = observer, dict[Step, Kind]()
        self.target, self._definitions = target, definitions
        self.executor = Executor(definitions, definitions.program.locals(target))
        self._guesses: dict[Step, Guess] = {}
        self._elaborated: dict[tuple[int, Anchor, Node], Node | None] = {}
        self._refuted: Mapping[Step, Kind] = {}
        self._granted: Collection[Step] = ()
        self.ghosts = Ghosts(target)
        self.shapes: dict[Anchor, Shape] = {}
        self._gaps: dict[Anchor, Gap] | None = None
        self._steps: list[Step] = []
        self._post: list[Node] = []
        self._result = var(target.function.signature.result[0].text or "result")

    def propose(self, refuted: Mapping[Step, Kind]) -> list[Step]:
        """Candidates for every loop. What an earlier attempt refuted is material for stronger ones."""
        self._refuted, self._steps = refuted, []
        self._visit(self.target.function.body, self._start(), _Ahead())
        return list(dict.fromkeys([*self._steps, *self._own_measures()]))

    def _own_measures(self) -> list[Step]:
        """For a function that calls itself and does not say why that ends."""
        function, env = self.target.function, self._definitions.env(self.target)
        if self._definitions.contract(self.target, "decreases") or function.may_diverge:
            return []
        if not any(
            self._definitions.callee(node, env) == self.target
            for node in function.body.walk()
            if node.kind in ("call", "method") and function.name in (node.text or node[0].text)
        ):
            return []
        typed = (
            (elaborate(measure, env), prior) for measure, prior in recursion_measures(function.parameter_names, env)
        )
        return [
            Step(Role.DECREASES, Anchor(function.start), code, (), "measures", prior) for code, prior in typed if code
        ]

    def gaps(self, granted: Collection[Step] = ()) -> dict[Anchor, Gap]:
        """What is in scope and known before each statement, with these invariants taken for true."""
        self._granted = granted
        self._gaps = gaps = dict[Anchor, Gap]()
        self.propose(self._refuted)
        self._gaps = None
        return gaps

    def _matters(self, node: Node) -> bool:
        """Whether the walk must go inside, rather than pass it in one step."""
        if node.kind in ("assert", "assertforall") or (node.kind == "statement" and node[0].kind == "assert"):
            return False
        if self._gaps is not None and (node[0] if node.kind == "statement" else node).kind in ("block", "if", "match"):
            return True
        return any(part.kind in LOOPS for part in node.walk())

    def _start(self) -> _Point:
        target, env = self.target, self._definitions.env(self.target)
        borrowed = [name for name in target.function.parameter_names if old(name).text in env.variables]
        current = {old(name): var(name) for name in borrowed}
        given = [normalize(claim, env) for claim in self._definitions.contract(target, "requires")]
        given = [claim.replace(current) for claim in given]
        facts = Facts().knowing(given).knowing(c for name in borrowed for c in _unchanged(var(name), old(name), env))
        with_result = env.bind({self._result.text: self._definitions.program.result(target)})
        self._post = [normalize(claim, with_result) for claim in self._definitions.contract(target, "ensures")]
        returned = self._definitions.contract(target, "returns")
        self._post += (op(self._result, "==", normalize(value, env)) for value in returned)
        entry = {var(name): old(name) for name in borrowed}
        for binder, name in zip(target.function.signature.parameters, target.function.parameter_names, strict=True):
            if binder[0].text.startswith("mut ") or name in self.ghosts.shadowed:
                # A postcondition means the parameter's first value, which the body can lose sight of.
                copy, env = self.ghosts.snapshot(var(name), Anchor(target.function.body.start, 0), env, whole=True)
                entry[var(name)] = copy
                self._post = [substitute(claim, {var(name): copy}) for claim in self._post]
                facts = facts.knowing([op(var(name), "==", copy)])
        return _Point(env, facts.adding((claim.replace(entry), 0.6) for claim in given))

    def _visit(self, node: Node, point: _Point, ahead: _Ahead, gap: Anchor | None = None) -> _Point:
        """`gap` is just before the statement that holds the node."""
        if not self._matters(node):
            return self._straight(node, point)
        if node.kind == "block":
            inside = point
            for index, statement in enumerate((*node.kids, NONE)):
                if self._gaps is not None:
                    self._gaps[Anchor(node.start, index)] = Gap(inside.env, inside.facts, statement)
                rest = replace(ahead, statements=(*node.kids[index + 1 :], *ahead.statements))
                inside = self._visit(statement, inside, rest, Anchor(node.start, index))
            if node.text == "proof_decl!":
                return inside
            return _Point(point.env, inside.facts.forgetting(inside.env.variables.keys() - point.env.variables))
        if node.kind in LOOPS and gap:
            return self._loop(node, point, ahead, gap)
        if node.kind in ("if", "match"):
            start = Path(point.env)
            if node.kind == "if":
                ways = list(zip(self.executor.branches(node[0], start), node.kids[1:], strict=True))
            else:
                ways = self.executor.arms(node, start)
            facts = Facts()
            for path, body in ways:
                end = self._visit(body, _Point(path.env, point.facts.after(path)), ahead, gap)
                facts = facts.joined(end.facts.forgetting(path.declared))
            return _Point(point.env, facts)
        inner = point
        if node.kind == "closure":
            inner, ahead = _Point(point.env.inside(node[0]), Facts()), _Ahead()
        for kid in node.kids:
            inner = self._visit(kid, inner, ahead, gap) if self._matters(kid) else inner
        if node.kind == "let":
            path = self.executor.declare(node[0], UNKNOWN, Path(inner.env), node[1])
            return _Point(path.env, inner.facts.after(path))
        return point if node.kind == "closure" else inner

    def _straight(self, node: Node, point: _Point) -> _Point:
        paths = [path for path in self.executor.run([node] if node else [], Path(point.env)) if not path.jump]
        facts = Facts()
        for path in paths:
            facts = facts.joined(point.facts.after(path))
        if len(paths) > 1:  # a condition that only some ways through have met is not worth a candidate
            shared = set.intersection(*(set(path.conditions) for path in paths)) | set(point.facts.priors)
            tested = {condition for path in paths for condition in path.conditions} - shared
            facts = Facts({claim: prior for claim, prior in facts.priors.items() if claim not in tested})
        env = paths[0].env if paths else point.env
        inner = node[0] if node.kind == "statement" else node
        if inner.kind == "assert":
            facts = facts.knowing([normalize(inner[0], env)])
        call = inner[2] if inner.kind == "let" else inner[1] if inner.is_("assign", "=") else inner
        if call.kind in ("call", "method"):
            held = bound_names(inner[0]) if inner.kind == "let" else []
            result = var(held[0]) if len(held) == 1 else inner[0] if inner.kind == "assign" else UNKNOWN
            facts = facts.knowing(promises(call, result, point.env, self._definitions))
        self.ghosts.note(inner, env)
        return _Point(env, facts)

    def _loop(self, node: Node, point: _Point, ahead: _Ahead, gap: Anchor) -> _Point:
        shape = self.shapes[Anchor(node.start)] = Shape.of(node, point.env, self.executor)
        snapshots: dict[str, Node] = {}
        env = shape.env

        def snapshot(place: Node) -> Node:
            nonlocal env
            origin = old(root(place).text)
            if op(view(place), "==", view(place).replace({root(place): origin})) in point.facts.priors:
                return place.replace({root(place): origin})
            for source in point.facts.values(view(place)):  # it was moved or cloned from there
                if source.kind == "view" and source[0].kind == "name" and not shape.varies(source):
                    return source
            name, env = self.ghosts.snapshot(place, gap, env)
            snapshots[name.text] = place
            return name

        returns = [path for path in shape.exits if path.jump == "return"]
        early = [*self._claims(shape.paths), *(goal for path in returns for goal in self._at_exit(path))]
        refuted = [
            (self._guesses[step], kind)
            for step, kind in (self._false | {**self._refuted}).items()
            if step.anchor == Anchor(node.start) and step in self._guesses
        ]
        site = Site(
            shape,
            point.facts,
            self._goals(point.env, ahead),
            early,
            ahead.loop,
            self._definitions,
            snapshot,
            refuted,
            bool(self._observer and self._observer.has_seen(node)),
        )
        guesses = invariants(site)
        placement = Placement(self.target, site, env, self.ghosts, gap, self._elaborated)
        written = placement.written(guesses)
        if self._observer:
            self._false |= {step: kind for step in written if (kind := self._observer.refutation(step))}
        placed = placement.invariants({step: guess for step, guess in written.items() if step not in self._false})
        self._guesses.update(written | placed)
        kept = dict(guess for step, guess in placed.items() if self._gaps is None or step not in self._refuted)
        existing = [normalize(claim, env) for claim in clauses(node[1], "invariant", "invariant_except_break")]
        existing += (guess[0] for step, guess in placed.items() if self._gaps is not None and step in self._granted)
        inside = Facts().adding(item for item in kept.items() if item[1] >= _WORTH_CARRYING).knowing(existing)
        self._steps += [*placed, *placement.others([*kept, *existing])]
        if self._matters(node[2]):
            start = _Point(shape.entry.env.bind(env.variables), inside.knowing(shape.guard).after(shape.entry))
            own = (claim for claim in inside if shape.varies(claim) and inside.priors[claim] >= 0.6)
            self._visit(node[2], start, _Ahead((), site, tuple(own)))
        local = shape.env.variables.keys() - point.env.variables
        after = point.env.bind({name: ty for name, ty in env.variables.items() if name not in local})
        return _Point(after, _leaving(site, inside).forgetting(local))

    def _goals(self, env: Env, ahead: _Ahead) -> list[Node]:
        paths = replace(self.executor, skips_loops=True).run(ahead.statements, Path(env))
        goals = self._claims(paths)
        for path in paths:
            if path.jump == "return" or ahead.loop is None:
                goals += self._at_exit(path)
            elif ahead.loop.shape.continues(path):
                if counter := ahead.loop.shape.iteration:
                    path = path.setting(counter.term, op(counter.term, "+", Node("literal", "1")))
                goals += (path.read(claim) for claim in ahead.invariants)
        return list(dict.fromkeys([*goals, *(ahead.loop.goals if ahead.loop else ())]))

    def postconditions(self, path: Path) -> list[Node]:
        """In terms of the state before a path that leaves the function."""
        result = path.result or UNKNOWN
        ending = replace(path, values={**{p: path.values[p] for p in path.changed}, self._result: result})
        return [ending.read(claim) for claim in self._post]

    def _at_exit(self, path: Path) -> list[Node]:
        claims = self.postconditions(path)
        return claims + [implies(both(path.conditions), claim) for claim in claims if len(path.conditions) == 1]

    @staticmethod
    def _claims(paths: Sequence[Path]) -> list[Node]:
        return list(dict.fromkeys(claim[-1] for path in paths for claim in path.claims))


def _unchanged(now: Node, then: Node, env: Env, depth: int = 2) -> list[Node]:
    ty = env.type_of(now)
    if ty.element != OPAQUE:
        return [op(length(now), "==", length(then)), op(view(now), "==", view(then))]
    deref = [Node("unary", "*", (side,)) if side.kind == "name" else side for side in (now, then)]
    parts = env.program.fields(ty) if depth else {}
    fields = ((Node("field", name, (now,)), Node("field", name, (then,))) for name in parts)
    return [op(deref[0], "==", deref[1]), *(c for pair in fields for c in _unchanged(*pair, env, depth - 1))]


def _leaving(site: Site, inside: Facts) -> Facts:
    """What a later loop may want to know of this one."""
    shape, refuted = site.shape, {claim for (claim, _), _ in site.refuted}
    facts = Facts({claim: prior for claim, prior in site.facts.priors.items() if not shape.varies(claim)})
    ends = {counter.term: counter.stop for counter in site.counters if counter.stop and site.is_fixed(counter.stop)}
    for claim, prior in inside.priors.items():
        if shape.varies(claim):
            # A fact that merely held before a loop that writes to its subject is probably out of date.
            stale = claim in site.facts.priors and (claim.kind == "quantifier" or claim.text == "==")
            wishful = claim in site.goals or claim in refuted
            prior *= 0.6 if stale or wishful else 0.95
            facts = facts.adding([(simplify(substitute(claim, ends)), prior)])
            if shape.breaks or len(shape.guard) > 1:
                facts = facts.adding([(claim, prior)])
    if not shape.breaks:
        facts = facts.adding([(negate(both(shape.guard)), 0.5)])
        facts = facts.adding((op(term, "==", end), CERTAIN) for term, end in ends.items() if len(shape.guard) == 1)
    return facts
