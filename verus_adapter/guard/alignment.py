"""Shows that one file's tokens are another's plus allowed insertions."""

import bisect
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from verus_agent.verus_adapter.guard.forms import Surroundings, refuse
from verus_agent.verus_adapter.guard.insertions import Insertion, in_function, in_item
from verus_agent.verus_adapter.guard.violation import Reason, Violation
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.source import Source, Span
from verus_agent.verus_adapter.syntax.tokens import Lexeme, ParseError, Token, flatten
from verus_agent.verus_adapter.syntax.tree import LOOPS, Node

_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class _State:
    old: int
    new: int
    closers: tuple[int, ...] = ()  # braces still to be skipped, because their partners were


def check_text(before: Mapping[Path, Source], after: Mapping[Path, Source]) -> list[Span]:
    """The inserted stretches of `after`, which holds the changed files. Raises `Violation`."""
    words = _CrateWords(list(before.values()))
    inserted = []
    for path, new in after.items():
        try:
            if new.text != before[path].text:
                inserted += _Alignment(before[path], new, words).run()
        except ParseError as error:
            raise Violation(Reason.SYNTAX, Span(path, error.offset, error.offset + 1), str(error)) from None
    return inserted


def _words(tokens: list[Token]) -> set[str]:
    return {token.text.removeprefix("r#") for token in tokens if token.kind is Lexeme.WORD}


@dataclass(frozen=True)
class _CrateWords(Collection[str]):
    """Lazy, because only a new item has to be checked against every file."""

    sources: list[Source]

    @cached_property
    def _all(self) -> set[str]:
        """A file that we cannot read may be one that `cfg` leaves out. Whatever might be a word in it counts."""
        return set().union(
            *(
                _words(list(flatten(source.tokens)))
                if source.readable_items
                else _WORD.findall(source.text.decode(errors="replace"))
                for source in self.sources
            )
        )

    @cached_property
    def macros(self) -> set[str]:
        defining = [source for source in self.sources if b"macro_rules" in source.text]
        names = {item.name for source in defining for item in source.readable_items if item.kind == "macro_rules"}
        unread = (source.text.decode(errors="replace") for source in defining if not source.readable_items)
        return names.union(*map(_WORD.findall, unread))

    def __contains__(self, word: object) -> bool:
        return word in self._all

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)


