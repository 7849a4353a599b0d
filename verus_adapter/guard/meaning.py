"""What tokens cannot show: that Verus resolved and typed the existing text as before, and trusts no more."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from verus_agent.verus_adapter import vir
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.guard.violation import Reason, Violation
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.syntax.source import Span

# What differs between two logs of the same function: serial numbers, spans, layout, and a note on its users.
_SERIALS = re.compile(
    r":broadcast_forall_only\s+\w+|"
    r'(?::id|RustcId|ClosureKind\s+\w+\s*\))\s+\d+|"[^"\n]*:\d+:\d+: \d+:\d+ \(#\d+\)"|\s+'
)
_FREE = (":decrease", ":attrs", ":body", ":extra_dependencies")
_FORBIDDEN = {
    vir.ASSUME: Reason.ASSUMPTION,
    "new_assuming_finite": Reason.UNSOUND,
    "assume_new": Reason.ASSUMPTION,
}


def check_meaning(
    before: Program,
    after: Program,
    edited: Mapping[Target, int],
    stubbed: Collection[Target],
    fallback: Span,
) -> dict[str, list[str]]:
    """The callees that each new or edited function gained. Raises `Violation`.

    Each edited function comes with the number of placeholders that it lost.
    """
    gained = {}
    for target in (target for target, lost in edited.items() if lost):
        was = before.entry(target)
        if was is None or not (entry := after.functions.get(was.path)):
            raise Violation(Reason.PROOF, target.span, f"Verus does not see `{target.name}`")
        if was.assumptions - entry.assumptions != edited[target]:
            raise Violation(Reason.PROOF, target.span, f"what left `{target.name}` was no placeholder to Verus")
    for path, target in before.targets.items():
        if target in stubbed:
            continue
        old, new = before.functions[path], after.functions.get(path)
        if new is None:
            raise Violation(Reason.ITEM, target.span, f"Verus does not see `{target.name}` any more")
        if target in edited:
            _same_contract(old, new, target)
            gained[path] = _additions(old, new, after, target.span)
        elif old.text != new.text and _canonical(old.text) != _canonical(new.text):
            raise Violation(Reason.CAPTURE, target.span, f"Verus reads `{target.name}` differently")
    crates = {path.partition("::")[0] for path in before.targets}
    for path, new in after.functions.items():
        if path not in before.functions and path.partition("::")[0] in crates:
            gained[path] = _additions(None, new, after, fallback)
    return gained


def _canonical(text: str) -> str:
    return _SERIALS.sub("", text)


def _flat(tree: vir.Tree) -> str:
    return tree if isinstance(tree, str) else f"({' '.join(map(_flat, tree))})"


def _same_contract(old: vir.Entry, new: vir.Entry, target: Target) -> None:
    for key in old.tree[1::2]:
        if isinstance(key, str) and key not in _FREE:
            was, now = (_canonical(_flat(vir.get(entry.tree, key))) for entry in (old, new))
            if was != now:
                raise Violation(
                    Reason.CONTRACT, target.span, f"Verus reads the {key[1:]} of `{target.name}` differently"
                )
    is_exec = vir.get(old.tree, ":mode") == "Exec"
    for exec_only in (True, False) if is_exec else (False,):
        was_typed, now_typed = (list(_bindings(vir.get(entry.tree, ":body"), exec_only)) for entry in (old, new))
        if lost := _first_lost(was_typed, now_typed):
            raise Violation(Reason.TYPE, target.span, f"`{lost.partition(' ')[0]}` in `{target.name}`")
    if lost := _first_lost([callee for callee in old.callees if callee != vir.ASSUME], new.callees):
        raise Violation(Reason.CAPTURE, target.span, f"`{target.name}` does not call `{lost}` any more")


def _first_lost(old: list[str], new: list[str]) -> str | None:
    remaining = iter(new)
    return next((part for part in old if part not in remaining), None)


def _bindings(tree: vir.Tree, exec_only: bool) -> Iterator[str]:
    """Each variable with its type. Ghost text takes part in inference, so it could change one."""
    parts = vir.items(tree)
    if parts[:1] == ["PatternBinding"] and not (name := vir.variable(parts)[0]).startswith(("VERUS_", "verus_")):
        yield f"{name} {_flat(vir.get(parts, ':typ'))}"
    is_ghost = parts[:2] == [">", "Ghost"] or (parts[:2] == ["Stmt", "Decl"] and "Exec" not in vir.get(parts, ":mode"))
    if not (exec_only and is_ghost):
        for key, part in zip(["", *parts], parts, strict=False):
            if not (exec_only and key in (":invs", ":decrease", ":requires", ":ensures")):
                yield from _bindings(part, exec_only)


def _additions(old: vir.Entry | None, new: vir.Entry, program: Program, span: Span) -> list[str]:
    if new.assumptions > (old.assumptions if old else 0):
        raise Violation(Reason.ASSUMPTION, span, f"in `{new.path}`")
    gained = list(Counter(new.callees if old else vir.functions_in(new.text)) - Counter(old.callees if old else ()))
    for callee in gained:
        for name, reason in _FORBIDDEN.items():
            if callee == name or callee.endswith("::" + name):
                raise Violation(reason, span, f"it calls `{callee}`")
    if "AssertCompute" in new.body:
        known = {_canonical(_flat(claim)) for claim in _computations(old)} if old else set()
        for claim in _computations(new):
            if _canonical(_flat(claim)) not in known and (generic := _at_two_types(claim, program)):
                raise Violation(Reason.UNSOUND, span, f"`by (compute)` cannot tell the instances of `{generic}` apart")
    return gained


def _computations(entry: vir.Entry) -> list[vir.Tree]:
    return [part for part in vir.lists(entry.tree) if part[:2] == [">", "AssertCompute"]]


def _at_two_types(claim: vir.Tree, program: Program) -> str | None:
    """A function that a computation may reach with different type arguments."""
    seen: dict[str, str] = {}
    pending = [claim]
    while pending:
        for part in vir.lists(pending.pop()):
            if part[:2] != ["CallTarget", "Fun"] or (path := str(vir.items(part[3])[2])).startswith("vstd::seq::"):
                continue
            if path not in seen:
                name = path.rpartition("::")[2]  # any method of that name may be the one dispatched to
                namesakes = (entry for other, entry in program.functions.items() if other.endswith("::" + name))
                pending += [vir.get(entry.tree, ":body") for entry in namesakes]
            if seen.setdefault(path, _flat(part[4])) != _flat(part[4]):
                return path
    return None
