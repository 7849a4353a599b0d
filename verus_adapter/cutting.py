"""Edits that take statements and clauses out of a function, and leave the rest as it parsed and looked."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.edits import Edit, Piece
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.syntax.tokens import flatten
from verus_agent.verus_adapter.syntax.tree import Node

_REMARK_AFTER = re.compile(rb"[ \t]*//[^\r\n]*")
_REMARKS_BEFORE = re.compile(rb"(?:^[ \t]*//[^\n]*\n)+[ \t]*\Z", re.M)
_PARAGRAPH_END = re.compile(rb"[ \t\r]*\n[ \t\r]*(?:\n|//|\})")


@dataclass(frozen=True)
class _Run:
    start: int
    end: int
    stand_in: str = ""  # what must stand there for the rest to parse as it did


def among(nodes: Iterable[Node]) -> Callable[[Node], bool]:
    """Tells these very nodes from their equals elsewhere."""
    places = {(node.kind, node.start, node.end) for node in nodes}
    return lambda node: (node.kind, node.start, node.end) in places


def vanishes(node: Node, goes: Callable[[Node], bool]) -> bool:
    """Whether it goes, or is a wrapper that would hold nothing."""
    is_wrapper = node.kind in ("statement", "clause") or node.is_("block", "proof", "proof!")
    return goes(node) or (is_wrapper and bool(node.kids) and all(vanishes(kid, goes) for kid in node.kids))


def _stretches(node: Node, parent: str, goes: Callable[[Node], bool]) -> Iterator[_Run]:
    is_plain_assert = node.is_("assert", "") and parent in ("block", "statement")
    if parent in ("block", "arm", "specs") and vanishes(node, goes):
        yield _Run(node.start, node.end, "{}" * (parent == "arm"))
    elif is_plain_assert and node[2].kids and all(vanishes(kid, goes) for kid in node[2].kids):
        yield _Run(node[0].end, node.end, ";" * (parent == "block"))
    elif node.kind == "clause":
        ends = [*(claim.start for claim in node.kids[1:]), node.end]
        yield from (_Run(claim.start, end) for claim, end in zip(node.kids, ends, strict=False) if goes(claim))
    elif node.kind == "if" and node[2] and goes(node[2]):
        yield from _stretches(node[1], node.kind, goes)
        yield _Run(node[1].end, node.end)
    else:
        for kid in node.kids:
            yield from _stretches(kid, node.kind, goes)


def cuts(target: Target, goes: Callable[[Node], bool], *, comments_stay: bool = True) -> Iterator[Edit]:
    """Otherwise a comment goes with the text that it stands in, beside, or above as the heading of a paragraph."""
    function, text = target.function, target.source.text
    tokens = list(flatten([*(group for _, group in function.attribute_tokens), *function.tokens]))
    runs: list[_Run] = []
    for stretch in (
        found for node in (function.signature.specs, function.body) for found in _stretches(node, "", goes)
    ):
        inside = [token for token in tokens if stretch.start <= token.start < stretch.end]
        if stretch.stand_in == ";":
            yield Edit.insert(target.source, stretch.start, Piece(";"))
        ends = [(token.start, token.end) for token in inside] if comments_stay else [(inside[0].start, inside[-1].end)]
        stand_ins = itertools.chain([stretch.stand_in.removesuffix(";")], itertools.repeat(""))
        runs += (_Run(start, end, stand_in) for (start, end), stand_in in zip(ends, stand_ins, strict=False))
    if not comments_stay:
        runs = [_with_remark(text, run) for run in runs]
        runs = [_with_heading(text, run) for run in _joined(text, runs)]
    for run in _joined(text, runs):
        start, end = (run.start, run.end) if run.stand_in else _with_blanks(text, run.start, run.end)
        yield Edit(Span(target.source.path, start, end), (Piece(run.stand_in),))


def _joined(text: bytes, runs: list[_Run]) -> list[_Run]:
    joined: list[_Run] = []
    for run in runs:
        if joined and not text[joined[-1].end : run.start].strip():
            joined[-1] = _Run(joined[-1].start, run.end, joined[-1].stand_in + run.stand_in)
        else:
            joined.append(run)
    return joined


def _line_start(text: bytes, offset: int) -> int:
    return text.rfind(b"\n", 0, offset) + 1


def _with_remark(text: bytes, run: _Run) -> _Run:
    remark = _REMARK_AFTER.match(text, run.end)
    is_alone = not text[_line_start(text, run.start) : run.start].strip()
    return _Run(run.start, remark.end(), run.stand_in) if remark and is_alone else run


def _with_heading(text: bytes, run: _Run) -> _Run:
    heading = _PARAGRAPH_END.match(text, run.end) and _REMARKS_BEFORE.search(text, 0, run.start)
    return _Run(text.index(b"//", heading.start()), run.end, run.stand_in) if heading else run


def _with_blanks(text: bytes, start: int, end: int) -> tuple[int, int]:
    """With the space on one side; or, if nothing else stands there, with its lines and a spare blank one."""
    first, last = _line_start(text, start), text.find(b"\n", end) + 1 or len(text)
    before, after = text[first:start], text[end:last]
    if before.strip():
        return first + len(before.rstrip()), end
    if after.strip():
        return start, end + len(after) - len(after.lstrip())
    above, below = text[_line_start(text, first - 1) : first], text[last : text.find(b"\n", last) + 1]
    if below and not below.strip() and above.rstrip()[-1:] in (b"", b"{"):
        return first, last + len(below)
    return first - len(above) * (not above.strip() and below.lstrip().startswith(b"}")), last
