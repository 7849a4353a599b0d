"""Breaks proof text into lines, after verusfmt. Each leading tab stands for one level of indentation."""

from verus_agent.verus_adapter.syntax.precedence import Level
from verus_agent.verus_adapter.syntax.printer import operands, quantifier_head, show
from verus_agent.verus_adapter.syntax.tree import HOLE, NONE, Node

WIDTH = 100
_TAB = 4


def _fits(text: str, depth: int) -> bool:
    return depth * _TAB + len(text) <= WIDTH


def indented(lines: list[str]) -> list[str]:
    return ["\t" + line for line in lines]


def wrap(node: Node, depth: int, before: str = "", after: str = "") -> list[str]:
    """An expression between two pieces of text, broken after a binder or before an operator if too long."""
    line = before + show(node) + after
    if _fits(line, depth):
        return [line]
    if node.kind == "quantifier":
        return [before + quantifier_head(node), *indented(wrap(node[2], depth + 1, "", after))]
    lines = [before]
    for part in _parts(node):
        if len(lines[-1]) > len(before) * (len(lines) == 1):
            if _fits(f"{lines[-1]} {part}{after}", depth + (len(lines) > 1)):
                part = " " + part
            else:
                lines.append("")
        lines[-1] += part
    lines[-1] += after
    return [lines[0], *indented(lines[1:])]


def _parts(node: Node) -> list[str]:
    """The text, cut before each operator that no bracket encloses."""
    if node.kind != "binary":
        return [show(node)]
    sides = zip(node.kids, operands(node), strict=True)
    left, right = (_parts(kid) if text == show(kid) else [text] for kid, text in sides)
    return [*left, f"{node.text} {right[0]}", *right[1:]]


def clause_lines(claim: Node, depth: int) -> list[str]:
    if claim.kind in ("block", "struct"):
        return [show(claim, Level.CLOSURE) + ","]
    return wrap(claim, depth, after=",")


def without_hole(node: Node) -> Node:
    """The statement as it reads with nothing inside."""
    if node.kind == "assert" and node[2].kids == (HOLE,):
        return node.with_kids(node[0], node[1], NONE)
    kept = (without_hole(kid) for kid in node.kids if kid != HOLE)
    return node.with_kids(*kept) if node.kind in ("block", "if", "assert", "assertforall") else node


def statement_lines(node: Node, depth: int) -> list[str]:
    """A proof statement, with each of its blocks opened out."""

    def block(head: list[str], body: Node) -> list[str]:
        if not body.kids:
            return [*head[:-1], head[-1] + " {}"]
        inner = [line for kid in body.kids for line in statement_lines(kid, depth + 1)]
        return [*head[:-1], head[-1] + " {", *indented(inner), "}"]

    if node.kind == "statement" and node[0].kind in ("assert", "assertforall"):
        return statement_lines(node[0], depth)
    if node.kind == "assert":
        claim, specs, body = node.kids
        prover = f" by ({node.text})" if node.text else " by" if body else ""
        lines = wrap(claim, depth, "assert(", ")" + prover + ("" if body or specs.kids else ";"))
        for clause in specs.kids:
            claims = [line for claim in clause.kids for line in clause_lines(claim, depth + 2)]
            lines += indented([clause.text, *indented(claims)])
        if specs.kids:
            lines.append("" if body else ";")
        return block(lines, body) if body else lines
    if node.kind == "assertforall":
        head, premise = f"assert {quantifier_head(node[0])} ", node[0][2]
        lines = wrap(premise, depth, head, " implies ") if premise else [head]
        if not _fits(lines[-1] + show(node[1]) + " by {", depth):
            lines = [*lines[:-1], lines[-1].rstrip(), "\t"]
        return block([*lines[:-1], *wrap(node[1], depth, lines[-1], " by")], node[2])
    if node.kind == "if":
        lines = block([f"if {show(node[0], Level.ASSIGN)}"], node[1])
        return block([*lines[:-1], lines[-1] + " else"], node[2]) if node[2].kind == "block" else lines
    if node.is_("block", ""):
        return [line.removeprefix(" ") for line in block([""], node)]
    if node.kind == "let" and node[2]:
        head = show(node.with_kids(node[0], node[1], NONE, node[3])).removesuffix(";")
        return wrap(node[2], depth, head + " = ", ";")
    return wrap(node[0], depth, after=";") if node.kind == "statement" else [show(node)]
