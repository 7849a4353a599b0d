"""Makes prompts of goal records and loops, with what the crate's text says about them. It needs no Verus."""

import contextlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property

from verus_agent.agent.premises.lemma import lemma_of
from verus_agent.agent.trace import GoalRecord
from verus_agent.agent.tracing import statement
from verus_agent.models.prompts import HERE, Ask, Prompt
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.source import Source, Span
from verus_agent.verus_adapter.syntax.tokens import ParseError, flatten, spell
from verus_agent.verus_adapter.syntax.tree import Node, clauses

_DEFINITIONS, _LEMMAS = 8, 6
_COMMON = 40  # a name that more lemmas than this mention finds none of them


def _called(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for text in texts for name in re.findall(r"(\w+)(?:::<[^()]*>)?\(", text)))


def readable_targets(sources: Iterable[Source]) -> list[Target]:
    """The functions of the files whose brackets balance."""
    found: list[Target] = []
    for source in sources:
        with contextlib.suppress(ParseError):
            found += [Target(source, function) for function in source.functions]
    return found


def declaration(function: Function) -> str:
    """Without the contract, which a goal holds as claims and facts."""
    specs = function.signature.specs
    end = specs.start if specs.kids and not specs.text else function.tokens[-1].start
    return "proof " * (function.mode == "proof") + spell(token for token in function.tokens if token.end <= end)


def contract(function: Function, *keywords: str) -> list[str]:
    return [show(claim) for claim in clauses(function.signature.specs, *keywords)]


class Background:
    def __init__(self, targets: Sequence[Target]) -> None:
        """`targets` are all the functions of the crate."""
        self._targets, self._own = targets, {target.function.name for target in targets}
        self._specs: dict[str, list[Target]] = defaultdict(list)
        for target in targets:
            if target.function.mode == "spec" and target.function.has_body:
                self._specs[target.function.name].append(target)
        self._spelled = cache(lambda function: "spec " + spell(function.tokens))

    def goal(self, target: Target, goal: GoalRecord, ask: Ask, rejected: str = "", diagnostic: str = "") -> Prompt:
        """Schemas show only for recombining: that any were offered would tell the value head how the search went.

        So do other crates' lemmas, since a goal that is read from a file has none.
        """
        said = [*goal.claims, *goal.facts]
        lemmas = self._lemmas(target, said) if goal.lemmas is None else goal.lemmas
        if ask is not Ask.RECOMBINE:
            lemmas = [text for text in lemmas if text.partition("(")[0].rpartition("::")[2] in self._own]
        places = {word: place for place, word in enumerate(dict.fromkeys(re.findall(r"\w+", " ".join(said))))}
        variables = sorted(goal.variables, key=lambda name: places.get(name, len(places)))
        return Prompt(
            ask,
            tuple(goal.claims),
            rejected=rejected,
            diagnostic=diagnostic,
            declaration=declaration(target.function),
            definitions=self._definitions(target, said),
            lemmas=(*(goal.schemas if ask is Ask.RECOMBINE else ()), *lemmas),
            variables=tuple(f"{name}: {goal.variables[name]}" for name in variables if name.isidentifier()),
            facts=tuple(goal.facts),
        )

    def loop(
        self, target: Target, loop: Node, hidden: Sequence[Span] = (), rejected: str = "", diagnostic: str = ""
    ) -> Prompt:
        """Asks for the loop's clauses, or for the repair of a rejected one. The code is shown less what is `hidden`."""
        function = target.function
        claims, facts = contract(function, "ensures"), contract(function, "requires")
        code = _code(target, loop, hidden)
        head = f"{show(loop[0][0])} in {show(loop[0][1])}" if loop.kind == "for" else show(loop[0])
        return Prompt(
            Ask.REPAIR if rejected else Ask.CLAUSES,
            tuple(claims),
            f"{loop.kind} {head}".strip(),
            rejected,
            diagnostic,
            declaration(function),
            self._definitions(target, [*claims, *facts]),
            facts=tuple(reversed(facts)),
            code=code,
        )

    def _definitions(self, target: Target, said: Sequence[str]) -> tuple[str, ...]:
        """Breadth first. Of namesakes, the one in this file; if that leaves several, none, since types are unknown."""
        names, found = _called(said), list[str]()
        for name in names:
            namesakes = self._specs.get(name, [])
            meant = [other for other in namesakes if other.source is target.source] or namesakes
            if len(meant) == 1 and len(found) < _DEFINITIONS:
                found.append(self._spelled(meant[0].function))
                names += [inner for inner in _called(found[-1:]) if inner not in names]
        return tuple(found)

    @cached_property
    def _about(self) -> dict[str, list[tuple[Target, str]]]:
        found = defaultdict(list)
        for target in self._targets:
            if lemma := lemma_of(target.function, "crate"):
                for symbol in sorted(lemma.symbols):
                    found[symbol].append((target, statement(lemma, lemma.name)))
        return found

    def _lemmas(self, target: Target, said: Sequence[str]) -> list[str]:
        """For a goal that no search has retrieved lemmas for: the crate's, by the rare names that they share."""
        scores = Counter[str]()
        for name in _called([*said, *self._definitions(target, said)]):
            about = self._about.get(name, [])
            about = about if len(about) <= _COMMON else [pair for pair in about if pair[0].source is target.source]
            for other, text in about:
                if other != target:
                    scores[text] += round(100 / math.log(1 + len(about)))
        return [text for text, _ in scores.most_common(_LEMMAS)]


def _code(target: Target, loop: Node, hidden: Sequence[Span]) -> tuple[str, ...]:
    """The body's lines without comments or indentation, with a mark before the loop."""
    text, parts, end = target.source.text, list[str](), target.function.tokens[-1].start
    for token in flatten(target.function.tokens[-1].inner):
        if not any(span.start <= token.start < span.end for span in hidden):
            gap = "\n" if b"\n" in text[end : token.start] else " " * (token.start > end)
            gap = " " if token.text == "{" and gap and parts and parts[-1] not in ";{}" else gap
            parts += [f"\n{HERE}\n" if token.start == loop.start else gap, token.text]
            end = token.end
    return tuple(filter(None, map(str.strip, "".join(parts).splitlines())))
