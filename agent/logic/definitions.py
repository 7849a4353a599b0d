"""The crate's own functions, as a proof may use them: bodies to unfold and contracts to rely on."""

from __future__ import annotations

from collections import defaultdict

from verus_agent.agent.logic.elaborate import normalize
from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.simplify import simplify, unblock
from verus_agent.agent.logic.terms import conjuncts, old, substitute, var
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import NONE, Node, clauses


class Definitions:
    def __init__(self, crate: Crate, program: Program) -> None:
        self.program = program
        self._by_name: dict[str, list[Target]] = defaultdict(list)
        for target in crate.targets:
            if not target.function.scope.in_macro:
                self._by_name[target.function.name].append(target)

    def env(self, target: Target) -> Env:
        """The parameters of a function."""
        parameters = self.program.parameters(target)
        olds = {old(name).text: ty for name, ty in parameters.items() if ty.name == "&mut"}
        return Env(self.program, parameters | olds)

    def callee(self, node: Node, env: Env) -> Target | None:
        if node.kind == "view" or node.kind == "method":
            name, owner = node.text.partition("::")[0] or "view", env.type_of(node[0]).name
        elif node.kind == "call" and node[0].kind == "name" and node[0].text not in env.variables:
            *owners, name = (part for part in node[0].text.split("::") if part.isidentifier())
            owner = owners[-1] if owners and owners[-1][0].isupper() else ""
        else:
            return None
        for target in self._by_name.get(name, ()):
            found = target.function.scope.owner
            if (found == owner or (owner == "Self" and found)) and _readable(target.function):
                return target if len(target.function.signature.parameters) == len(arguments(node)) else None
        return None

    def at_call(self, text: Node, callee: Target, node: Node, before: Node = NONE) -> Node:
        """Part of a callee's text, with the call's arguments for its parameters, and `before` for any `old`."""
        actuals = {}
        for name, argument in zip(callee.function.parameter_names, arguments(node), strict=True):
            actuals[var(name)] = argument
            actuals[old(name)] = before or argument
        return simplify(substitute(normalize(text, self.env(callee)), actuals))

    def unfold(self, node: Node, env: Env) -> Node | None:
        """The body of the spec function that `node` calls."""
        callee = self.callee(node, env)
        if callee is None or callee.function.mode != "spec" or not callee.function.body:
            return None
        body = unblock(self.at_call(callee.function.body, callee, node))
        return None if body.kind == "block" else body

    def is_recursive(self, node: Node, env: Env) -> bool:
        callee = self.callee(node, env)
        return bool(callee and clauses(callee.function.signature.specs, "decreases"))

    def contract(self, target: Target, *keywords: str) -> list[Node]:
        """A function's own claims, and those of the trait method that it implements."""
        scope = target.function.scope
        declared = [
            other
            for other in self._by_name[target.function.name]
            if scope.trait and other.function.scope.owner == scope.trait and _readable(other.function)
        ]
        claims = [*clauses(target.function.signature.specs, *keywords)]
        for other in declared[:1]:
            theirs, ours = (
                [*function.parameter_names, function.signature.result[0].text or "result"]
                for function in (other.function, target.function)
            )
            renaming = dict(zip(map(var, theirs), map(var, ours), strict=False))
            claims += (substitute(claim, renaming) for claim in clauses(other.function.signature.specs, *keywords))
        return [part for claim in claims for part in conjuncts(claim)]


def arguments(node: Node) -> tuple[Node, ...]:
    return node.kids[1:] if node.kind == "call" else node.kids


def _readable(function: Function) -> bool:
    try:
        return bool(function.signature) and (function.mode != "spec" or function.body is not None)
    except ParseError:
        return False
