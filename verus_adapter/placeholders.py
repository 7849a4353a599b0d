"""Finds each `admit()` and `assume(false)` of a function, and tells which of them can hide one another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.syntax.tokens import ParseError, flatten
from verus_agent.verus_adapter.syntax.tree import Node

_SPELLINGS = (["admit", "(", ")"], ["assume", "(", "false", ")"], ["assume_", "(", "false", ")"])


@dataclass(frozen=True)
class Placeholder:
    span: Span
    around: tuple[Node, ...]  # the nodes that hold it, from the body inwards; none if we may not edit the body

    @property
    def stands_alone(self) -> bool:
        """Whether it is a whole statement, a block's tail or a match arm's value."""
        kinds = [node.kind for node in self.around[-3:]]
        is_call = kinds[-1:] == ["call"] and self.around[-1][0].start <= self.span.start < self.around[-1][0].end
        is_whole = kinds[-2:-1] in (["block"], ["arm"]) or kinds[:2] == ["block", "statement"]
        return is_call and is_whole and self.around[-1][0].kind == "name"

    @property
    def _scope(self) -> Node:
        """An `assert` forgets what its proof assumed, and keeps only its claim."""
        asserts = (n for n in self.around if n.kind in ("assert", "assertforall") and n[0].text != "false")
        return [self.around[0], *asserts][-1]

    def hides(self, other: Placeholder) -> bool:
        """Whether, if `other` went, this one could still stand in for its proof."""
        if not self.around or not other.around:
            return True
        shared = [ours for ours, theirs in zip(self.around, other.around, strict=False) if ours is theirs]
        fork = shared[-1]
        if fork.kind in ("if", "match") and min(self.span, other.span).start >= fork[0].end:
            return False
        if not any(node is self._scope for node in shared):
            return False
        return self._scope is other._scope or self.span < other.span


def placeholders_in(target: Target) -> list[Placeholder]:
    """By the text alone: Verus may not see the function, and a name may mean something else."""
    function, body = target.function, target.function.tokens[-1]
    if not any(target.source.text.find(word, body.start, body.end) >= 0 for word in (b"admit", b"assume")):
        return []
    tokens, found = list(flatten([body])), []
    editable = not (function.scope.in_macro or function.is_invariant)
    for index, token in enumerate(tokens):
        for words in _SPELLINGS:
            if [t.text for t in tokens[index : index + len(words)]] == words and tokens[index - 1].op != ".":
                span = Span(target.source.path, token.start, tokens[index + len(words) - 1].end)
                try:
                    around = tuple(_holders(function.body, span)) if editable else ()
                except ParseError:
                    around = ()
                found.append(Placeholder(span, around))
    return found


def _holders(node: Node, span: Span) -> Iterator[Node]:
    if node.start <= span.start and span.end <= node.end:
        yield node
        for kid in node.kids:
            yield from _holders(kid, span)


def removable_groups(placeholders: Sequence[Placeholder]) -> list[list[Placeholder]]:
    """The smallest sets of one function's placeholders that can go, with none left that would hide their debt."""
    groups: list[list[Placeholder]] = []
    for new in placeholders:
        tied = [group for group in groups if any(new.hides(old) or old.hides(new) for old in group)]
        groups = [group for group in groups if not any(group is other for other in tied)]
        groups.append([*(old for group in tied for old in group), new])
    return [group for group in groups if all(placeholder.stands_alone for placeholder in group)]
