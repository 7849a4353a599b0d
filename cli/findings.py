"""A result as a flat list of things to say about places, for the formats that tools read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from verus_agent.agent.report import VACUOUS
from verus_agent.cli.result import CrateResult, Edit, FunctionResult, Label, Location, Message, Position, Result

RULES = {
    "proved": "A proof was found and written",
    "missing-proof": "A proof was found, and is not in the file",
    "unproved": "Verus cannot prove an obligation",
    "placeholder": "A placeholder stands for a proof",
    "trusted": "A new proof calls an axiom or an admitted lemma",
    "vacuous": "A new proof rests on preconditions that no input meets",
    "does-not-compile": "The crate does not compile",
    "incomplete": "Part of the run was not carried out",
}
_FATES = {
    "failed": "no proof found",
    "timed_out": "no proof found within the budget",
    "failed_before": "no proof found by an earlier search",
    "skipped": "not attempted",
}


@dataclass(frozen=True)
class Finding:
    rule: str
    level: Literal["error", "warning", "note"]
    text: str
    location: Location
    details: Sequence[str] = ()
    related: Sequence[Label] = ()
    fix: Sequence[Edit] = ()  # all the crate's edits, since Verus verified them together


def findings(result: Result) -> Iterator[Finding]:
    for crate in result.crates:
        top = Location(crate.root, Position(1, 1, 0), Position(1, 1, 0))
        if crate.status == "out_of_time":
            yield Finding("incomplete", "error", "the deadline passed before Verus had checked this crate", top)
        yield from (Finding("incomplete", "warning", warning, top) for warning in crate.warnings)
        for place in crate.placeholders:
            yield Finding("placeholder", "warning", "a placeholder stands for a proof", place)
        for function in crate.functions:
            yield from _of_function(function, crate, result.written)
        rule = "does-not-compile" if crate.status == "does_not_compile" else "unproved"
        yield from (_of_error(rule, error, "", top) for error in crate.errors)


def _of_function(function: FunctionResult, crate: CrateResult, written: bool) -> Iterator[Finding]:
    name, place = f"`{function.name}`", function.location
    given = f", given {', '.join(function.given)}" * bool(function.given)
    if function.status == "proved" and written:
        yield Finding("proved", "note", f"proved {name}{given}", place)
    elif function.status == "proved":
        text = f"{name} lacks a proof that `verus-agent prove` can write{given}"
        yield Finding("missing-proof", "error", text, place, fix=crate.edits)
    elif function.status == "placeholder":
        yield Finding("placeholder", "error", f"{name} still holds a placeholder", place)
    if function.vacuous:
        yield Finding("vacuous", "warning", f"{name} {VACUOUS}", place)
    left = [
        line
        for goal in function.goals
        for line in (f"goal left: {goal.claim}", *(f"  assuming: {fact}" for fact in goal.assuming))
    ]
    left[:0] = [f"note: {function.counterexample}"] * bool(function.counterexample)
    for error in function.errors:
        fate = f" ({_FATES[function.status]} for {name})"
        yield _of_error("unproved", error, fate, place, left if error is function.errors[-1] else ())
    for callee in function.trusted:
        yield Finding(
            "trusted", "warning", f"the proof of {name} calls {callee}, which is trusted without proof", place
        )


def _of_error(rule: str, error: Message, fate: str, fallback: Location, more: Sequence[str] = ()) -> Finding:
    main, *others = error.labels or [Label(fallback, "")]
    details = [*filter(None, [main.text]), *error.notes, *more]
    return Finding(
        rule, "error", f"[{error.code}] " * bool(error.code) + error.text + fate, main.location, details, others
    )
