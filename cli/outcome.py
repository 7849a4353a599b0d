"""What `prove` says about each function, and about the whole run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from verus_agent.agent.report import VACUOUS, CrateReport, FunctionReport, Status
from verus_agent.cli.messages import diagnostic, header, place, plural, shown, visible
from verus_agent.cli.patches import lines_added
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.diagnostics import Diagnostic

_MOST_GOALS, _MOST_FACTS = 3, 5


def describe(report: CrateReport, *, repaired: bool = False) -> list[str]:
    sources = report.crate.sources
    texts = [header("warning", warning) for warning in report.warnings]
    texts += [
        header("warning", f"a placeholder stands for a proof at {place(span, sources)}") for span in report.placeholders
    ]
    if report.out_of_time:
        texts.append(header("warning", f"the deadline passed before Verus had checked {shown(report.crate.root)}"))
    failures = []
    for function in report.functions:
        name, where = function.target.name, f"  {place(function.target.span, sources)}"
        if function.status is Status.PROVED:
            given = f", given {', '.join(function.given)}" * bool(function.given)
            texts.append(header("proved", name + given) + where + "  (from the cache)" * function.cached)
        elif function.status is Status.PLACEHOLDER:
            texts.append(header("warning", f"`{name}` {function.status.value}") + where)
        else:
            failures += _failures(function, repaired)
        texts += [header("warning", f"`{name}` {VACUOUS}") + where] * function.vacuous
        texts += [f"  it no longer has {visible(claim)}" for claim in function.removed]
        texts += [f"  it calls {callee}, which is trusted without proof" for callee in function.trusted]
    return texts + [diagnostic(found, sources) for found in (*failures, *report.elsewhere)]


def _failures(function: FunctionReport, repaired: bool) -> list[Diagnostic]:
    *first, last = function.errors
    advice = [] if repaired or function.status is Status.SKIPPED else repair_advice(function.target, function.errors)
    return [*first, replace(last, notes=(*last.notes, *_notes(function), *advice))]


def repair_advice(target: Target, errors: Sequence[Diagnostic]) -> list[str]:
    from verus_agent.agent.upkeep.diagnosis import failing_parts

    return ["help: proof text that is already there fails; --repair may change or remove it"] * bool(
        failing_parts(target, errors)
    )


def _notes(function: FunctionReport) -> Iterator[str]:
    remainder, fate = function.remainder, "gets the best draft" if function.drafted else "is unchanged"
    yield f"note: {function.status.value} for `{function.target.name}`, which {fate}"
    if function.counterexample:
        yield f"note: {function.counterexample}"
        if function.counterexample.confirmed:  # no goal or budget would help
            return
    yield from _listed("invariant that holds", remainder.invariants)
    for goal in remainder.goals[:_MOST_GOALS]:
        yield f"goal left: {goal.claim}"
        yield from _listed("  assuming", goal.assuming)
    yield from _listed("established", [*dict.fromkeys(f for goal in remainder.goals for f in goal.established)])
    if len(remainder.goals) > _MOST_GOALS:
        yield f"note: the best draft has {plural(len(remainder.goals), 'goal')} left in all"
    if function.status is Status.TIMED_OUT:
        yield "help: a larger --timeout, --deadline, --max-runs or --max-units gives the search longer"
    if remainder.goals and not function.drafted:
        yield "help: --keep-partial writes the best draft, with these goals as asserts"


def _listed(label: str, claims: Sequence[str]) -> Iterator[str]:
    yield from (f"{label}: {claim}" for claim in claims[:_MOST_FACTS])
    if len(claims) > _MOST_FACTS:
        yield f"{label}: and {len(claims) - _MOST_FACTS} more"


def summary(reports: Sequence[CrateReport], seconds: float, *, written: bool) -> str:
    functions = [function for report in reports for function in report.functions]
    proved = sum(function.status is Status.PROVED for function in functions)
    parts = []
    if proved:
        count = sum(map(lines_added, reports))
        change = ("to add", "added")[written] if count >= 0 else "fewer"
        parts.append(f"{plural(proved, 'function')} proved ({plural(abs(count), 'line')} {change})")
    if drafts := sum(function.drafted for function in functions):
        parts.append(f"{plural(drafts, 'draft')} {'written' if written else 'to write'}")
    if proved < len(functions):
        parts.append(f"{plural(len(functions) - proved, 'function')} unproved")
    elif all(report.verifies for report in reports):
        parts.append("everything verifies" if written or not proved else "nothing written")
    else:
        parts.append("obligations remain")
    cached = " (from the cache)" * all(report.cached for report in reports)
    return f"{'; '.join(parts)}{cached} in {seconds:.1f} s"
