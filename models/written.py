"""Examples from the proofs in source files. Each step's goal is read off the text around it, without Verus."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from verus_agent.agent.logic.terms import both, changed, conjuncts, negate, without_triggers
from verus_agent.agent.premises.lemma import head
from verus_agent.agent.tactics.statements import block, cut, under
from verus_agent.agent.trace import GoalRecord
from verus_agent.models.background import Background, readable_targets
from verus_agent.models.examples import Example, Origin
from verus_agent.models.prompts import Ask
from verus_agent.verus_adapter.crate import Target, is_admitted
from verus_agent.verus_adapter.steps import CLAUSES
from verus_agent.verus_adapter.strip import proof_spans
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.source import Source, Span
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import HOLE, LOOPS, NONE, Node, bound_names, clauses, names

_CLAUSES = tuple(role.value for role in CLAUSES)
_WHOLE = 2  # an `if` or a `match` with no more statements than this is one step


def examples(sources: Iterable[Source]) -> Iterator[Example]:
    """A function that assumes or admits anything teaches nothing."""
    targets = readable_targets(sources)
    background = Background(targets)
    for target in targets:
        try:
            if (spans := proof_spans(target)) and not is_admitted(target.function):
                yield from _Reader(background, target, Origin.of(target), spans).read()
        except ParseError:
            continue


@dataclass(frozen=True)
class _Point:
    claims: tuple[Node, ...]
    facts: tuple[Node, ...] = ()  # newest first
    variables: tuple[Node, ...] = ()  # binders

    def knowing(self, *facts: Node) -> _Point:
        parts = [part for fact in facts if fact for part in conjuncts(without_triggers(fact))]
        return replace(self, facts=(*reversed(parts), *self.facts))

    def forgetting(self, changed: Iterable[str]) -> _Point:
        gone = set(changed)
        return replace(self, facts=tuple(fact for fact in self.facts if not gone & names(fact)))

    def binding(self, *binders: Node) -> _Point:
        hidden = (name for binder in binders for name in bound_names(binder[0]))
        return replace(self.forgetting(hidden), variables=(*self.variables, *binders))

    def showing(self, claim: Node) -> _Point:
        return replace(self, claims=(without_triggers(claim),))

    def record(self) -> GoalRecord:
        types = {name: binder[1].text or "_" for binder in self.variables for name in bound_names(binder[0])}
        return GoalRecord("", [*map(show, self.claims)], [*map(show, self.facts)], types, "closed")


def _bare(node: Node) -> Node:
    return _bare(node[0]) if node.kind in ("statement", "attributed") else node


@dataclass(frozen=True)
class _Reader:
    background: Background
    target: Target
    origin: Origin
    spans: Sequence[Span]  # the proof text

    def read(self) -> Iterator[Example]:
        signature = self.target.function.signature
        start = _Point(tuple(clauses(signature.specs, "ensures")), (), signature.parameters)
        return self._block(self.target.function.body, start.knowing(*clauses(signature.specs, "requires")))

    def _is_proof(self, node: Node) -> bool:
        return any(span.start <= node.start < span.end for span in self.spans)

    def _block(self, body: Node, point: _Point) -> Iterator[Example]:
        for statement in body.kids if body.kind == "block" else (body,) * bool(body):
            yield from self._statement(_bare(statement), point)
            point = self._after(statement, point)

    def _after(self, statement: Node, point: _Point) -> _Point:
        node = _bare(statement)
        if node.kind == "assert":
            return point.knowing(node[0])
        if node.kind == "assertforall":
            matrix = Node("binary", "==>", (node[0][2], node[1])) if node[0][2] else node[1]
            return point.knowing(node[0].with_kids(node[0][0], node[0][1], matrix))
        if self.target.function.mode == "exec" and not self._is_proof(node):
            point = point.forgetting(changed(statement))
        if node.kind == "let":
            bound, value = bound_names(node[0]), node[2]
            point = point.binding(Node("binder", "", (node[0], node[1])))
            is_named = value and bound == [node[0].text.removeprefix("mut ")] and bound[0] not in names(value)
            return point.knowing(Node("binary", "==", (node[0][0], value))) if is_named else point
        if node.kind in LOOPS:
            left = negate(node[0]) if node.kind == "while" and node[0].kind != "iflet" else NONE
            return point.knowing(*clauses(node[1], "invariant", "ensures"), left)
        return point

    def _statement(self, node: Node, point: _Point) -> Iterator[Example]:
        is_proof = self._is_proof(node)
        if node.kind in LOOPS:
            yield from self._loop(node, point)
        elif node.kind == "block":
            yield from self._block(node, point)
        elif node.kind in ("if", "match"):
            count = sum(len(part.kids) for part in node.walk() if part.kind == "block")
            yield from self._step(node, point) if is_proof and 0 < count <= _WHOLE else self._branches(node, point)
        elif not is_proof:
            return
        elif node.is_("assert", ""):
            yield from self._step(cut(node[0]), point)
            yield from self._block(node[2], point.showing(node[0]))
        elif node.kind == "assertforall":
            yield from self._step(node.with_kids(node[0], node[1], block(HOLE)), point)
            yield from self._block(node[2], point.binding(*node[0][0].kids).knowing(node[0][2]).showing(node[1]))
        elif node.kind in ("call", "method", "macro"):
            yield from self._step(Node("statement", "", (node,)), point)
        elif node.kind in ("assert", "broadcast") or (node.kind == "let" and node[2].is_("quantifier", "choose")):
            yield from self._step(node, point)

    def _branches(self, node: Node, point: _Point) -> Iterator[Example]:
        if node.kind == "match":
            for arm in node.kids[1:]:
                inside = point.binding(Node("binder", "", (arm[0], NONE)))
                yield from self._block(arm[2], inside.knowing(Node("matches", "", (node[0], arm[0])), arm[1]))
            return
        test = Node("matches", "", (node[0][1], node[0][0])) if node[0].kind == "iflet" else node[0]
        for condition, branch in ((test, node[1]), (negate(test), node[2])):
            if self._is_proof(node) and branch.kids and point.claims:
                yield from self._step(under(condition, cut(both(point.claims))), point)
            yield from self._block(branch, point.knowing(condition))

    def _step(self, step: Node, point: _Point) -> Iterator[Example]:
        prompt = self.background.goal(self.target, point.record(), Ask.DECOMPOSE)
        yield Example(self.origin, prompt, show(step))
        called = {head(part[0]) for part in step.walk() if part.kind == "statement"}
        if any(lemma.partition("(")[0] in called for lemma in prompt.lemmas):
            yield Example(self.origin, replace(prompt, ask=Ask.RECOMBINE), show(step))

    def _loop(self, loop: Node, point: _Point) -> Iterator[Example]:
        opening, specs, body = loop.kids
        given = [(clause.text, claim) for clause in specs.kids if clause.text in _CLAUSES for claim in clause.kids]
        if written := [f"{keyword} {show(claim)}" for keyword, claim in given if self._is_proof(claim)]:
            mentioned = {name for _, claim in given for name in names(claim)}
            ghosts = [
                show(node)
                for node in self.target.function.body.walk()
                if node.is_("let", "ghost") and node.start < loop.start and self._is_proof(node)
                if mentioned.intersection(bound_names(node[0]))
            ]
            iterator = [f"iterator {opening[2].text}"] if loop.kind == "for" and opening[2] else []
            hidden = [*self.spans, *self._iterator_names()]
            prompt = self.background.loop(self.target, loop, hidden)
            yield Example(self.origin, prompt, "\n".join([*ghosts, *iterator, *written]))
        invariants = tuple(clauses(specs, "invariant", "invariant_except_break"))
        counter = [Node("binder", "", (opening[0], NONE))] if loop.kind == "for" else []
        inside = _Point(invariants, (), point.variables).binding(*counter)
        yield from self._block(body, inside.knowing(*invariants, opening if loop.kind == "while" else NONE))

    def _iterator_names(self) -> Iterator[Span]:
        """Each with its colon."""
        source = self.target.source
        for node in self.target.function.body.walk():
            if node.kind == "each" and node[2]:
                yield Span(source.path, node[2].start, source.text.index(b":", node[2].end) + 1)
