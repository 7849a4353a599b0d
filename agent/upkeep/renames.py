"""Makes a crate compile again when only its proof text does not: by a name's likely successor, or else without it."""

import difflib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from verus_agent.agent.cues import core
from verus_agent.agent.premises.library import vstd_lemmas
from verus_agent.agent.versions import Version
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.edits import Edit, Patch, Piece
from verus_agent.verus_adapter.guard.parts import Part, innermost, parts_of, removal
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.survey import CompileError, Survey, survey
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.syntax.tokens import Lexeme, Token, flatten
from verus_agent.verus_adapter.syntax.tree import bound_names

_RUNS, _GUESSES = 12, 3
_UNRESOLVED = ("E0425", "E0599")  # a function or variable; a method


async def compiling(runner: Runner, wants: Callable[[Target], bool]) -> tuple[Version, Survey]:
    """Raises the `CompileError` of the user's text if that is out of reach."""
    mending, patch, first = _Mending(runner, wants), Patch(runner.crate.sources), None
    for _ in range(_RUNS):
        version = Version(runner.crate, patch.texts)
        try:
            return version, await survey(runner.on(version.crate))
        except CompileError as error:
            first = first or error
            if not mending.answer([found.moved(patch.original) for found in error.diagnostics]):
                break
        try:
            patch = Patch(runner.crate.sources, mending.edits())
        except Violation:
            break
    assert first is not None
    raise first


@dataclass
class _Mending:
    """All in terms of the user's text."""

    runner: Runner
    wants: Callable[[Target], bool]
    guesses: dict[tuple[Target, str], list[str]] = field(default_factory=dict)  # the first is in force
    going: dict[Target, set[Part]] = field(default_factory=dict)

    def answer(self, errors: list[Diagnostic]) -> bool:
        """Whether any of them lies in proof text. The others may only follow from those."""
        known, wrong, answered = {key for key, left in self.guesses.items() if left}, set[tuple[Target, str]](), False
        for error in errors:
            span = next(error.spans, None)
            target = self.runner.crate.target_at(span) if span else None
            if not (span and target and self.wants(target) and (part := innermost(parts_of(target), span))):
                continue
            words, answered = _words(target, part.span), True
            named = _words(target, span)[-1:] if error.code in _UNRESOLVED else []
            if named and (target, named[0].text) not in self.guesses:
                self.guesses[target, named[0].text] = self._successors(target, part, named[0])
            elif not named:  # an error in a guess has no text of the user's to point at
                wrong |= (guessed := known.intersection((target, word.text) for word in words))
                if guessed:
                    continue
            if not named or not self.guesses[target, named[0].text]:
                self._remove(target, part)
        for key in wrong:
            del self.guesses[key][0]
        return answered

    def _remove(self, target: Target, part: Part) -> None:
        """With the parts that name its variables."""
        parts, going = parts_of(target), self.going.setdefault(target, set())
        going.add(part)
        later = Span(part.span.path, part.span.end, part.parent.span.end if part.parent else target.function.end)
        for word in (word for word in _words(target, later) if word.text in part.binds):
            if (user := innermost(parts, Span(later.path, word.start, word.end))) and user not in going:
                self._remove(target, user)

    def edits(self) -> Iterator[Edit]:
        for target, going in self.going.items():
            yield from removal(target, going)
        for (target, name), guesses in self.guesses.items():
            parts, going = parts_of(target), self.going.get(target, set())
            for word in _words(target, Span(target.source.path, target.function.head, target.function.end)):
                span = Span(target.source.path, word.start, word.end)
                if guesses and word.text == name and innermost(parts, span) and not any(p.holds(span) for p in going):
                    yield Edit(span, (Piece(guesses[0]),))

    def _successors(self, target: Target, part: Part, word: Token) -> list[str]:
        """A new name is like the old one, or is one that no proof uses yet."""
        calls = (node for node in part.node.walk() if node.kind in ("call", "method"))
        after = re.compile(rb"\s*(::\s*<.*?>\s*)?\(", re.S).match(target.source.text, word.end)
        in_proofs = {found.text for other in parts_of(target) for found in _words(target, other.span)}
        own = {token.text for token in flatten(target.function.tokens)}
        if not after:
            bound = [*target.function.parameter_names, *bound_names(target.function.body)]
            constants = (item.name for item in target.source.items if item.kind == "const")
            scores = {name: 0.5 * (name not in in_proofs) + 0.3 * (name in own) for name in (*bound, *constants)}
            scores = {name: score + _likeness(word.text, name) for name, score in scores.items()}
        else:
            call = [node for node in calls if node.start <= word.start < node.end][-1:] or [part.node]
            is_qualified = target.source.text[: word.start].rstrip().endswith((b".", b"::"))
            count, scores = len(call[0].kids) - (call[0].kind == "call"), {}
            mode = "proof" if core(part.node) is call[0] else "spec"
            for other in self.runner.crate.targets:
                function, is_near = other.function, other.function.scope.module == target.function.scope.module
                if function.mode == mode and other != target and not function.unreadable:
                    is_new = self.runner.crate.mentions[function.name] == 1 or function.name in own - in_proofs
                    name = function.name if is_qualified or is_near else f"crate::{other.name}"
                    if len(function.parameter_names) == count:
                        scores[name] = _likeness(word.text, function.name) + 0.5 * is_new + 0.1 * is_near
            for lemma in vstd_lemmas(self.runner.verus) if mode == "proof" else ():
                if len(lemma.parameters) == count and (likeness := _likeness(word.text, lemma.name)) > 0.75:
                    scores.setdefault(lemma.name if is_qualified else lemma.path, likeness)
        scores.pop(word.text, None)
        return sorted(scores, key=lambda name: -scores[name])[:_GUESSES]


def _likeness(old: str, new: str) -> float:
    return difflib.SequenceMatcher(None, old.removeprefix("lemma_"), new.removeprefix("lemma_")).ratio()


def _words(target: Target, span: Span) -> list[Token]:
    tokens = flatten(target.function.tokens)
    return [token for token in tokens if token.kind is Lexeme.WORD and span.start <= token.start < span.end]
