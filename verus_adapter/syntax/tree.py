"""The one node type for expressions, statements and clauses.

| kind | text | kids |
|---|---|---|
| name, literal, type | as written | |
| pattern | as written | the names that it binds |
| binder | | pattern, type or `NONE` |
| unary, binary, assign | operator | operands |
| chain | its comparisons, space-separated | operands |
| range | `..` or `..=` | low, high (either may be `NONE`) |
| cast | the type | operand |
| call | | callee, arguments |
| method | name | receiver, arguments |
| field, arrow | name | receiver |
| is | `is Variant` or `!is Variant` | operand |
| matches | | operand, pattern |
| index, view, try, trigger, tuple, array, repeat | | operands |
| struct | path | an `init` for each field (text `..` for the rest) |
| attributed | the attribute | what it stands on |
| quantifier | `forall`, `exists` or `choose` | `binders`, `triggers`, body |
| triggers | | `group`s: text `auto`, or `trigger` with its terms |
| closure | its prefix | `binders`, return type, `specs`, body |
| if | | condition, block, else branch or `NONE` |
| iflet | | pattern, operand |
| match | | operand, `arm`s of pattern, guard, body |
| block | its prefix (`proof`, `proof!`, `unsafe`, a label) | statements; one without `;` stands bare |
| statement | | an expression followed by `;` |
| let | `ghost`, `tracked` or nothing | pattern, type, value, else block |
| while | label | condition, `specs`, body |
| loop | label | `NONE`, `specs`, body |
| for | label | `each` (pattern, iterable, iterator's name), `specs`, body |
| specs | `attribute` if inside `#[verus_spec]` | `clause`s: text is the keyword, kids the expressions |
| assert | the prover, if any | claim (spanning its parentheses), `specs`, block or `NONE` |
| assertforall | | quantifier over the premise or `NONE`, conclusion, block |
| jump | `return`, `break` or `continue`, with any label | value, if any |
| macro, item, broadcast | as written | |
| invoke | a macro's name, `!` and its two brackets | its arguments; the parser makes none |
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

LOOPS = ("while", "loop", "for")


@dataclass(frozen=True, slots=True)
class Node:
    """Equality ignores position, layout and redundant parentheses."""

    kind: str
    text: str = ""
    kids: tuple[Node, ...] = ()
    start: int = field(default=-1, compare=False)
    end: int = field(default=-1, compare=False)
    _hash: int = field(default=0, init=False, compare=False, repr=False)
    _size: int = field(default=0, init=False, compare=False, repr=False)
    _names: frozenset[str] | None = field(default=None, init=False, compare=False, repr=False)

    def __hash__(self) -> int:
        if not self._hash:
            object.__setattr__(self, "_hash", hash((self.kind, self.text, self.kids)))
        return self._hash

    def __bool__(self) -> bool:
        return self.kind != "none"

    def __getitem__(self, index: int) -> Node:
        return self.kids[index]

    def __contains__(self, part: Node) -> bool:
        """As for `replace`, a subtree that a binder captures is another term."""
        pending = [self]
        for node in pending:
            if node.kind == part.kind and node == part:
                return True
            if node.kind not in ("quantifier", "closure") or names(part).isdisjoint(bound_names(node[0])):
                pending += node.kids
        return False

    @property
    def size(self) -> int:
        if not self._size:
            object.__setattr__(self, "_size", 1 + sum(kid.size for kid in self.kids))
        return self._size

    def is_(self, kind: str, *texts: str) -> bool:
        return self.kind == kind and self.text in texts

    def walk(self) -> Iterator[Node]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += reversed(node.kids)

    def map(self, change: Callable[[Node], Node]) -> Node:
        return Node(self.kind, self.text, tuple(map(change, self.kids))) if self.kids else self

    def with_kids(self, *kids: Node) -> Node:
        return Node(self.kind, self.text, kids)

    def replace(self, changes: Mapping[Node, Node]) -> Node:
        """Replaces whole subtrees, outermost first, leaving alone those that a binder captures."""
        if not changes:
            return self
        kinds = {old.kind for old in changes}

        def visit(node: Node) -> Node:
            if node.kind in kinds and node in changes:
                return changes[node]
            if node.kind in ("quantifier", "closure"):
                bound = set(bound_names(node[0]))
                free = {old: new for old, new in changes.items() if not bound & names(old)}
                if len(free) < len(changes):
                    return node.map(lambda kid: kid.replace(free))
            return node if node.kind == "pattern" else node.map(visit)

        return visit(self)


NONE = Node("none")
HOLE = Node("item", "/* hole */")  # where, in a statement's block, the steps inside it go


def bound_names(node: Node) -> list[str]:
    """The names that the patterns in `node` bind."""
    return [name.text for part in node.walk() if part.kind == "pattern" for name in part.kids]


def names(node: Node) -> frozenset[str]:
    """The free variables and constants, without the functions called."""
    found = node._names
    if found is None:
        object.__setattr__(node, "_names", found := frozenset(_free(node)))
    return found


def _free(node: Node) -> set[str]:
    if node.kind == "name":
        return {node.text}
    kids = node.kids[1:] if node.kind == "call" and node[0].kind == "name" else node.kids
    found = set[str]().union(*(names(kid) for kid in kids if kid.kind != "pattern"))
    if node.kind in ("quantifier", "closure", "arm", "if") or node.is_("binary", "==>", "&&"):
        return found - set(_binds(node[0]))
    if node.kind == "assertforall":
        return found - set(bound_names(node[0][0]))
    if node.kind == "block":
        return found.difference(*(bound_names(kid[0]) for kid in node.kids if kid.kind == "let"))
    return found


def _binds(node: Node) -> list[str]:
    if node.is_("binary", "&&"):
        return _binds(node[0]) + _binds(node[1])
    if node.kind == "matches":
        return bound_names(node[1])
    if node.kind == "iflet":
        return bound_names(node[0])
    return bound_names(node) if node.kind in ("binders", "pattern") else []


def clauses(specs: Node, *keywords: str) -> list[Node]:
    return [claim for clause in specs.kids if clause.text in keywords for claim in clause.kids]
