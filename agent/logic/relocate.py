"""Respells part of a function for another module, which need not import the same names."""

import re

from verus_agent.agent.logic.terms import var
from verus_agent.verus_adapter import vir
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.syntax.tree import Node

_TYPE = re.compile(r"(?<![\w:])(?:[a-z_]\w*::)*([A-Z]\w*)")


def relocated(text: Node, callee: Target, entry: vir.Entry, program: Program, module: str) -> Node:
    reached = [target for path in vir.functions_in(entry.text) if (target := program.targets.get(path))]
    free = {target.function.name: target for target in reached if not target.function.scope.owner}
    own = entry.path.partition("::")[0] + "::"
    constants = {p.rpartition("::")[2]: p.removeprefix(own) for p in vir.functions_in(entry.text) if p.startswith(own)}
    paths = (path.partition("::") for path in dict.fromkeys(vir.datatypes_in(entry.text)))
    homes: dict[str, list[str]] = {}
    for path in (path for owner, _, path in paths if f"{owner}::" == own):
        homes.setdefault(path.rpartition("::")[2], []).append(path)
    for scope in (target.function.scope for target in (callee, *reached)):
        if scope.container == "impl":  # a type that only a path mentions is not in the log
            homes.setdefault(scope.owner, ["::".join((*scope.module, scope.owner))])

    def spelled(found: re.Match[str]) -> str:
        """Of namesakes, the one that the written path ends in, or else the nearest."""
        is_self = found[0] == "Self" and found.string.startswith("::", found.end())
        written = callee.function.scope.owner if is_self else found[0].removeprefix("crate::").removeprefix("super::")
        options = sorted(
            homes.get(written.rpartition("::")[2], ()),
            key=lambda path: (not f"::{path}".endswith(f"::{written}"), path.rpartition("::")[0] != entry.module),
        )
        if not options:
            return found[0]
        return options[0].rpartition("::")[2] if options[0].rpartition("::")[0] == module else f"crate::{options[0]}"

    def visit(node: Node) -> Node:
        written, bracket, types = node.text.partition("::<")
        target = free.get(written.rpartition("::")[2]) if node.kind == "name" and "::" not in types else None
        if target and (node.text.isupper() or "::" in node.text or node.text not in callee.function.parameter_names):
            here = "::".join(target.function.scope.module) == module
            return var((target.function.name if here else f"crate::{target.name}") + bracket + types)
        if node.kind == "name" and node.text.isupper() and "impl&" not in (path := constants.get(node.text, "impl&")):
            return node if path.rpartition("::")[0] == module else var(f"crate::{path}")
        if node.kind in ("name", "type", "struct", "pattern"):
            node = Node(node.kind, _TYPE.sub(spelled, node.text), node.kids)
        return node if node.kind == "pattern" else node.map(visit)

    return visit(text)
