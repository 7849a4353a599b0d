"""The first look at a crate: which functions fail, and what their types are."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.diagnostics import Diagnostic
from verus_agent.verus_adapter.edits import Edit, Patch, mark
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.placeholders import placeholders_in
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.runner import Outcome, Run, Runner, require_verdict
from verus_agent.verus_adapter.syntax.items import NO_MEASURE
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import LOOPS, clauses


class CompileError(Exception):
    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__("the crate does not compile")
        self.diagnostics = diagnostics


@dataclass
class Survey:
    """Spans are those of the user's own text."""

    runner: Runner
    program: Program
    first: Run
    failing: dict[Target, list[Diagnostic]] = field(default_factory=dict)
    elsewhere: list[Diagnostic] = field(default_factory=list)  # failures in no function that we can see

    def module(self, target: Target) -> str:
        entry = self.program.entry(target)
        return entry.module if entry else "::".join(target.function.scope.module)

    def isolate(self, kept: Collection[Target]) -> list[Edit]:
        """Stubs the other failing functions, any of which could abort the module."""
        return stubs(target for target in self.failing if target not in kept)


def stubs(targets: Iterable[Target]) -> list[Edit]:
    return [mark(target, "external_body") for target in targets]


def blame(runner: Runner, patch: Patch, error: Diagnostic) -> tuple[Target | None, Diagnostic]:
    """The function at fault, and the diagnostic in terms of the original text."""
    moved = error.moved(patch.original)
    return runner.crate.holder(moved.spans), moved


def lacks_measure(target: Target) -> bool:
    """Whether the text alone shows a loop that Verus will refuse."""
    function = target.function
    verified = function.scope.in_verus or function.has_attribute("verus_spec", "verus_verify")
    exempt = function.may_diverge or function.has_attribute("external", "external_body")
    text = target.source.text[function.tokens[-1].start : function.end]
    if exempt or not verified or function.scope.in_macro or not (b"while" in text or b"loop" in text):
        return False
    try:
        loops = [node for node in function.body.walk() if node.kind in LOOPS and node.kind != "for"]
    except ParseError:
        return False
    return any(not clauses(loop[1], "decreases") for loop in loops)


def placeholders(surveyed: Survey) -> Iterator[Span]:
    """The stand-ins for proofs, in the functions that Verus checks."""
    for target in surveyed.runner.crate.targets:
        entry = surveyed.program.entry(target)
        if entry and entry.assumptions:
            yield from (found.span for found in placeholders_in(target))


async def survey(runner: Runner) -> Survey:
    """One loop without a measure hides every other error, so the first run excuses those that we can see."""
    excused = [target for target in runner.crate.targets if lacks_measure(target)]
    stubbed: list[Target] = []
    found: Survey | None = None
    while True:
        edits = [mark(target, NO_MEASURE) for target in excused if target not in stubbed]
        patch = Patch(runner.crate.sources, edits + stubs(stubbed))
        run = await runner.verify(patch)
        require_verdict(run)
        if run.outcome is Outcome.DID_NOT_COMPILE:
            raise CompileError([error.moved(patch.original) for error in run.errors])
        if run.program is None:
            raise ToolError("Verus stopped without a result:\nit wrote no log of the crate's types")
        found = found or Survey(runner, run.program, run)
        blamed = [blame(runner, patch, error) for error in run.errors]
        for target, error in blamed:
            known = found.failing.setdefault(target, []) if target else found.elsewhere
            known += [error] * (error not in known)
        aborting = [target for target, error in blamed if target and error.kind.aborts and target not in stubbed]
        if aborting:
            stubbed += dict.fromkeys(aborting)
            continue
        if excused and not found.failing and not found.elsewhere:  # `cfg` may remove the loops that we saw
            exact = await runner.verify(Patch(runner.crate.sources))
            if exact.outcome is Outcome.VERIFIED:
                return found
            if not any(map(found.program.entry, excused)):
                require_verdict(exact)
                found.elsewhere += exact.errors
        for target in filter(found.program.entry, excused):
            found.failing.setdefault(target, [])
        found.failing = {target: found.failing[target] for target in runner.crate.targets if target in found.failing}
        return found
