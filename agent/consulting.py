"""Asks language models for steps and loop clauses. Their text is parsed and guarded here, before Verus sees it."""

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import trio

from verus_agent.agent.episode import Episode
from verus_agent.agent.goals.goal import Move
from verus_agent.agent.goals.graph import Place
from verus_agent.agent.grounding import Grounding, is_in_scope
from verus_agent.agent.guidance import Adviser, Question, Suggestion
from verus_agent.agent.gym import Gym
from verus_agent.agent.loops.written import written_clauses
from verus_agent.agent.schemas.recall import Recall
from verus_agent.agent.settings import Settings
from verus_agent.agent.tactics.written import written
from verus_agent.agent.tracing import clause_text, loops_of, statement
from verus_agent.verus_adapter.steps import Anchor, Role, Step, with_declarations
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.tokens import ParseError, flatten
from verus_agent.verus_adapter.syntax.tree import Node

_LONGEST = 8000  # characters of an answer


@dataclass(frozen=True)
class Option:
    """One question that could be put about a goal."""

    place: Place
    operator: str
    promise: float
    question: Callable[[], Question]


class Consultant:
    """A function may ask each adviser only so many questions. Its clock stands still while it waits for answers."""

    def __init__(self, gym: Gym, settings: Settings, recall: Recall) -> None:
        self._gym, self._advisers, self._expansions = gym, settings.advisers, settings.max_expansions
        self._recall, self._matches = recall, settings.tactics  # matching a lemma against the goal is a tactic
        self._asked = Counter[Episode]()

    def left(self, episode: Episode) -> int:
        return self._expansions - self._asked[episode] if any(not a.spent.stopped for a in self._advisers) else 0

    @contextlib.contextmanager
    def sparing(self, episode: Episode) -> Iterator[None]:
        """Keeps half of the questions for later."""
        kept = self.left(episode) // 2
        self._asked[episode] += kept
        try:
            yield
        finally:
            self._asked[episode] -= kept

    def options(self, episode: Episode, place: Place) -> Iterator[Option]:
        """Decompose, repair and recombine."""

        def ask(rejected: str = "", diagnostic: str = "") -> Question:
            return Question(episode.setting, episode.goal(place), rejected=rejected, diagnostic=diagnostic)

        def recombine() -> Question:
            usable, called = self._recall.usable(episode.setting), self._recall.moves(episode.goal(place))
            names = dict.fromkeys(move.premise for move in called if move.premise)
            return replace(ask(), schemas=[statement(usable[name][0].lemma, name) for name in names])

        yield Option(place, "decompose", 1, ask)
        rejections = (r for r in episode.rejections.at(place.vertex).values() if r.step.anchor == place.anchor)
        if worst := max(rejections, key=lambda r: (r.would_close, r.step.prior), default=None):
            rejected, why = show(worst.step.code), worst.message or worst.kind.value
            yield Option(place, "repair", 0.9 if worst.would_close else 0.5, lambda: ask(rejected, why))
        yield Option(place, "recombine", 0.6, recombine)

    async def _answers(self, episode: Episode, questions: Sequence[Question]) -> list[list[tuple[str, Suggestion]]]:
        """For each question, the suggestions with their advisers' names. All are asked at once, to share a batch."""
        found: dict[tuple[int, Adviser], Sequence[Suggestion]] = {}

        async def ask(number: int, adviser: Adviser) -> None:
            found[number, adviser] = await adviser.suggest(questions[number])

        self._asked[episode] += len(questions)
        episode.say("asking the model")
        with episode.clock.paused():
            async with trio.open_nursery() as nursery:
                for number, adviser in ((n, a) for n in range(len(questions)) for a in self._advisers):
                    nursery.start_soon(ask, number, adviser)
        return [
            [(a.name, said) for a in self._advisers for said in found[number, a] if len(said.text) <= _LONGEST]
            for number in range(len(questions))
        ]

    async def moves(self, episode: Episode, options: Sequence[Option]) -> list[list[Move]]:
        answers = await self._answers(episode, [option.question() for option in options])
        return [self._moves(episode, option.place, said) for option, said in zip(options, answers, strict=True)]

    def _moves(self, episode: Episode, place: Place, answers: Sequence[tuple[str, Suggestion]]) -> list[Move]:
        goal, schemas, moves = episode.goal(place), self._recall.usable(episode.setting), []
        grounding = Grounding(goal, [premise for premise, _ in schemas.values()])
        for name, said in answers:
            for own in _salvaged(lambda text: list(written(goal, text)), said.text):
                own = replace(own, prior=_prior(said))
                for move in (*grounding.moves(own), *(grounding.instances(own) if self._matches else ())):
                    called = (part[0].text for part in move.statement.walk() if part.kind == "call")
                    helpers = (helper for lemma in called if lemma in schemas for helper in schemas[lemma][1])
                    moves.append(replace(move, tactic=name, helpers=tuple(dict.fromkeys(helpers))))
        steps = dict(episode.steps(place, moves))
        return [steps[step] for step in self._gym.admissible(episode, list(steps))]

    async def clauses(self, episode: Episode) -> None:
        """Pools their clauses for each loop with the tactics'. Then asks them to repair one that was refuted."""
        loops, theirs = loops_of(episode.target.function), list[Step]()
        questions = [Question(episode.setting, loop=loop) for loop in loops]
        variables = {token.text for token in flatten(episode.target.function.tokens)}
        gap_before = cache(episode.gap_before)  # it walks the whole function
        for _ in range(2):
            if episode.shrinker or not (questions := questions[: self.left(episode)]):
                return
            new = [
                replace(step, prior=_prior(said), tactic=name)
                for question, answers in zip(questions, await self._answers(episode, questions), strict=True)
                for name, said in answers
                for step in written_clauses(question.loop, gap_before(question.loop.start), said.text)
                if is_in_scope(step.code, episode.setting, {*variables, *map(_declared, with_declarations([step]))})
            ]
            if not (new := self._gym.admissible(episode, [step for step in dict.fromkeys(new) if step not in theirs])):
                return
            theirs += new
            await self._gym.add_clauses(episode, new)
            questions = [repair for loop in loops for repair in _repair(episode, loop, theirs)]


def _declared(step: Step) -> str:
    return step.code[0].text if step.role is Role.GHOST else step.code.text * (step.role is Role.ITERATOR)


def _repair(episode: Episode, loop: Node, theirs: Sequence[Step]) -> Iterator[Question]:
    refuted = episode.selection.refuted
    own = (step for step in theirs if step.anchor == Anchor(loop.start) and step in refuted)
    if step := max(own, key=lambda step: step.prior, default=None):
        yield Question(episode.setting, loop=loop, rejected=clause_text(step), diagnostic=refuted[step].value)


def _salvaged(parse: Callable[[str], list[Move]], text: str) -> list[Move]:
    """The whole answer if it parses, and else those of its lines that do."""
    with contextlib.suppress(ParseError):
        return parse(text)
    lines = text.splitlines()
    return [move for line in lines for move in _salvaged(parse, line)] if len(lines) > 1 else []


def _prior(said: Suggestion) -> float:
    """A likelier answer comes first, and even an unlikely one is worth its few milliseconds."""
    return 0.5 + 0.45 * math.exp(said.log_probability / 8)
