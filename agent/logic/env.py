"""The variables in scope at a point, and the type of any spec expression there."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from verus_agent.agent.logic.terms import value_of
from verus_agent.verus_adapter.program import SELF, Program, Prototype, prototype_of
from verus_agent.verus_adapter.syntax.tree import Node
from verus_agent.verus_adapter.ty import BOOL, INT, NAT, OPAQUE, Ty

LITERAL = Ty("{integer}")
_ELEMENT, _SELF = Ty("A"), Ty("Seq", (Ty("A"),))
# Verus logs only the parts of vstd that a crate reaches, and a new proof reaches further.
_SEQ_METHODS = {
    "len": ((), NAT), "take": ((INT,), _SELF), "skip": ((INT,), _SELF), "subrange": ((INT, INT), _SELF),
    "push": ((_ELEMENT,), _SELF), "update": ((INT, _ELEMENT), _SELF), "contains": ((_ELEMENT,), BOOL),
    "drop_last": ((), _SELF), "drop_first": ((), _SELF), "last": ((), _ELEMENT), "first": ((), _ELEMENT),
    "add": ((_SELF,), _SELF), "filter": ((OPAQUE,), _SELF), "reverse": ((), _SELF), "index": ((INT,), _ELEMENT),
    "remove": ((INT,), _SELF), "insert": ((INT, _ELEMENT), _SELF), "no_duplicates": ((), BOOL),
    "to_iset": ((), Ty("ISet", (_ELEMENT,))),
    "to_set": ((), Ty("Set", (_ELEMENT,))), "to_multiset": ((), Ty("Multiset", (_ELEMENT,))),
}  # fmt: skip
_VIEWS = {"HashMap": "Map", "HashMapWithView": "Map", "BTreeMap": "Map", "HashSet": "Set", "BTreeSet": "Set"}
COLLECTIONS = ("Seq", "Set", "ISet", "Map", "IMap", "Multiset")
_PRELUDE = ("bool", "char", "&", "tuple", "Option", "Vec", "Seq", "Set", "ISet", "Map", "IMap")
BITWISE = ("&", "|", "^", "<<", ">>")


@dataclass(frozen=True)
class Env:
    program: Program
    variables: Mapping[str, Ty]
    module: str = ""
    closures: Mapping[str, Node] = field(default_factory=dict)  # what some of the variables stand for
    generics: tuple[str, ...] = ()  # of the function at hand
    _types: dict[Node, Ty] = field(default_factory=dict, init=False, compare=False, repr=False)

    def bind(self, variables: Mapping[str, Ty]) -> Env:
        return Env(self.program, {**self.variables, **variables}, self.module, self.closures, self.generics)

    def inside(self, binders: Node) -> Env:
        return self.bind({
            name.text: self.program.type_named(binder[1].text) if binder[1] and len(binder[0].kids) == 1 else OPAQUE
            for binder in binders.kids
            for name in binder[0].kids
        })  # fmt: skip

    def spell(self, ty: Ty) -> str:
        return str(self.program.qualified(ty, self.module))

    def can_spell(self, ty: Ty) -> bool:
        """The crate's own types get a path, and the prelude's need none."""
        in_scope = ty.name in (*self.generics, *_PRELUDE) or ty.is_integer or self.program.is_ours(ty)
        return in_scope and ty.name != SELF and all(map(self.can_spell, ty.args))

    def type_of(self, node: Node) -> Ty:
        """Without references. `OPAQUE` where it is not known."""
        return self.exact_type(node).peeled

    def is_known(self, ty: Ty) -> bool:
        """Whether a type of another name is surely another type. Rust converts between some sequences."""
        return ty.name not in ("slice", "array") and (ty.name in self.generics or self.program.is_concrete(ty))

    def clash(self, first: Ty, second: Ty) -> bool:
        first, second = first.peeled, second.peeled
        if first.name != second.name:
            return self.is_known(first) and self.is_known(second)
        if first.is_namesake(second) or (first.name == "tuple" and len(first.args) != len(second.args)):
            return True
        return any(self.clash(*pair) for pair in zip(first.args, second.args, strict=False))

    def binder_type(self, quantifier: Node, binder: Node) -> Ty:
        """Where the type is left out, that of a parameter to which the variable is passed."""
        if binder[1]:
            return self.program.type_named(binder[1].text)
        variable, env = Node("name", binder[0].text), self.inside(quantifier[0])
        for use in quantifier[2].walk():
            if use.kind == "index" and use[1] == variable:
                base = env.type_of(use[0])
                return base.args[0] if "Map" in base.name and base.args else INT
            passed = use.kids[use.kind == "call" :]
            found = env.prototype(use) if use.kind in ("call", "method") and variable in use.kids[1:] else None
            wanted = dict(zip(passed, found.parameters if found else (), strict=False)).get(variable, OPAQUE)
            if wanted != OPAQUE:
                return wanted
        return OPAQUE

    def is_integer(self, node: Node) -> bool:
        ty = self.type_of(node)
        return ty.is_integer or ty == LITERAL

    def exact_type(self, node: Node) -> Ty:
        if node not in self._types:
            self._types[node] = self._infer(node)
        return self._types[node]

    def _infer(self, node: Node) -> Ty:
        match node.kind:
            case "name":
                return self.variables.get(node.text) or self._constant(node.text)
            case "literal":
                return _literal_type(node)
            case "cast":
                return self.program.type_named(node.text)
            case "trigger":
                return self.exact_type(node[0])
            case "unary":
                return self._unary(node)
            case "binary":
                return self._binary(node)
            case "chain" | "is" | "matches":
                return BOOL
            case "quantifier":
                return self.program.type_named(node[0][0][1].text) if node.text == "choose" else BOOL
            case "index":
                base = self.type_of(node[0])
                return base.args[-1] if base.name in ("Map", "IMap") and base.args else base.element
            case "view":
                return self._view(self.type_of(node[0]))
            case "field":
                return self.program.fields(self.type_of(node[0])).get(node.text, OPAQUE)
            case "arrow":
                variants = self.program.variants(self.type_of(node[0])).items()
                found = (ty for v, own in variants for key, ty in own.items() if node.text in (key, f"{v}_{key}"))
                return next(found, OPAQUE)
            case "invoke" if node.text == "seq![]":
                return Ty("Seq", (OPAQUE if (held := self.type_of(node[0])) == LITERAL else held,))
            case "tuple":
                return Ty("tuple", tuple(map(self.exact_type, node.kids)))
            case "closure":
                inner = self.inside(node[0])
                parameters = (
                    self.program.type_named(binder[1].text) if binder[1] else OPAQUE for binder in node[0].kids
                )
                return Ty("spec_fn", (*parameters, inner.exact_type(node[3])))
            case "struct":
                return self.program.type_named(node.text)
            case "block" if len(node.kids) == 1:
                return self.exact_type(node[0])
            case "if":
                kinds = {self.type_of(kid) for kid in node.kids[1:]} - {LITERAL}
                return kinds.pop() if len(kinds) == 1 else INT if all(ty.is_integer for ty in kinds) else OPAQUE
            case "call" if node[0].text in ("old", "final"):
                return self.exact_type(node[1])
            case "call" if node[0].text.endswith("Set::new") and len(node.kids) == 2:
                return Ty(node[0].text.split("::")[-2], self.type_of(node[1]).args[:1])
            case "call" | "method":
                prototype = self.prototype(node)
                return prototype.result if prototype else OPAQUE
        return OPAQUE

    def _constant(self, name: str) -> Ty:
        owner, _, last = name.rpartition("::")
        if Ty(owner).is_integer:
            return Ty("u32" if last == "BITS" else owner)
        found = self.program.prototype(last)
        return found.result if found and not found.parameters else OPAQUE

    def _unary(self, node: Node) -> Ty:
        inner = self.exact_type(node[0])
        if node.text == "-":
            return inner if inner == LITERAL else INT
        if node.text == "*":
            return inner.args[0] if inner.peeled != inner else inner
        return Ty("&", (inner,)) if node.text.startswith("&") else inner

    def _binary(self, node: Node) -> Ty:
        if node.text not in ("+", "-", "*", "/", "%", *BITWISE):
            return BOOL
        left, right = self.type_of(node[0]), self.type_of(node[1])
        if not (left.is_integer or left == LITERAL):
            return left
        if node.text in BITWISE:
            return right if left == LITERAL or (left == INT and node.text in "&|^") else left
        if node.text in "/%":
            keeps = right in (left, LITERAL) and left.is_integer and (left.is_unsigned or node.text == "%")
            return left if keeps else INT
        return NAT if node.text != "-" and NAT in (left, right) and {left, right} <= {NAT, LITERAL} else INT

    def _view(self, ty: Ty) -> Ty:
        if ty.name in ("Ghost", "Tracked"):
            return ty.args[0]
        if (
            ty.path
            and (own := self.program.method("view", ty))
            and (result := prototype_of(own).given([ty]).result) != OPAQUE
        ):
            return result
        if ty.element != OPAQUE:
            return Ty("Seq", (ty.element,))
        if ty.name in _VIEWS:
            return Ty(_VIEWS[ty.name], ty.args[: 2 if "Map" in ty.name else 1])
        found = self.program.prototype("view", ty.name, ty.path)
        return found.given([ty]).result if found else OPAQUE

    def prototype(self, node: Node) -> Prototype | None:
        """The signature of a call's or method's callee, with a receiver as the first parameter."""
        if node.kind == "call":
            if node[0].kind != "name" or node[0].text in self.variables:
                closure = self.type_of(node[0])
                return Prototype(closure.args[:-1], closure.args[-1]) if closure.name == "spec_fn" else None
            *owners, name = (part for part in node[0].text.split("::") if part.isidentifier())
            owner = owners[-1] if owners and owners[-1][0].isupper() else ""
            found = self.program.prototype(name, owner, "::".join(owners[: len(owners) - bool(owner)]) or self.module)
            arguments = node.kids[1:]
        else:
            receiver, arguments = self.type_of(node[0]), node.kids
            if node.text == "len" and receiver.name != "Seq" and receiver.element != OPAQUE:
                return Prototype((receiver,), Ty("usize"))
            if node.text in _SEQ_METHODS and (receiver.name == "Seq" or receiver.element != OPAQUE):
                parameters, result = _SEQ_METHODS[node.text]
                return Prototype((_SELF, *parameters), result, ("A",)).given([Ty("Seq", (receiver.element,))])
            if receiver.name == "Option" and node.text == "unwrap" and receiver.args:
                return Prototype((receiver,), receiver.args[0])
            if receiver.name == "{iterator}" and node.text == "index":
                return Prototype((receiver,), INT)
            if receiver.name in COLLECTIONS and (found := _collection_method(receiver, node.text)):
                return found
            name = node.text.partition("::")[0]
            own = self.program.method(name, receiver) if self.is_known(receiver) else None
            if self.is_known(receiver) and not own and self.program.only_ours(name):
                return None
            found = prototype_of(own) if own else self.program.prototype(name, receiver.name, receiver.path)
        if found is None or len(found.parameters) != len(arguments):
            return None
        return found.given([self.type_of(argument) for argument in arguments]) if found.generics else found


def _collection_method(ty: Ty, name: str) -> Prototype | None:
    if not ty.args or ty.name == "Seq":
        return None
    if name in ("contains", "contains_key"):
        return Prototype((ty, ty.args[0]), BOOL)
    if name in ("insert", "remove"):
        return Prototype((ty, *(ty.args if name == "insert" else ty.args[:1])), ty)
    if name in ("union", "intersect", "difference") and "Set" in ty.name:
        return Prototype((ty, ty), ty)
    if name == "choose":
        return Prototype((ty,), ty.args[0])
    if name == "dom":
        return Prototype((ty,), Ty(ty.name.replace("Map", "Set"), ty.args[:1]))
    return Prototype((ty,), NAT) if name == "len" else None


def _literal_type(node: Node) -> Ty:
    if value_of(node) is not None:
        suffix = next((node.text[at:] for at in range(len(node.text)) if Ty(node.text[at:]).is_integer), "")
        return Ty(suffix) if suffix else LITERAL
    return BOOL if node.text in ("true", "false") else Ty({"'": "char", "b": "u8"}.get(node.text[0], "?"))
