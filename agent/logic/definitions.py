"""The crate's own functions, as a proof may use them: bodies to unfold and contracts to rely on."""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from verus_agent.agent.logic.elaborate import normalize
from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.relocate import relocated
from verus_agent.agent.logic.simplify import simplify, unblock
from verus_agent.agent.logic.terms import both, conjuncts, either, method, negate, old, substitute, var
from verus_agent.agent.logic.transitions import inductive_contract
from verus_agent.agent.logic.vstd import unfold_vstd
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.program import SELF, Program
from verus_agent.verus_adapter.render import outermost
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import NONE, Node, bound_names, clauses
from verus_agent.verus_adapter.ty import OPAQUE, Ty

_LARGEST = 3000


class Definitions:
    def __init__(self, crate: Crate, program: Program) -> None:
        self.crate, self.program, self.vstd = crate, program, crate.vstd.removeprefix("::")
        self._by_name: dict[str, list[Target]] = defaultdict(list)
        self._envs: dict[Target, Env] = {}
        self._localised: dict[tuple[Node, Target, str], Node] = {}
        self._normal: dict[object, Node] = {}
        self._unfolded: dict[object, Node | None] = {}
        invariants = (target for target in crate.targets if target.function.has_attribute("type_invariant"))
        self.with_invariants = [ty.peeled for target in invariants for ty in program.parameters(target).values()]
        self.traits = {t.function.scope.owner for t in crate.targets if t.function.scope.container == "trait"}
        self._invariants = [target for target in crate.targets if target.function.is_invariant]
        for target in crate.targets:
            if not target.function.scope.in_macro:
                self._by_name[target.function.name].append(target)

    def env(self, target: Target) -> Env:
        """The parameters of a function."""
        if target not in self._envs:
            parameters = self.program.parameters(target)
            for binder in target.function.signature.parameters:  # `Tracked(x)` names what is inside
                name = next(iter(bound_names(binder)), "")
                if binder[0].text.startswith(("Tracked(", "Ghost(")) and name in parameters and parameters[name].args:
                    parameters[name] = parameters[name].args[0]
            olds = {old(name).text: ty for name, ty in parameters.items() if ty.name == "&mut"}
            module, signature = "::".join(target.function.scope.module), self.program.signature(target)
            self._envs[target] = Env(
                self.program, parameters | olds, module, {}, signature.generics if signature else ()
            )
        return self._envs[target]

    def bounded(self, target: Target) -> list[str]:
        """The type parameters that may have one of the crate's traits, since any bound may have it as a supertrait."""
        words = [token.text for item in (outermost(target), target.function) for token in item.tokens[:-1]]
        has_bound = {word for word, following in itertools.pairwise(words) if following == ":"} | {SELF}
        return [name for name in self.env(target).generics if name in has_bound] if self.traits & {*words} else []

    def callee(self, node: Node, env: Env) -> Target | None:
        receiver, module = OPAQUE, env.module
        if node.kind in ("view", "method"):
            name, receiver = node.text.partition("::")[0] or "view", env.type_of(node[0])
            owner = receiver.name
            if env.is_known(receiver) and (entry := self.program.method(name, receiver)):
                found = self.program.targets.get(entry.path)
                return found if found in self._by_name.get(name, ()) and _takes(found, node) else None
        elif node.kind == "call" and node[0].kind == "name" and node[0].text not in env.variables:
            *owners, name = (part for part in node[0].text.split("::") if part.isidentifier())
            owner = owners.pop() if owners and owners[-1][0].isupper() else ""
            module = "::".join(owners).removeprefix("crate").removeprefix("::") if owners else module
        else:
            return None

        def distance(target: Target) -> tuple[bool, bool]:
            scope = target.function.scope
            return scope.owner != owner, not "::".join(scope.module).endswith(module)

        for target in sorted(self._by_name.get(name, ()), key=distance):
            scope = target.function.scope
            fits = scope.owner == owner or (owner == "Self" and scope.owner) or (owner and scope.container == "trait")
            if not (fits and _readable(target.function)):
                continue
            if not any(ty.peeled.is_namesake(receiver) for ty in list(self.program.parameters(target).values())[:1]):
                return target if _takes(target, node) else None
        return None

    def localised(self, text: Node, callee: Target, env: Env) -> Node:
        """Part of another module's function, with its functions and types named as `env` must name them."""
        entry = self.program.entry(callee)
        if entry is None or entry.module == env.module:
            return text
        if (key := (text, callee, env.module)) not in self._localised:
            self._localised[key] = relocated(text, callee, entry, self.program, env.module)
        return self._localised[key]

    def at_call(self, text: Node, callee: Target, node: Node, env: Env, before: Node = NONE) -> Node:
        """Part of a callee's text as the caller must say it: with the call's arguments, and `before` for any `old`."""
        actuals = {}
        for name, argument in zip(callee.function.parameter_names, arguments(node), strict=True):
            actuals[var(name)] = argument
            actuals[old(name)] = before or argument
        types = self.type_arguments(callee, [env.type_of(argument) for argument in arguments(node)])
        if (key := (text, callee, env.module, *((ty, ty.path) for ty in types.values()))) not in self._normal:
            variables = {name: ty.given(types) for name, ty in self.env(callee).variables.items()}
            inside = Env(self.program, variables, env.module, {}, env.generics)
            self._normal[key] = normalize(retyped(self.localised(text, callee, env), types, env), inside)
        return simplify(substitute(self._normal[key], actuals))

    def unfold(self, node: Node, env: Env) -> Node | None:
        """The body of the spec function that `node` calls."""
        if node.kind not in ("call", "method", "view"):
            return None
        types = ((ty := env.type_of(argument), ty.path) for argument in arguments(node))
        if (key := (node, env.module, node[0].text in env.variables, *types)) not in self._unfolded:
            self._unfolded[key] = self._unfold(node, env)
        return self._unfolded[key]

    def _unfold(self, node: Node, env: Env) -> Node | None:
        callee = self.callee(node, env)
        if callee is None and node.is_("method", "invariant"):
            return self._machine_invariant(node[0], env)
        if callee is None or callee.function.mode != "spec" or not callee.function.body:
            return None
        if (entry := self.program.entry(callee)) and (entry.is_external or not entry.is_open_in(env.module)):
            return None
        body = unblock(self.at_call(callee.function.body, callee, node, env))
        return None if body.kind == "block" or body.size > _LARGEST else body

    def _machine_invariant(self, state: Node, env: Env) -> Node | None:
        """The `invariant()` that a state machine's macro generates."""
        path = env.type_of(state).path
        own = [t for t in self._invariants if path and self.env(t).type_of(var("self")).path == path]
        return both(method(state, target.function.name) for target in own) if own else None

    def type_arguments(self, callee: Target, given: Sequence[Ty]) -> dict[str, Ty]:
        signature, scope = self.program.signature(callee), callee.function.scope
        types = signature.bindings(given) if signature else {}
        if scope.owner:
            is_method = callee.function.parameter_names[:1] == ["self"]
            types["Self"] = given[0] if is_method else Ty(scope.owner)
        return types

    def expose(self, node: Node, env: Env, fuel: int = 10) -> Node:
        """Unfolds definitions at the head of a claim, until a connective or a quantifier shows."""
        if not fuel:
            return node
        if node.kind == "trigger" or node.is_("block", ""):
            return self.expose(unblock(node[0]), env, fuel) if len(node.kids) == 1 else node
        if node.is_("unary", "!"):
            inner = self.expose(node[0], env, fuel)
            if inner.is_("binary", "&&") and inner[0].kind != "matches":
                return either(map(negate, conjuncts(inner)))
            return negate(inner) if inner.kind == "quantifier" or inner.is_("binary", "||", "==>") else node
        if node.kind == "call" and node[0].kind == "name" and node[0].text in env.closures:
            return self.expose(simplify(node.with_kids(env.closures[node[0].text], *node.kids[1:])), env, fuel - 1)
        if node.kind == "field" or (node.kind == "call" and node[0].kind != "name"):
            reduced = simplify(node.with_kids(self.expose(node[0], env, fuel - 1), *node.kids[1:]))
            return (
                self.expose(reduced, env, fuel - 1)
                if reduced.kind != node.kind or (reduced[0].kind == "name" and reduced != node)
                else node
            )
        body = None if self.is_recursive(node, env) else self.unfold(node, env) or unfold_vstd(node, env)
        return self.expose(body, env, fuel - 1) if body else node

    def is_recursive(self, node: Node, env: Env) -> bool:
        callee = self.callee(node, env)
        return bool(callee and clauses(callee.function.signature.specs, "decreases"))

    def declarations(self, target: Target) -> list[Node]:
        """The clauses of the trait method that a function implements, in the function's own names."""
        trait, found = target.function.scope.trait, []
        for other in self._by_name[target.function.name]:
            if (
                trait
                and other.function.scope.owner == trait
                and _readable(other.function)
                and _readable(target.function)
            ):
                theirs, ours = (
                    [*function.parameter_names, function.signature.result[0].text or "result"]
                    for function in (other.function, target.function)
                )
                renaming = dict(zip(map(var, theirs), map(var, ours), strict=False))
                found.append(
                    substitute(self.localised(other.function.signature.specs, other, self.env(target)), renaming)
                )
        return found[:1]

    def contract(self, target: Target, *keywords: str) -> list[Node]:
        """A function's own claims, and those that a trait or a state machine gives it."""
        specs = [target.function.signature.specs, *self.declarations(target)]
        if target.function.transition:
            state = self.program.parameters(target).get("post", OPAQUE)
            specs.append(inductive_contract(target, list(self.program.fields(state))))
        return [part for found in specs for claim in clauses(found, *keywords) for part in conjuncts(claim)]


def retyped(node: Node, types: Mapping[str, Ty], env: Env) -> Node:
    """The text with type parameters replaced. One that is not known is left for rustc to infer."""
    if node.kind in ("type", "cast", "struct") or (node.kind in ("name", "method") and "::" in node.text):

        def spell(word: re.Match[str]) -> str:
            ty = types.get(word[0])
            is_path = node.kind != "type" and word.start() == 0
            if ty is None:
                return word[0]
            return (
                env.spell(Ty(ty.name, (), ty.path) if is_path and ty.name != "tuple" else ty)
                .replace("?", "_")
                .replace("%", "")
            )

        node = Node(node.kind, re.sub(r"\w+", spell, node.text), node.kids)
    return node.map(lambda kid: retyped(kid, types, env))


def arguments(node: Node) -> tuple[Node, ...]:
    return node.kids[1:] if node.kind == "call" else node.kids


def _takes(callee: Target | None, call: Node) -> bool:
    return bool(
        callee and _readable(callee.function) and len(callee.function.signature.parameters) == len(arguments(call))
    )


def _readable(function: Function) -> bool:
    try:
        return bool(function.signature) and (function.mode != "spec" or function.body is not None)
    except ParseError:
        return False
