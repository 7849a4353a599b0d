"""Makes schemas of whole lemmas, which the gate has checked, and of closed goals, which are checked here."""

import itertools
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from verus_agent.agent.episode import Episode
from verus_agent.agent.premises.lemma import lemma_of
from verus_agent.agent.schemas.generalise import Conjecture
from verus_agent.agent.schemas.schema import Schema, meaning, parse_function, state, words
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.render import render, without_repeats
from verus_agent.verus_adapter.runner import Outcome
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.survey import Survey
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.tree import Node

_FOR_EACH, _IN_ALL, _RUNS = 3, 16, 3
_TRIAL = "verus_agent_schema_"
type Variant = tuple[Conjecture, tuple[Node, ...]]


def whole_lemmas(surveyed: Survey, episodes: Collection[Episode], texts: Mapping[Path, bytes]) -> Iterator[Schema]:
    """The episodes are those of the proved functions, and the texts those that the gate accepted."""
    sources = surveyed.runner.crate.changed(texts)
    for episode in episodes:
        old, source = episode.target.function, sources[episode.target.source.path]
        lemma = lemma_of(old, "crate")
        if (
            lemma
            and lemma.callable
            and not (old.scope.owner or lemma.broadcast or lemma.admitted or old.signature.result[1])
        ):
            for new in (function for function in source.functions if function.path == old.path and function.has_body):
                text = source.indent_at(new.head) + "proof " + source.text[new.tokens[0].start : new.end].decode()
                text = textwrap.dedent(text.replace("\r\n", "\n")).lstrip()
                yield _schema(surveyed, episode, text, source.functions)


async def closed_goals(surveyed: Survey, episodes: Collection[Episode]) -> list[Schema]:
    """Verus tries each with all its facts, with none, and without each in turn. The fewest that do are kept."""
    owners = dict(itertools.islice(((c, episode) for episode in episodes for c in _conjectures(episode)), _IN_ALL))
    trials: list[Variant] = [
        (conjecture, facts)
        for conjecture in owners
        for facts in dict.fromkeys([conjecture.facts, (), *_less_one(conjecture.facts)])
    ]
    held = await _holding(surveyed, trials)
    spare = {c: [f for f in c.facts if (c, tuple(other for other in c.facts if other != f)) in held] for c in owners}
    barest = [(c, tuple(fact for fact in c.facts if fact not in spare[c])) for c in owners if spare[c]]
    held += await _holding(
        surveyed, [variant for variant in barest if variant not in trials and (variant[0], ()) not in held]
    )
    best = dict(sorted(held, key=lambda variant: -len(variant[1])))
    return [
        _schema(surveyed, episode, c.text(c.name, best[c]), [parse_function(helper.text) for helper in c.helpers])
        for c, episode in owners.items()
        if c in best
    ]


def _less_one(facts: tuple[Node, ...]) -> Iterator[tuple[Node, ...]]:
    return itertools.combinations(facts, max(len(facts) - 1, 0))


def _conjectures(episode: Episode) -> list[Conjecture]:
    """The largest of those that took more than one step."""
    proofs = [proof.within(episode.proofs[0]) if episode.proofs else proof for proof in episode.closed.values()]
    proofs = sorted((proof for proof in proofs if len(proof.steps) > 1), key=lambda proof: -len(proof.steps))
    made = (Conjecture.of(proof, tuple(step.code for step in proof.declarations(Role.LEMMA))) for proof in proofs)
    return list(itertools.islice(filter(None, made), _FOR_EACH))


async def _holding(surveyed: Survey, variants: Sequence[Variant]) -> list[Variant]:
    def helper(target: Target, code: Node) -> Step:
        return Step(Role.LEMMA, Anchor(target.function.start), code)

    trials = {
        helper(c.target, Node("item", "#[verifier::rlimit(1)] " + c.text(f"{_TRIAL}{number}", facts))): (c, facts)
        for number, (c, facts) in enumerate(variants)
    }
    runner = surveyed.runner
    for _ in range(_RUNS):
        if not trials:
            break
        edits = without_repeats(
            (c.target, render(c.target, [*(helper(c.target, code) for code in c.helpers), step]))
            for step, (c, _) in trials.items()
        )
        patch = Patch(runner.crate.sources, [*edits, *surveyed.isolate(())])
        async with runner.jobs.one():
            run = await runner.try_out(patch, (surveyed.module(c.target) for c, _ in trials.values()), f"{_TRIAL}*")
        blamed = {patch.blamed(error) for error in run.errors}
        if run.outcome in (Outcome.VERIFIED, Outcome.FAILED) and not any(error.kind.aborts for error in run.errors):
            return [variant for step, variant in trials.items() if step not in blamed] if None not in blamed else []
        broken = {trials[step][0] for step in trials if step in blamed}
        trials = {step: variant for step, variant in trials.items() if broken and variant[0] not in broken}
    return []


def _schema(surveyed: Survey, episode: Episode, text: str, helpers: Sequence[Function]) -> Schema:
    reached = (surveyed.program.targets.get(entry.path) for entry in episode.setting.reached)
    definitions = [target.function for target in reached if target and target.function.mode == "spec"]
    lemmas = [*(premise.target.function for premise in episode.setting.own_lemmas if premise.target), *helpers]
    own = parse_function(text)
    mentioned = words(own)
    used = [lemma for lemma in lemmas if lemma.mode == "proof" and lemma.name != own.name and lemma.name in mentioned]
    while more := [found for found in definitions if found.name in mentioned and found not in used]:
        used += more
        mentioned = mentioned.union(*map(words, more))
    uses = sorted({(function.name, meaning(function)) for function in used})
    return Schema(text, tuple(uses), episode.target.name, state(surveyed.runner.crate))
