"""Reads `--log vir`: the crate as Verus sees it, typed and with every name resolved.

The log is large, so each item stays text until something asks about it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from verus_agent.verus_adapter.ty import OPAQUE, Ty

type Tree = "str | list[Tree]"
_ITEM = re.compile(r"^(?:;; (.*?):(\d+):(\d+): \d+:\d+ .*\n)?\((?=\S)", re.M)
_ATOM = re.compile(r'"(?:\\.|[^"\\])*"|[()]|[^\s()]+')
_PATH = re.compile(r"\(\s*(?:Fun\s+:path|Dt\s+Path)\s+([^\s()]+)")
_CALLEE = re.compile(r"\(\s*Fun\s+:path\s+([^\s()]+)")
ASSUME = "vstd::pervasive::assume"  # a lemma, unlike the keyword of the same name
_DATATYPE = re.compile(r"\(\s*Dt\s+Path\s+([^\s()]+)")
_DECORATIONS = {"Ref": "&", "MutRef": "&mut"}


def parse(text: str) -> list[Tree]:
    """One list, even if the text is cut short."""
    stack: list[list[Tree]] = [[]]
    for atom in _ATOM.findall(text):
        if atom == "(":
            inner: list[Tree] = []
            stack[-1].append(inner)
            stack.append(inner)
        elif atom == ")":
            stack.pop()
        else:
            stack[-1].append(atom)
    return items(stack[0][0])


def items(tree: Tree) -> list[Tree]:
    return tree if isinstance(tree, list) else []


def get(tree: Tree, key: str) -> Tree:
    parts = items(tree)
    return parts[parts.index(key) + 1] if key in parts else []


def lists(tree: Tree) -> Iterator[list[Tree]]:
    if isinstance(tree, list):
        yield tree
        for part in tree:
            yield from lists(part)


def functions_in(text: str) -> list[str]:
    return _CALLEE.findall(text)


def datatypes_in(text: str) -> list[str]:
    return _DATATYPE.findall(text)


def to_type(tree: Tree) -> Ty:
    match tree:
        case ["Typ", "Bool"]:
            return Ty("bool")
        case ["Typ", "Int", ["IntRange", *words]]:
            return Ty("".join(map(str, words)).lower())
        case ["Typ", "TypParam" | "ConstInt", str(name)]:
            return Ty(name.strip('"'))
        case ["Typ", "MutRef", inner]:
            return Ty("&mut", (to_type(inner),))
        case ["Typ", "Decorate", ["TypDecoration", str(name)], _, inner]:
            return Ty(_DECORATIONS.get(name, name), (to_type(inner),))
        case ["Typ", "SpecFn", list(parameters), result]:
            return Ty("spec_fn", tuple(map(to_type, [*parameters, result])))
        case ["Typ", "Primitive", ["Primitive", str(name)], list(arguments)]:
            return Ty("str" if name == "StrSlice" else name.lower(), tuple(map(to_type, arguments)))
        case ["Typ", "Datatype", ["Dt", str(kind), str(path)], list(arguments), *_]:
            args = tuple(ty for ty in map(to_type, arguments) if ty.name not in ("Global", "RandomState"))
            return Ty("tuple" if kind == "Tuple" else path.rpartition("::")[2], args, path)
    return OPAQUE


def variable(binding: Tree) -> tuple[str, Ty]:
    """Of a `Param` or a `PatternBinding`."""
    return str(items(get(binding, ":name"))[1]).strip('"'), to_type(get(binding, ":typ"))


@dataclass(frozen=True, eq=False)
class Entry:
    """A function or a datatype."""

    text: str
    file: str
    line: int
    column: int

    @cached_property
    def path(self) -> str:
        found = _PATH.search(self.text)
        return found[1] if found else ""

    @cached_property
    def tree(self) -> list[Tree]:
        return parse(self.text)

    @cached_property
    def signature(self) -> list[Tree]:
        return parse(self.text.partition(":ens_has_return")[0])

    @cached_property
    def body(self) -> str:
        return self.text[self.text.find(":is_external_body") :]

    @property
    def module(self) -> str:
        """Within its crate."""
        return str(get(self.signature, ":owning_module")).partition("::")[2]

    @cached_property
    def mode(self) -> str:
        found = re.search(r":mode\s+(\w+)", self.text)
        return found[1].lower() if found else ""

    @property
    def is_opaque(self) -> bool:
        has_body = not re.search(r":body\s+None\s+:extra_dependencies", self.body)
        return has_body and get(self.signature, ":opaqueness") == ["Opaqueness", "Opaque"]

    @property
    def is_public(self) -> bool:
        """With its body."""
        return ["Visibility", ":restricted_to", "None"] in items(get(self.signature, ":body_visibility"))

    def is_open_in(self, module: str) -> bool:
        """Whether Verus shows its body to that module of its own crate."""
        visibility = [part for part in items(get(self.signature, ":body_visibility")) if isinstance(part, list)]
        within = str(get(visibility[0], ":restricted_to")) if visibility else "None"
        return f"{module}::".startswith(f"{within.partition('::')[2]}::".removeprefix("::"))

    @property
    def is_recursive(self) -> bool:
        return not re.search(r":decrease\s+\(\s*\)\s+:decrease_when", self.text)

    @property
    def callees(self) -> list[str]:
        return functions_in(self.body)

    @property
    def assumptions(self) -> int:
        """Less `use_type_invariant`, which Verus allows only on a value that has the invariant."""
        checked = re.findall(r"\bAssertAssumeUserDefinedTypeInvariant\s+:is_assume\s+true", self.body)
        return len(re.findall(r":is_assume\s+true", self.body)) - len(checked) + self.callees.count(ASSUME)

    @property
    def is_external(self) -> bool:
        """Whether Verus ignores its body."""
        return bool(re.match(r":is_external_body\s+true", self.body))

    @property
    def is_trusted_lemma(self) -> bool:
        return self.mode == "proof" and bool(self.is_external or self.assumptions)


def entries(log: str) -> Iterator[Entry]:
    marks = list(_ITEM.finditer(log))
    for mark, end in zip(marks, [*(later.start() for later in marks[1:]), len(log)], strict=True):
        if log.startswith(("Function", "Datatype"), mark.end()):
            yield Entry(log[mark.end() - 1 : end], mark[1] or "", int(mark[2] or 0), int(mark[3] or 0))
