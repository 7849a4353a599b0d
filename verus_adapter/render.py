"""Turns steps into edits: as the user will read them, or each behind a switch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.edits import Edit, Piece
from verus_agent.verus_adapter.steps import CLAUSES, Anchor, Role, Step, with_declarations
from verus_agent.verus_adapter.switch import SWITCH
from verus_agent.verus_adapter.syntax.items import Item
from verus_agent.verus_adapter.syntax.layout import clause_lines, statement_lines, without_hole
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.syntax.tree import HOLE, LOOPS, Node

type Line = tuple[str, Step | None]


def render(target: Target, steps: Sequence[Step], switches: Mapping[Step, int] | None = None) -> list[Edit]:
    by_anchor: dict[Anchor, list[Step]] = defaultdict(list)
    children: dict[Step, list[Step]] = defaultdict(list)
    helpers = []
    for step in with_declarations(steps):
        if step.role is Role.LEMMA:
            helpers.append(step)
        else:
            (children[step.parent] if step.parent else by_anchor[step.anchor]).append(step)
    renderer = _Renderer(target, switches or {}, children)
    return [renderer.helper(step) for step in helpers] + [
        edit
        for anchor, here in sorted(by_anchor.items())
        for edit in (renderer.clauses if anchor.index < 0 else renderer.statements)(anchor, here)
    ]


def without_repeats(edits: Iterable[tuple[Target, Sequence[Edit]]]) -> list[Edit]:
    """The edits of several functions. Those of one module share a helper lemma."""
    kept: dict[object, Edit] = {}
    for target, own in edits:
        for edit in own:
            step = edit.pieces[0].step
            is_helper = step and step.role is Role.LEMMA
            kept.setdefault((target.function.scope.module, step.code) if step and is_helper else len(kept), edit)
    return list(kept.values())


def outermost(target: Target) -> Item:
    """The function, or the `impl` or trait that holds it."""
    function = target.function
    holders = (item for item in target.source.items if item.start <= function.start < item.end)
    return [item for item in holders if item.scope.container == "mod"][-1]


def takes_helpers(target: Target) -> bool:
    """Whether a lemma can be written before it, in its own module."""
    return outermost(target).scope.in_verus and not target.function.scope.machine


def _deeper(lines: list[Line]) -> list[Line]:
    return [("\t" + text, step) for text, step in lines]


class _Renderer:
    def __init__(self, target: Target, switches: Mapping[Step, int], children: Mapping[Step, list[Step]]) -> None:
        self.children = children
        self.source, self.function, self.switches = target.source, target.function, switches
        self.loops: dict[int, Node] = {}
        self.blocks: dict[int, tuple[Node, bool]] = {}
        self._index(self.function.body, self.function.mode == "proof")
        outer, body = self.source.indent_at(self.function.head), self.function.body
        inner = self.source.indent_at(body[0].start) if body.kids else outer
        self.unit = inner.removeprefix(outer) if inner != outer and inner.startswith(outer) else "    "
        if not self.unit.startswith("    ") and "\t" in self.unit:
            self.unit = "\t"

    def _index(self, node: Node, ghost: bool) -> None:
        ghost = ghost or node.kind in ("assert", "assertforall")
        if node.kind == "block":
            ghost = ghost or node.text.startswith("proof")
            self.blocks[node.start] = node, ghost
        elif node.kind in LOOPS:
            self.loops[node.start] = node
        for kid in node.kids:
            self._index(kid, ghost)

    def _switch(self, step: Step) -> str:
        return f"crate::{SWITCH}({self.switches[step]})"

    def _pieces(self, lines: list[Line], indent: str) -> list[Piece]:
        def expand(text: str) -> str:
            rest = text.lstrip("\t")
            return "\n" + indent + self.unit * (len(text) - len(rest)) + rest

        return [Piece(expand(text), step) for text, step in lines]

    def _between(self, end: int, start: int, lines: list[Line], indent: str, next_indent: str) -> Edit:
        """Puts whole lines between two tokens. A comment at the end of a line stays on that line."""
        gap = self.source.text[end:start]
        first, newline, _ = gap.partition(b"\n")
        pieces = self._pieces(lines, indent)
        if newline and b"/*" not in first:
            return Edit.insert(self.source, end + len(first.removesuffix(b"\r")), *pieces)
        blank = len(gap) - len(gap.lstrip(b" \t"))
        return Edit(Span(self.source.path, end, end + blank), (*pieces, Piece("\n" + next_indent)))

    def _depth(self, indent: str) -> int:
        return len(indent.expandtabs(4)) // 4

    def helper(self, step: Step) -> Edit:
        """Behind switches it is taken on trust, since it cannot be switched off. The gate checks it."""
        start = outermost(Target(self.source, self.function)).start
        indent, (first, *rest) = self.source.indent_at(start), step.code.text.split("\n")
        first = "#[verifier::external_body] " * bool(self.switches) + first
        pieces = self._pieces([(line, step) for line in rest], indent)
        return Edit.insert(self.source, start, Piece(first, step), *pieces, Piece("\n\n" + indent))

    def clauses(self, anchor: Anchor, steps: list[Step]) -> Iterator[Edit]:
        loop = self.loops.get(anchor.start)
        specs, body = (loop[1], loop[2]) if loop else (self.function.signature.specs, self.function.body)
        indent = self.source.indent_at(loop.start if loop else self.function.head)
        iterator = next((step for step in steps if step.role is Role.ITERATOR), None)
        added = {
            role.value: self._claims([step for step in steps if step.role is role], self._depth(indent) + 2)
            for role in CLAUSES
        }
        if induction := [step for step in steps if step.role is Role.INDUCTION]:
            added[Role.DECREASES.value] = self._measures(induction)
        added = {keyword: lines for keyword, lines in added.items() if lines}
        in_attribute = specs.text == "attribute" or not self.function.scope.in_verus
        name = [Piece(show(iterator.code) + (" =>" if in_attribute else ": "), iterator)] if iterator else []
        if in_attribute and specs.text != "attribute":
            sections = self._pieces(_deeper(_sections(added)), indent)
            closing = Piece(f"\n{indent})]\n{indent}")
            yield Edit.insert(self.source, anchor.start, Piece("#[verus_spec("), *name, *sections, closing)
            return
        first, last = specs.start, body.start
        if in_attribute:
            text = self.source.text
            first, last = (
                text.index(b"(", text.index(b"verus_spec", first)) + 1,
                text.rindex(b")", 0, specs.end),
            )
            first = specs[0].start if specs.kids else first
            first = len(text[:first].rstrip())
        if loop and name:
            yield Edit.insert(self.source, first if in_attribute else loop[0][1].start, *name)
        yield from self._merge(specs.kids, added, first, last, indent)

    def _merge(
        self, existing: tuple[Node, ...], added: dict[str, list[Line]], first: int, last: int, indent: str
    ) -> Iterator[Edit]:
        """Each new claim joins its keyword's section, and each new section takes its place in the order."""
        order = ["requires", "recommends", *(role.value for role in CLAUSES)]
        order[-1:-1] = ["default_ensures", "returns"]
        ends, starts = [first, *(old.end for old in existing)], [*(old.start for old in existing), last]
        for end, start, before, after in zip(ends, starts, [None, *existing], [*existing, None], strict=True):
            lines: list[Line] = []
            if before and before.text in added:
                if before.kids and before.end == before[-1].end:
                    yield Edit.insert(self.source, end, Piece(","))
                lines = _deeper(added.pop(before.text))
            limit = order.index(after.text) if after and after.text in order else len(order)
            due = {key: added.pop(key) for key in list(added) if order.index(key) < limit}
            if lines := lines + _sections(due):
                yield self._between(end, start, lines, indent + self.unit, indent + self.unit * bool(after))

    def _claims(self, steps: list[Step], depth: int) -> list[Line]:
        if steps and steps[0].role is Role.DECREASES:
            return self._measures(steps)
        return [
            (line, step)
            for step in steps
            for line in (
                [f"{self._switch(step)} ==> ({show(step.code)}),"]
                if step in self.switches
                else clause_lines(step.code, depth)
            )
        ]

    def _measures(self, steps: list[Step]) -> list[Line]:
        parts = {step: step.code.kids if step.code.kind == "tuple" else (step.code,) for step in steps}
        if steps[0] not in self.switches:
            return [(", ".join(map(show, parts[steps[0]])) + ",", steps[0])]
        lines: list[Line] = []
        for position in range(max(map(len, parts.values()))):
            lines.append(("(", None))
            for step, components in parts.items():
                if position < len(components):
                    lines.append((f"if {self._switch(step)} {{ ({show(components[position])}) as int }} else", step))
            lines.append(("{ 0int }),", None))
        return lines

    def statements(self, anchor: Anchor, steps: list[Step]) -> Iterator[Edit]:
        block, ghost = self.blocks[anchor.start]
        brace = self.source.text.index(b"{", block.start)
        outer = self.source.indent_at(block.end - 1)
        starts_line = block.kids and b"\n" in self.source.text[brace : block[0].start]
        indent = self.source.indent_at(block[0].start) if starts_line else outer + self.unit
        previous = block[anchor.index - 1] if anchor.index else None
        end, at_end = previous.end if previous else brace + 1, anchor.index == len(block.kids)
        start = block.end - 1 if at_end else block[anchor.index].start
        if previous and at_end and self.source.text[end - 1 : end] not in b";}":
            yield Edit.insert(self.source, end, Piece(";"))
        lines = self._statement_lines(steps, ghost, self._depth(indent))
        yield self._between(end, start, lines, indent, outer if at_end else indent)

    def _statement_lines(self, steps: list[Step], ghost: bool, depth: int) -> list[Line]:
        declarations = [step for step in steps if step.role.declares]
        statements = [step for step in steps if not step.role.declares]
        in_verus = self.function.scope.in_verus
        declared: list[Line] = [(line, s) for s in declarations for line in statement_lines(s.code, depth)]
        if declared and not (ghost or in_verus):
            declared = [("proof_decl! {", None), *_deeper(declared), ("}", None)]
        only_asserts = all(
            step not in self.switches and step.code.kind in ("assert", "assertforall") for step in statements
        )
        bare = ghost or not statements or (only_asserts and in_verus and self.function.mode == "exec")
        lines = [line for step in statements for line in self._statement(step, depth + (not bare))]
        opening = "proof {" if in_verus else "proof! {"
        return declared + (lines if bare else [(opening, None), *_deeper(lines), ("}", None)])

    def _statement(self, step: Step, depth: int) -> list[Line]:
        lines: list[Line] = []
        for text in statement_lines(step.code if step in self.children else without_hole(step.code), depth):
            if text.lstrip("\t") != HOLE.text:
                lines.append((text, step))
                continue
            tabs = text.removesuffix(HOLE.text)
            inner = self._statement_lines(self.children[step], True, depth + len(tabs))
            lines += [(tabs + line, owner) for line, owner in inner]
        return [(f"if {self._switch(step)} {{", step), *lines, ("}", step)] if step in self.switches else lines


def _sections(claims: Mapping[str, list[Line]]) -> list[Line]:
    lines: list[Line] = []
    for keyword, added in claims.items():
        if keyword == Role.DECREASES.value:
            lines += [(f"{keyword} {added[0][0]}", added[0][1]), *added[1:]]
        else:
            lines += [(keyword, None), *_deeper(added)]
    return lines
