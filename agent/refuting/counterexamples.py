"""Tries a function that has no proof on small inputs. For a lemma, Verus then confirms the one that refutes it."""

import contextlib
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import trio

from verus_agent.agent.goals.goal import Setting
from verus_agent.agent.refuting.evaluation import Evaluator, entry, outcome
from verus_agent.agent.refuting.values import Unknown, Value, limits, literal, spelt
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.edits import Edit, Patch, Piece
from verus_agent.verus_adapter.runner import Outcome
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.survey import Survey
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import Node, clauses

_INPUTS, _FUEL, _FUEL_FOR_ONE, _LARGEST = 200, 60_000, 6_000, 6
_CONTAINER = re.compile(r"(Vec|Seq)<(.+)>|\[([^;]+)\]")
type Drawing = Callable[[random.Random, int], Value]  # a value up to some size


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


def _drawing(ty: str, notable: Sequence[int]) -> Drawing:
    ty = ty.removeprefix("&mut ").removeprefix("&")
    if container := _CONTAINER.fullmatch(ty):
        element, made = _drawing(container[2] or container[3], notable), tuple if container[1] == "Seq" else list
        return lambda draw, size: made(element(draw, size) for _ in range(draw.randint(0, size)))
    if ty == "bool":
        return lambda draw, _: draw.random() < 0.5
    low, high = limits(ty)
    near = [value for value in notable if low <= value <= high] or [0]
    return lambda draw, size: draw.choice(near) if draw.random() < size / 20 else draw.randint(-size * (low < 0), size)


def _search(surveyed: Survey, target: Target) -> Counterexample:
    """Small inputs come first. The numbers in the contract, and their neighbours, are tried too."""
    function, draw, fuel = target.function, random.Random(0), _FUEL
    specs = function.signature.specs
    if function.scope.container not in ("mod", "impl") or function.transition or not clauses(specs, "ensures"):
        raise Unknown  # its contract is not all here
    drawings = [_drawing(binder[1].text, sorted({*_notable(specs)})) for binder in function.signature.parameters]
    tried, evaluator = set[str](), Evaluator(surveyed.runner.crate, 0)
    for turn in range(_INPUTS):
        arguments = [drawing(draw, min(turn // 8, _LARGEST)) for drawing in drawings]
        if fuel > 0 and repr(arguments) not in tried:
            tried.add(repr(arguments))
            evaluator.fuel = _FUEL_FOR_ONE
            with contextlib.suppress(Unknown):
                return _refutation(evaluator, target, arguments)
            fuel -= _FUEL_FOR_ONE - evaluator.fuel
    raise Unknown


def _notable(specs: Node) -> Iterator[int]:
    for node in specs.walk():
        with contextlib.suppress(Unknown):
            yield from (literal(node.text) + step for step in (-1, 0, 1) if node.kind == "literal")


def _refutation(evaluator: Evaluator, target: Target, arguments: Sequence[Value]) -> Counterexample:
    function, specs = target.function, target.function.signature.specs
    if all(evaluator.value(claim, entry(function, arguments)) for claim in clauses(specs, "requires")):
        scope, result = outcome(evaluator, target, arguments)
        for claim in clauses(specs, "ensures"):
            with contextlib.suppress(Unknown):
                if evaluator.value(claim, scope) is False:
                    inputs = dict(zip(function.parameter_names, map(spelt, arguments), strict=True))
                    return Counterexample(inputs, "" if result is None else spelt(result), show(claim))
    raise Unknown


def _proof(setting: Setting, found: Counterexample, number: int) -> str:
    """A lemma with no contract, whose asserts say that the inputs refute the function."""
    function, lines = setting.target.function, list[str]()
    for binder, (name, text) in zip(function.signature.parameters, found.inputs.items(), strict=True):
        lines.append(f"let {name}: {binder[1].text} = {text};")
        count = 0 if text == "seq![]" or not text.startswith("seq!") else text.count(",") + 1
        lines += [f"let _{name}{index} = {name}[{index}];" for index in range(count)]  # for triggers to match
    lines += [f"reveal_with_fuel({name}, {2 * _LARGEST});" for name in sorted(setting.recursive)]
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
