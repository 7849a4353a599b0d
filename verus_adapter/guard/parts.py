"""The allow-list for repairing and shrinking: the parts of an existing proof that may go.

Each is text that the guard would let a prover insert. What a function promises or assumes is never one.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.cutting import among, cuts, vanishes
from verus_agent.verus_adapter.edits import Edit, Patch
from verus_agent.verus_adapter.guard.insertions import Insertion, in_function
from verus_agent.verus_adapter.guard.violation import Reason, Violation
from verus_agent.verus_adapter.roles import ASSUMING
from verus_agent.verus_adapter.strip import HEADERS, has_own_proof, words_left
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.syntax.tokens import ParseError, flatten
from verus_agent.verus_adapter.syntax.tree import LOOPS, Node, clauses

ASSERTS = ("assert", "assertforall")
_STAYING = {*ASSUMING, *HEADERS, "returns", "hide"}


class Sort(Enum):
    CLAIM = auto()  # one of a loop's
    MEASURE = auto()  # a whole `decreases` clause
    STATEMENT = auto()
    BINDING = auto()  # a statement that declares variables


@dataclass(frozen=True)
class Part:
    span: Span
    sort: Sort
    node: Node = field(compare=False)
    parent: Part | None = field(compare=False)  # the innermost part around it
    in_proof: bool = field(compare=False)  # and not in executable code
    binds: tuple[str, ...] = field(default=(), compare=False)

    def holds(self, span: Span) -> bool:
        return span.path == self.span.path and self.span.start <= span.start < self.span.end


def parts_of(target: Target) -> list[Part]:
    """In order, each before those inside it."""
    try:
        return list(_Finder(target).parts()) if has_own_proof(target) else []
    except ParseError:
        return []


def innermost(parts: Sequence[Part], span: Span) -> Part | None:
    return next((part for part in reversed(parts) if part.holds(span)), None)


class _Finder:
    def __init__(self, target: Target) -> None:
        self._path, self._function = target.source.path, (function := target.function)
        self._insertions: dict[tuple[int, int], Insertion] = {}
        for found in in_function(function):
            if found.nodes:
                self._insertions.setdefault((found.start, found.end), found)
        promises = function.transition or clauses(function.signature.specs, "ensures", "returns")
        words = {token.text for token in flatten(function.tokens)}
        self._asserts_specify = not promises and "assert" in words
        self._has_tracked = not words.isdisjoint(("tracked", "Tracked"))

    def parts(self) -> Iterator[Part]:
        specs = self._function.signature.specs
        if not any(clause.text in ("when", "via") for clause in specs.kids):
            yield from self._clauses(specs)
        yield from self._inside(self._function.body, None, self._function.mode == "proof")

    def _part(self, node: Node, sort: Sort, parent: Part | None, in_proof: bool, binds: tuple[str, ...] = ()) -> Part:
        return Part(Span(self._path, node.start, node.end), sort, node, parent, in_proof, binds)

    def _clauses(self, specs: Node) -> Iterator[Part]:
        """Where a measure is optional, Verus would not miss it."""
        for clause in (clause for clause in specs.kids if (clause.start, clause.end) in self._insertions):
            if clause.text != "decreases":
                yield from (self._part(claim, Sort.CLAIM, None, in_proof=True) for claim in clause.kids)
            elif not self._function.may_diverge:
                yield self._part(clause, Sort.MEASURE, None, in_proof=True)

    def _inside(self, node: Node, parent: Part | None, in_proof: bool) -> Iterator[Part]:
        if node.is_("block", "proof_decl!") or (node.kind == "assert" and node.text):
            return
        in_proof = in_proof or node.kind in ASSERTS or node.is_("block", "proof", "proof!")
        if node.kind in LOOPS:
            yield from self._clauses(node[1])
        for kid in node.kids:
            part, found = None, self._insertions.get((kid.start, kid.end)) if node.kind == "block" else None
            if found and not found.is_value and not any(map(self._stays, kid.walk())):
                sort = Sort.BINDING if found.binds or kid.kind in ("let", "attributed") else Sort.STATEMENT
                yield (part := self._part(kid, sort, parent, in_proof, found.binds))
            yield from self._inside(kid, part or parent, in_proof)

    def _stays(self, node: Node) -> bool:
        """Without `ensures`, the asserts are the specification; and so is whatever could change what they say."""
        if node.kind == "item" or (node.kind == "call" and node[0].text.rpartition("::")[2] in _STAYING):
            return True
        changes = node.kind in (*ASSERTS, "let", "assign", "jump", "macro") or node.is_("unary", "&mut ")
        return self._asserts_specify and (changes or self._has_tracked)


def unneeded_bindings(target: Target, going: Collection[Part]) -> list[Part]:
    """Those that nothing would name any more."""
    found: list[Part] = []
    for part in reversed(parts_of(target)):
        if part.binds and part not in going and _named_after(target, part, [*going, *found]).isdisjoint(part.binds):
            found.append(part)
    return found


def removal(target: Target, going: Collection[Part], *, comments_stay: bool = True) -> list[Edit]:
    """Raises `Violation` if a variable would go while text that may name it stays."""
    for part in set(going).difference(parts_of(target)):
        raise Violation(Reason.PROOF, part.span, "it is no proof text that may go")
    for part in (part for part in going if part.binds):
        if left := sorted(_named_after(target, part, going).intersection(part.binds)):
            raise Violation(Reason.CAPTURE, part.span, f"`{left[0]}`")
    goes, proof_text = among(part.node for part in going), {(f.start, f.end) for f in in_function(target.function)}
    branches = (node for node in target.function.body.walk() if node.kind == "if" and node[2].kids)
    emptied = [
        node[2]
        for node in branches
        if (node[1].end, node.end) in proof_text and all(vanishes(kid, goes) for kid in node[2].kids)
    ]
    nodes = itertools.chain((part.node for part in going), emptied)
    return list(cuts(target, among(nodes), comments_stay=comments_stay))


def _named_after(target: Target, binding: Part, going: Collection[Part]) -> set[str]:
    """In the rest of its block."""
    body, start = target.function.body, binding.span.start
    block = [node for node in body.walk() if node.kind == "block" and node.start < start < node.end][-1]
    tokens = [token for token in flatten(target.function.tokens[-1:]) if token.start < block.end]
    return words_left(tokens, [part.span for part in going], binding.span.end)


def without_parts(crate: Crate, going: Collection[Part], *, comments_stay: bool = True) -> dict[Path, bytes]:
    """The files that change. Raises `Violation`."""
    owned = defaultdict(list)
    for part in going:
        owned[crate.target_at(part.span)].append(part)
    removals = (removal(target, own, comments_stay=comments_stay) for target, own in owned.items() if target)
    return Patch(crate.sources, [edit for edits in removals for edit in edits]).texts
