"""Prints a tree on one line, with only the parentheses that it needs."""

from collections.abc import Iterable

from verus_agent.verus_adapter.syntax.precedence import BINARY, Level
from verus_agent.verus_adapter.syntax.tree import Node

_LEVELS = {
    "chain": Level.COMPARE, "iflet": Level.COMPARE, "range": Level.RANGE, "cast": Level.CAST, "is": Level.CAST,
    "matches": Level.CAST, "unary": Level.PREFIX, "trigger": Level.PREFIX, "attributed": Level.PREFIX,
    "quantifier": Level.CLOSURE, "closure": Level.CLOSURE, "jump": Level.CLOSURE, "assert": Level.CLOSURE,
    # Legal bare in most places, but not at the start of a statement, a clause or a condition.
    "if": Level.CLOSURE, "match": Level.CLOSURE, "block": Level.LOWEST, "struct": Level.LOWEST,
}  # fmt: skip


def level_of(node: Node) -> Level:
    return BINARY[node.text] if node.kind in ("binary", "assign") else _LEVELS.get(node.kind, Level.POSTFIX)


def show(node: Node, at_least: Level = Level.LOWEST) -> str:
    text = _bare(node)
    return f"({text})" if level_of(node) < at_least else text


def _commas(nodes: Iterable[Node]) -> str:
    return ", ".join(map(show, nodes))


def _optional(prefix: str, node: Node) -> str:
    return prefix + show(node) if node else ""


def _operand(node: Node, level: int, following: str) -> str:
    # After a cast, `<` would open generic arguments.
    text, last = show(node, Level(level)), node
    while last.kind in ("binary", "unary", "trigger"):
        last = last[-1]
    return f"({text})" if last.kind == "cast" and following in ("<", "<<") and text[-1] != ")" else text


def operands(node: Node) -> tuple[str, str]:
    """The two sides of a binary operator, each parenthesised if it must be."""
    level = BINARY[node.text]
    to_the_right = level in (Level.IMPLIES, Level.ASSIGN)
    left = _operand(node[0], level + (to_the_right or level in (Level.COMPARE, Level.IFF)), node.text)
    first = node[1]
    while first.is_("binary", "==>", "&&"):
        first = first[0]
    binds = first.kind == "matches" and first is not node[1]  # Verus then wants the extent of its scope shown
    return left, show(node[1], Level.POSTFIX if binds else Level(level + (not to_the_right)))


def quantifier_head(node: Node) -> str:
    return f"{node.text}{show(node[0])}{show(node[1])}"


def _bare(node: Node) -> str:
    text, kids = node.text, node.kids
    match node.kind:
        case "binary" | "assign":
            return f" {text} ".join(operands(node))
        case "chain":
            ops = [*text.split(), ""]
            parts = (f"{_operand(kid, Level.BIT_OR, op)} {op}" for kid, op in zip(kids, ops, strict=True))
            return " ".join(parts).rstrip()
        case "unary":
            gap = " " if text == "&" and kids[0].is_("unary", "&", "&mut ") else ""
            return text + gap + show(kids[0], Level.PREFIX)
        case "trigger":
            return "#[trigger] " + show(kids[0], Level.POSTFIX)
        case "attributed":
            return f"{text if text.startswith('#') else f'#[{text}]'} {show(kids[0], Level.PREFIX)}"
        case "cast":
            return f"{show(kids[0], Level.CAST)} as {text}"
        case "is":
            return f"{show(kids[0], Level.PREFIX)} {text}"
        case "matches":
            return f"{show(kids[0], Level.PREFIX)} matches {show(kids[1])}"
        case "range":
            return text.join(show(kid, Level.IFF) for kid in kids)
        case "call":
            callee = show(kids[0], Level.POSTFIX)
            return f"{f'({callee})' if kids[0].kind == 'field' else callee}({_commas(kids[1:])})"
        case "method":
            return f"{show(kids[0], Level.POSTFIX)}.{text}({_commas(kids[1:])})"
        case "index":
            return f"{show(kids[0], Level.POSTFIX)}[{show(kids[1])}]"
        case "field" | "arrow" | "view" | "try":
            mark = {"field": ".", "arrow": "->", "view": "@", "try": "?"}[node.kind]
            owner = show(kids[0], Level.POSTFIX)
            return (f"({owner})" if kids[0].kind == "arrow" and text[:1].isdigit() else owner) + mark + text
        case "tuple":
            return f"({_commas(kids)}{',' if len(kids) == 1 else ''})"
        case "array":
            return f"[{_commas(kids)}]"
        case "invoke":
            return f"{text[:-1]}{_commas(kids)}{text[-1]}"
        case "repeat":
            return f"[{show(kids[0])}; {show(kids[1])}]"
        case "struct":
            return f"{text} {{ {_commas(kids)} }}"
        case "init":
            return f"{text}{'' if text == '..' else ': '}{show(kids[0])}"
        case "binders":
            return f"|{_commas(kids)}|"
        case "binder":
            return show(kids[0]) + _optional(": ", kids[1])
        case "triggers":
            return "".join(f" #![{f'{kid.text} {_commas(kid.kids)}'.strip()}]" for kid in kids)
        case "quantifier":
            return f"{quantifier_head(node)} {show(kids[2])}"
        case "closure":
            return f"{text} {show(kids[0])}{_optional(' -> ', kids[1])}{show(kids[2])} {show(kids[3])}".lstrip()
        case _:
            return _control(node)


def _control(node: Node) -> str:
    text, kids = node.text, node.kids
    match node.kind:
        case "if":
            return f"if {show(kids[0], Level.ASSIGN)} {show(kids[1])}{_optional(' else ', kids[2])}"
        case "iflet":
            return f"let {show(kids[0])} = {show(kids[1], Level.COMPARE)}"
        case "match":
            return f"match {show(kids[0], Level.ASSIGN)} {{ {_commas(kids[1:])} }}"
        case "arm":
            return f"{show(kids[0])}{_optional(' if ', kids[1])} => {show(kids[2])}"
        case "block":
            return " ".join([text, "{", *map(show, kids), "}"]).lstrip()
        case "statement":
            return show(kids[0]) + ";"
        case "let":
            rest = _optional(": ", kids[1]) + _optional(" = ", kids[2]) + _optional(" else ", kids[3])
            return f"let {text + ' ' if text else ''}{show(kids[0])}{rest};"
        case "while" | "loop" | "for":
            head = f"{node.kind} {show(kids[0], Level.ASSIGN)}".rstrip()
            return f"{text + ': ' if text else ''}{head}{show(kids[1])} {show(kids[2])}"
        case "each":
            return f"{show(kids[0])} in {kids[2].text + ': ' if kids[2] else ''}{show(kids[1], Level.ASSIGN)}"
        case "specs":
            return "".join(" " + show(kid) for kid in kids)
        case "clause":
            return f"{text} {' '.join(show(kid, Level.CLOSURE) + ',' for kid in kids)}"
        case "assert":
            by = f" by ({text}){show(kids[1])}" if text else " by" if kids[2] else ""
            return f"assert({show(kids[0])}){by}{_optional(' ', kids[2])}"
        case "assertforall":
            premise = f" {show(kids[0][2])} implies" if kids[0][2] else ""
            return f"assert {quantifier_head(kids[0])}{premise} {show(kids[1])} by {show(kids[2])}"
        case "jump":
            return " ".join([text, *map(show, kids)])
        case _:
            return text
