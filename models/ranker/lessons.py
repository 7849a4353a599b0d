"""What the ranker learns from one goal, read from a trace or from a written proof."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from verus_agent.agent.cues import FORMS, Cues, core, form, of_statement
from verus_agent.agent.premises.lemma import Lemma, head, lemma_of
from verus_agent.agent.trace import GoalRecord, MoveRecord, Trace
from verus_agent.models import searched, written
from verus_agent.models.background import readable_targets
from verus_agent.models.examples import Origin
from verus_agent.models.prompts import Ask, Prompt, bucket
from verus_agent.models.ranker.guide import LOOP
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import Node

type Known = Mapping[str, Lemma]  # by their last names


@dataclass(frozen=True)
class Lesson:
    key: object  # the same wherever this goal was met
    goal: Cues
    size: float = math.inf  # of its proof
    bucket: int | None = None  # None if nothing is known of that
    forms: frozenset[int] = frozenset()  # of the steps that its proof took
    lemmas: Sequence[Lemma] = ()  # that its proof called
    unneeded: Sequence[Lemma] = ()  # hard negatives: offered, or in the same crate
    moves: Sequence[tuple[Cues, bool]] = ()  # each with whether the proof needed it


def _own_lemmas(sources: Iterable[Source]) -> Known:
    lemmas = (lemma_of(target.function, "crate") for target in readable_targets(sources))
    return {lemma.name: lemma for lemma in lemmas if lemma}


def _moves(records: Sequence[MoveRecord]) -> list[tuple[Cues, bool]]:
    """Only a goal that some move helped to prove tells the useful from the rest."""
    moves = [(tuple(record.cues.split()), record.needed) for record in records if record.cues]
    return moves if any(needed for _, needed in moves) else []


def from_trace(trace: Trace, library: Known) -> Iterator[Lesson]:
    known = {**library, **_own_lemmas(Source(Path(name), text.encode()) for name, text in trace.sources.items())}
    for search in searched.searches(trace):
        record = search.record
        function = Origin.of(search.target), record.function
        if moves := _moves(record.clauses):
            yield Lesson(function, LOOP, sum(needed for _, needed in moves), moves=moves)
        for goal in record.goals:
            if goal.cues and (goal.status != "open" or goal.moves):
                yield _searched((function, goal.fingerprint), goal, known)


def _searched(key: object, goal: GoalRecord, known: Known) -> Lesson:
    def called(moves: Iterable[MoveRecord]) -> list[Lemma]:
        names = dict.fromkeys(move.premise.rpartition("::")[2] for move in moves)
        return [known[name] for name in names if name in known]

    needed = [move for move in goal.moves if move.needed]
    lemmas, cues = called(needed), {cue for move in needed for cue in move.cues.split()}
    return Lesson(
        key,
        tuple(goal.cues.split()),
        math.inf if goal.proof_size is None else goal.proof_size,
        bucket(goal.proof_size),
        frozenset(number for number, name in enumerate(FORMS) if f"form:{name}" in cues),
        lemmas,
        [lemma for lemma in called(goal.moves) if lemma not in lemmas] if needed else (),
        _moves(goal.moves),
    )


def from_proofs(sources: Sequence[Source], library: Known) -> Iterator[Lesson]:
    """The steps that a proof takes towards one claim count as steps at one goal."""
    own, goals = _own_lemmas(sources), dict[object, tuple[Prompt, list[Node]]]()
    known = {**library, **own}
    for example in written.examples(sources):
        with contextlib.suppress(ParseError):
            if example.prompt.ask is Ask.DECOMPOSE:
                body = parse_expression(f"{{{example.answer}\n}}")
                goals.setdefault((example.origin, example.prompt.claims), (example.prompt, []))[1].extend(body.kids)
    for key, (prompt, steps) in goals.items():
        with contextlib.suppress(ParseError):
            claims, facts = ([*map(parse_expression, texts)] for texts in (prompt.claims, prompt.facts))
            called = dict.fromkeys(head(core(step)) for step in steps)
            offered = (text.partition("(")[0] for text in prompt.lemmas)
            yield Lesson(
                key,
                of_statement(claims, facts, (variable.partition(": ")[2] for variable in prompt.variables)),
                forms=frozenset(FORMS.index(form(step)) for step in steps),
                lemmas=[known[name] for name in called if name in known],
                unneeded=[own[name] for name in offered if name in own and name not in called],
            )


def distinct(pools: Mapping[str, Sequence[Lesson]]) -> dict[str, list[Lesson]]:
    """A goal that several searches met counts once, with its smallest proof. Of equals, the last pool has it."""
    best: dict[object, tuple[str, Lesson]] = {}
    for name, lessons in pools.items():
        for lesson in lessons:
            if lesson.key not in best or lesson.size <= best[lesson.key][1].size:
                best[lesson.key] = name, lesson
    return {name: [lesson for pool, lesson in best.values() if pool == name] for name in pools}
