"""Names a goal by what it says, whatever its variables are called and however it is laid out."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from verus_agent.verus_adapter.syntax.tree import Node, bound_names
from verus_agent.verus_adapter.ty import Ty


@dataclass(frozen=True)
class Fingerprint:
    digest: str  # the same in every process
    variables: tuple[str, ...]  # the free ones, in an order in which those of equal goals correspond


def fingerprint(claims: Sequence[Node], facts: Sequence[Node], types: Mapping[str, Ty]) -> Fingerprint:
    words: list[str] = []
    free: dict[str, int] = {}

    def visit(node: Node, bound: tuple[str, ...]) -> None:
        if node.kind in ("quantifier", "closure"):
            bound = (*bound_names(node[0]), *bound)
        if node.kind == "trigger":
            visit(node[0], bound)
        elif node.kind == "name" and node.text in bound:
            words.append(f"bound {bound.index(node.text)}")
        elif node.kind == "name" and node.text in types:
            words.append(f"free {free.setdefault(node.text, len(free))} {types[node.text]}")
        elif node.kind != "triggers":
            is_variable = node.kind == "pattern" and node.text in bound
            words.append(f"{node.kind} {len(node.kids)} {'' if is_variable else node.text}")
            for kid in node.kids:
                visit(kid, bound)

    visit(Node("goal", str(len(claims)), (*claims, *facts)), ())
    return Fingerprint(hashlib.sha256("\0".join(words).encode()).hexdigest()[:16], tuple(free))
