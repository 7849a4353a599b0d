"""Tries a function that has no proof on small inputs. For a lemma, Verus then confirms the one that refutes it."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import trio

from verus_agent.agent.goals.goal import Setting
from verus_agent.agent.refuting.evaluation import Evaluator, outcome
from verus_agent.agent.refuting.inputs import LARGEST, inputs
from verus_agent.agent.refuting.values import Unknown, Value, spelt
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.edits import Edit, Patch, Piece
from verus_agent.verus_adapter.runner import Outcome
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.survey import Survey
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import Node, clauses
from verus_agent.verus_adapter.ty import parse_type


@dataclass(frozen=True)
class Counterexample:
    inputs: Mapping[str, str]  # as Verus text
    result: str  # empty if it has none
    claim: str  # the postcondition that fails
    confirmed: bool = False  # Verus has proved the preconditions of these inputs, and the claim's negation

    def __str__(self) -> str:
        inputs = ", ".join(f"{name} = {text}" for name, text in self.inputs.items())
        verdict = f"`{self.claim}` {'is' if self.confirmed else 'looks'} false" + f" for {inputs}" * bool(inputs)
        return verdict + f", where the result seems to be {self.result}" * bool(self.result)


async def counterexamples(
    surveyed: Survey, settings: Sequence[Setting], seconds: float
) -> dict[Target, Counterexample]:
    found: dict[Target, Counterexample] = {}
    with trio.move_on_after(seconds):
        for setting in settings:
            await trio.lowlevel.checkpoint()
            with contextlib.suppress(Unknown, ParseError):
                found[setting.target] = _search(surveyed, setting.target)
        lemmas = [
            setting for setting in settings if setting.target in found and setting.target.function.mode == "proof"
        ]
        for target in await _confirmed(surveyed, lemmas, found) if lemmas else ():
            found[target] = replace(found[target], confirmed=True)
    return found


def _search(surveyed: Survey, target: Target) -> Counterexample:
    function = target.function
    ensured = clauses(function.signature.specs, "ensures")
    if function.scope.container not in ("mod", "impl") or function.transition or not ensured:
        raise Unknown  # its contract is not all here
    evaluator = Evaluator(surveyed.runner.crate, 0)
    for arguments in inputs(evaluator, function):
        with contextlib.suppress(Unknown):
            return _refutation(evaluator, target, arguments)
    raise Unknown


def _refutation(evaluator: Evaluator, target: Target, arguments: Sequence[Value]) -> Counterexample:
    scope, result = outcome(evaluator, target, arguments)
    for claim in clauses(target.function.signature.specs, "ensures"):
        with contextlib.suppress(Unknown):
            if evaluator.value(claim, scope) is False:
                signature = target.function.signature
                texts = map(
                    spelt, arguments, (parse_type(binder[1].text) for binder in signature.parameters), strict=True
                )
                given = dict(zip(target.function.parameter_names, texts, strict=True))
                returned = "" if result is None else spelt(result, parse_type(signature.result[1].text))
                return Counterexample(given, returned, show(claim))
    raise Unknown


def _proof(setting: Setting, found: Counterexample, number: int) -> str:
    """A lemma with no contract, whose asserts say that the inputs refute the function."""
    function, lines = setting.target.function, list[str]()
    for binder, (name, text) in zip(function.signature.parameters, found.inputs.items(), strict=True):
        lines.append(f"let {name}: {binder[1].text} = {text};")
        count = 0 if text == "seq![]" or not text.startswith("seq!") else text.count(",") + 1
        lines += [f"let _{name}{index} = {name}[{index}];" for index in range(count)]  # for triggers to match
    lines += [f"reveal_with_fuel({name}, {2 * LARGEST});" for name in sorted(setting.recursive)]
    lines += [f"assert({show(claim)});" for claim in clauses(function.signature.specs, "requires")]
    return f"proof fn verus_agent_refutation_{number}() {{ {' '.join(lines)} assert(!({found.claim})); }}\n"


async def _confirmed(
    surveyed: Survey, lemmas: Sequence[Setting], found: Mapping[Target, Counterexample]
) -> list[Target]:
    """One run for all, with the real solver. An error that belongs to none of them confirms none."""
    steps = {setting.target: Step(Role.LEMMA, Anchor(number), Node("item")) for number, setting in enumerate(lemmas)}
    edits = [
        Edit.insert(s.target.source, s.target.function.start, Piece(_proof(s, found[s.target], n), steps[s.target]))
        for n, s in enumerate(lemmas)
    ]
    runner, patch = surveyed.runner, Patch(surveyed.runner.crate.sources, [*edits, *surveyed.isolate(())])
    async with runner.jobs.one():
        run = await runner.try_out(patch, map(surveyed.module, steps))
    failed = set(map(patch.blamed, run.errors))
    is_whole = run.outcome in (Outcome.VERIFIED, Outcome.FAILED) and not any(e.kind.aborts for e in run.errors)
    return [target for target, step in steps.items() if is_whole and None not in failed and step not in failed]
