"""The allow-list of places: every stretch of a file that could have been inserted as proof text.

Each stretch is a whole syntactic unit, with its attributes, so taking it out leaves the rest parsed as it was.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from verus_agent.verus_adapter.syntax.items import Function, Item
from verus_agent.verus_adapter.syntax.tree import LOOPS, Node

_GHOST_CALLS = ("reveal", "reveal_with_fuel", "reveal_strlit", "hide")


class Form(Enum):
    PROOF = auto()  # ghost text, in `nodes`
    ATTRIBUTE = auto()
    ITEM = auto()


@dataclass(frozen=True)
class Insertion:
    start: int
    end: int
    form: Form = Form.PROOF
    nodes: tuple[Node, ...] = ()
    binds: tuple[str, ...] = ()  # names that it brings into the scope of what follows
    item: Item | None = None
    partner: int = 0  # for an opening brace, where its closing one stands
    is_value: bool = False  # of its block, which something uses


def in_item(item: Item) -> Iterator[Insertion]:
    if item.scope.in_macro or item.scope.machine:
        return
    yield Insertion(item.start, item.end, Form.ITEM, item=item)
    if isinstance(item, Function):
        for start, attribute in item.attribute_tokens:
            yield Insertion(start, attribute.end, Form.ATTRIBUTE)


def in_function(function: Function) -> Iterator[Insertion]:
    if function.is_invariant:
        return
    # Only the want of a measure keeps an inductive lemma from calling the generated axioms that rest on it.
    for clause in () if function.transition else function.signature.specs.kids:
        if clause.text == "decreases":
            yield Insertion(clause.start, clause.end, nodes=clause.kids)
        yield from _comma(clause)
    if function.body:
        walker = _Walker(function.scope.in_verus)
        yield from walker.visit(function.body, function.mode, not function.signature.result[1])


def _comma(clause: Node) -> Iterator[Insertion]:
    if clause.kids and clause[-1].end < clause.end:
        yield Insertion(clause.end - 1, clause.end)


def _clauses(specs: Node) -> Iterator[Insertion]:
    for clause in specs.kids:
        if clause.text in ("when", "via", "with"):
            continue
        yield Insertion(clause.start, clause.end, nodes=clause.kids)
        yield from _comma(clause)
        for index, claim in enumerate(clause.kids):
            # A claim goes together with exactly one comma, so that its neighbours stay apart.
            end = clause[index + 1].start if index + 1 < len(clause.kids) else clause.end
            if end > claim.end:
                yield Insertion(claim.start, end, nodes=(claim,))
            if index:
                yield Insertion(clause[index - 1].end, claim.end, nodes=(claim,))


def _ghost_in_declaration(statement: Node) -> bool:
    """`proof_decl!` leaves a macro call and a plain `let` executable while it verifies."""
    node = statement[0] if statement.kind == "statement" else statement
    return node.kind != "macro" and not node.is_("let", "")


def _declared(statement: Node) -> tuple[str, ...]:
    lets = statement.kids if statement.is_("block", "proof_decl!") else [statement]
    return tuple(name.text for let in lets if let.kind == "let" for name in let[0].kids)


@dataclass(frozen=True)
class _Walker:
    in_verus: bool

    def is_ghost(self, statement: Node, mode: str) -> bool:
        """Whether the compiler erases all of it."""
        node = statement
        while node.kind in ("statement", "attributed"):
            node = node[0]
        if mode == "proof" or node.is_("block", "proof!"):
            return True
        if node.is_("block", "proof_decl!"):
            return all(map(_ghost_in_declaration, node.kids))
        if not self.in_verus or mode == "spec":
            return self.in_verus and node.is_("block", "proof")
        return (
            node.is_("block", "proof")
            or node.is_("let", "ghost", "tracked")
            or node.kind in ("assert", "assertforall", "broadcast")
            or (node.kind == "call" and node[0].is_("name", *_GHOST_CALLS, "assume"))
        )

    def visit(self, node: Node, mode: str, unit: bool) -> Iterator[Insertion]:
        """`unit` says that nothing uses the node's value."""
        if node.kind == "block":
            yield from self._block(node, "proof" if node.text.startswith("proof") else mode, unit)
        elif node.kind in LOOPS:
            yield from self._loop(node, mode)
        elif node.kind == "assert":
            body = node[2]
            yield from _clauses(node[1])
            if body or node.text:
                yield Insertion(node[0].end, node.end, nodes=(node,))
            if body:
                yield from self.visit(body, "proof", True)
        elif node.kind == "assertforall":
            yield from self.visit(node[2], "proof", True)
        elif node.kind == "closure":
            if mode == "exec":
                yield from self.visit(node[3], mode, False)
        elif node.kind != "quantifier":
            yield from self._around(node, mode)
            for index, kid in enumerate(node.kids):
                is_branch = (node.kind in ("if", "match") and index > 0) or (node.kind, index) == ("arm", 2)
                yield from self.visit(kid, mode, node.kind == "statement" or (unit and is_branch))

    def _around(self, node: Node, mode: str) -> Iterator[Insertion]:
        if node.kind == "attributed" and node[0].kind in LOOPS:
            yield Insertion(node.start, node[0].start, Form.ATTRIBUTE)
        elif node.kind == "if" and node[2].kind == "block":
            if all(self.is_ghost(kid, mode) for kid in node[2].kids):
                yield Insertion(node[1].end, node.end, nodes=(node[2],))
        elif node.kind == "arm" and node[2].is_("block", "") and node[2].kids:
            *prelude, value = node[2].kids
            if value.kind not in ("statement", "let") and all(self.is_ghost(kid, mode) for kid in prelude):
                yield Insertion(node[2].start, node[2].start + 1, partner=node[2].end - 1)

    def _block(self, block: Node, mode: str, unit: bool) -> Iterator[Insertion]:
        in_declaration = block.text == "proof_decl!"
        ghost = [_ghost_in_declaration(kid) if in_declaration else self.is_ghost(kid, mode) for kid in block.kids]
        for index, statement in enumerate(block.kids):
            rest = block.kids[index + 1 :]
            if ghost[index]:
                is_value = not (unit or rest or statement.kind in ("statement", "let"))
                yield Insertion(
                    statement.start, statement.end, nodes=(statement,), binds=_declared(statement), is_value=is_value
                )
            if statement.kind == "statement":
                inner = statement[0]
                if inner.kind in ("assert", "assertforall"):
                    yield Insertion(inner.end, statement.end)
                elif (unit or inner.kind == "assign") and all(ghost[index + 1 :]):
                    yield Insertion(inner.end, rest[-1].end if rest else statement.end, nodes=rest)
            yield from self.visit(statement, mode, unit or bool(rest))

    def _loop(self, loop: Node, mode: str) -> Iterator[Insertion]:
        head, specs, body = loop.kids
        name = (head[2].text,) if head.kind == "each" and head[2] else ()
        if specs.text == "attribute":
            yield Insertion(specs.start, specs.end, nodes=specs.kids, binds=name)
        if name:
            yield Insertion(head[2].start, head[2].end, binds=name)
        if self.in_verus or specs.text:
            yield from _clauses(specs)
        yield from self.visit(head, mode, False)
        yield from self.visit(body, mode, True)