class _Alignment:
    def __init__(self, before: Source, after: Source, crate_words: _CrateWords) -> None:
        self.before, self.after, self.crate_words = before, after, crate_words
        self.old, self.new = list(flatten(before.tokens)), list(flatten(after.tokens))
        self.old_starts, self.new_starts = ([t.start for t in tokens] for tokens in (self.old, self.new))
        self.insertions: dict[int, list[Insertion]] = defaultdict(list)
        self.unread = set(after.functions)
        self.refusals: dict[int, Violation] = {}
        for item in after.items:
            self._add(in_item(item))

    def _index(self, offset: int) -> int:
        return bisect.bisect_left(self.new_starts, offset)

    def _add(self, insertions: Iterator[Insertion]) -> None:
        for insertion in insertions:
            self.insertions[self._index(insertion.start)].append(insertion)

    def run(self) -> list[Span]:
        """Depth first, matching before skipping, so the search is linear unless it has to back up."""
        stack: list[tuple[_State, tuple[Span, ...], bool]] = [(_State(0, 0), (), False)]
        seen, furthest = set(), _State(0, 0)
        while stack:
            state, inserted, skipping = stack.pop()
            if skipping:
                stack += ((later, (*inserted, span), False) for later, span in self._skips(state))
                continue
            if state in seen:
                continue
            seen.add(state)
            furthest = max(furthest, state, key=lambda s: (s.old, s.new))
            if state.new == len(self.new):
                if state.old == len(self.old):
                    return list(inserted)
            elif state.closers and state.closers[-1] == state.new:
                stack.append((_State(state.old, state.new + 1, state.closers[:-1]), inserted, False))
            else:
                stack.append((state, inserted, True))
                if state.old < len(self.old) and self._same(self.old[state.old], self.new[state.new]):
                    stack.append((_State(state.old + 1, state.new + 1, state.closers), inserted, False))
        raise self._explain(furthest)

    @staticmethod
    def _same(old: Token, new: Token) -> bool:
        """A Windows line end inside a literal is the same to rustc."""
        return old.op == new.op or old.op.replace("\r\n", "\n") == new.op.replace("\r\n", "\n")

    def _may_grow(self, function: Function) -> bool:
        """A macro that another file defines can shadow the one that this file imports."""
        scope = function.scope
        return not (scope.in_macro or (scope.machine and scope.machine in self.crate_words.macros))

    def _skips(self, state: _State) -> Iterator[tuple[_State, Span]]:
        function = self.after.function_at(self.new[state.new].start)
        if function in self.unread and function and self._may_grow(function):
            self.unread.remove(function)
            if self.after.text[function.start : function.end] not in self.before.text:
                self._add(in_function(function))
        for insertion in self.insertions.get(state.new, ()):
            end = self._index(insertion.end)
            span = Span(self.after.path, self.new[state.new].start, self.new[end - 1].end)
            if refusal := refuse(insertion, self.new[state.new : end], self._surroundings(state.old)):
                is_old = state.old < len(self.old) and self.before.text.startswith(
                    self.after.text[span.start : span.end], self.old[state.old].start
                )
                if not is_old and not self._stands_for_old(insertion):
                    self.refusals.setdefault(state.new, Violation(refusal[0], span, refusal[1]))
                continue
            closers = (self._index(insertion.partner),) if insertion.partner else ()
            yield _State(state.old, end, state.closers + closers), span

    def _stands_for_old(self, insertion: Insertion) -> bool:
        item = insertion.item
        if item is None or item.kind == "use":
            return False
        return any((old.kind, old.name, old.scope) == (item.kind, item.name, item.scope) for old in self.before.items)

    def _surroundings(self, index: int) -> Surroundings:
        function = self.before.function_at(self.old[index].start) if index < len(self.old) else None
        body: list[Token] = []
        later: list[Token] = []
        if function and function.has_body:
            first, last = (bisect.bisect_left(self.old_starts, at) for at in (function.tokens[-1].start, function.end))
            body, depth = self.old[first:last], 0
            for token in self.old[max(index, first) : last]:
                depth += {"{": 1, "}": -1}.get(token.text, 0)
                if depth < 0:
                    break
                later.append(token)
        may_return = bool(function and function.mode == "proof" and "assert" not in _words(body))
        return Surroundings(self.crate_words, self.crate_words.macros, _words(body), _words(later), may_return)

    def _explain(self, stuck: _State) -> Violation:
        """Prefers a refused insertion that covers the place where matching stopped."""
        token = self.new[min(stuck.new, len(self.new) - 1)] if self.new else Token(Lexeme.PUNCT, "", 0, 0)
        covering = [found for found in self.refusals.values() if found.span.start <= token.start < found.span.end]
        if covering:
            return max(covering, key=lambda found: found.span.start)
        span = Span(self.after.path, token.start, token.end)
        old = self.old[stuck.old] if stuck.old < len(self.old) else None
        detail = f"`{token.op}` stands where `{old.op}` was" if old else f"`{token.op}` is new"
        old_function = self.before.function_at(old.start) if old else None
        if old and old_function and _in_proof_text(old_function, old.start):
            if not self._is_code_at(token):
                return Violation(Reason.PROOF, span, detail)
            if any(later.op == old.op for later in self.new[stuck.new :]):
                return Violation(Reason.CODE, span, detail)
            return Violation(Reason.PROOF, span, detail)
        function = self.after.function_at(token.start)
        if function is None:
            return Violation(Reason.ITEM, span, detail)
        if token.start <= function.tokens[-1].start:
            return Violation(Reason.CONTRACT, span, detail)
        statement = next((kid for kid in function.body.kids if kid.start <= token.start < kid.end), None)
        if statement and statement.kind == "item":
            return Violation(Reason.CAPTURE, span, "an item inside a body can capture names, also in the contract")
        if token.text in ("requires", "ensures", "recommends") and statement and statement.start == token.start:
            return Violation(Reason.CONTRACT, span, f"`{token.text}(..)` in a body is part of the contract")
        reasons = {"spec": Reason.SPECIFICATION, "proof": Reason.PROOF, "exec": Reason.CODE}
        return Violation(reasons[function.mode], span, detail)

    def _is_code_at(self, token: Token) -> bool:
        function = self.after.function_at(token.start)
        return bool(function and function.mode == "exec" and not _in_proof_text(function, token.start))


def _in_proof_text(function: Function, offset: int) -> bool:
    def is_proof(node: Node) -> bool:
        return node.kind in ("assert", "assertforall") or (node.kind == "block" and node.text.startswith("proof"))

    if function.scope.in_macro:
        return False
    parts = (
        node[1] if node.kind in LOOPS else node for node in function.body.walk() if node.kind in LOOPS or is_proof(node)
    )
    return any(part.start <= offset < part.end for part in parts)
