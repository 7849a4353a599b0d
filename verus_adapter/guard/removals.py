"""The allow-list of removals: a placeholder, and the wrapper that held nothing else."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.edits import Edit, Patch, Piece
from verus_agent.verus_adapter.guard.violation import Reason, Violation
from verus_agent.verus_adapter.placeholders import Placeholder, placeholders_in, removable_groups
from verus_agent.verus_adapter.syntax.source import Source, Span
from verus_agent.verus_adapter.syntax.tokens import flatten
from verus_agent.verus_adapter.syntax.tree import Node


def without_placeholders(crate: Crate, spans: Collection[Span]) -> dict[Path, bytes]:
    """The files that change. Comments stay. Raises `Violation` unless the spans are whole removable groups."""
    edits, allowed = list[Edit](), set[Span]()
    for target in filter(None, dict.fromkeys(map(crate.target_at, spans))):
        groups = removable_groups(placeholders_in(target))
        going = [found for group in groups if all(found.span in spans for found in group) for found in group]
        allowed.update(found.span for found in going)
        edits += _edits(target, going)
    for span in sorted(set(spans) - allowed):
        raise Violation(Reason.PROOF, span, "it is no placeholder, or one that stays would hide what it stood for")
    return Patch(crate.sources, edits).texts


def _edits(target: Target, going: Sequence[Placeholder]) -> Iterator[Edit]:
    calls = {found.around[-1].start for found in going}

    def vanishes(node: Node) -> bool:
        if node.kind == "statement" or node.is_("block", "proof", "proof!"):
            return bool(node.kids) and all(map(vanishes, node.kids))
        return node.kind == "call" and node.start in calls

    def cuts(node: Node, parent: str) -> Iterator[tuple[int, int, str]]:
        """Each stretch whose tokens go, and what must stand there for the rest to parse as it did."""
        is_plain_assert = node.is_("assert", "") and parent in ("block", "statement")
        if parent in ("block", "arm") and vanishes(node):
            yield node.start, node.end, "{}" * (parent == "arm")
        elif is_plain_assert and node[2].kids and all(map(vanishes, node[2].kids)):
            yield node[0].end, node[0].end, ";" * (parent == "block")
            yield node[0].end, node.end, ""
        else:
            for kid in node.kids:
                yield from cuts(kid, node.kind)

    source, tokens = target.source, list(flatten(target.function.tokens[-1:]))
    runs: list[tuple[int, int, str]] = []
    for start, end, stand_in in cuts(target.function.body, ""):
        if start == end:
            yield Edit.insert(source, start, Piece(stand_in))
        for token in (token for token in tokens if start <= token.start < end):
            if runs and not source.text[runs[-1][1] : token.start].strip():
                runs[-1] = runs[-1][0], token.end, runs[-1][2] + stand_in
            else:
                runs.append((token.start, token.end, stand_in))
            stand_in = ""
    for start, end, stand_in in runs:
        yield Edit(Span(source.path, start, end) if stand_in else _with_blanks(source, start, end), (Piece(stand_in),))


def _with_blanks(source: Source, start: int, end: int) -> Span:
    """With the space on one side, or with its whole line if nothing else stands there."""
    text = source.text
    line = text.rfind(b"\n", 0, start) + 1
    before, after = text[line:start], text[end : text.find(b"\n", end) + 1 or len(text)]
    if before.strip():
        return Span(source.path, line + len(before.rstrip()), end)
    if after.strip():
        return Span(source.path, start, end + len(after) - len(after.lstrip()))
    return Span(source.path, line, end + len(after))
