"""Puts the proof text that functions already have behind switches, so that one Verus run serves to try it in parts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

from verus_agent.verus_adapter.budget import Clock
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.edits import Edit, Patch, Piece, mark
from verus_agent.verus_adapter.guard.parts import Part, Sort, innermost, parts_of
from verus_agent.verus_adapter.replay import Replay
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.smtlog import Query
from verus_agent.verus_adapter.steps import Anchor, Role, Step, without
from verus_agent.verus_adapter.survey import Survey, lacks_measure
from verus_agent.verus_adapter.switch import SWITCH, declare_switch
from verus_agent.verus_adapter.switchboard import replaying
from verus_agent.verus_adapter.syntax.items import NO_MEASURE
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.syntax.tree import Node

_LOWERINGS = 6


@dataclass(eq=False)
class Standing:
    """One function's proof as steps. A variant is another text for a part, which may stand in its place."""

    target: Target
    own: dict[Part, Step] = field(default_factory=dict)
    variants: dict[Step, Part] = field(default_factory=dict)
    queries: list[tuple[Query, Step | None]] = field(default_factory=list)  # none if it could not be lowered

    @classmethod
    def of(cls, target: Target, variants: Mapping[Part, Sequence[str]] = {}) -> Standing:
        """The likeliest of a part's variants comes first."""
        standing = cls(target)
        for part in (part for part in parts_of(target) if part.sort in (Sort.CLAIM, Sort.STATEMENT)):
            around = part.parent
            while around and around not in standing.own:
                around = around.parent
            role, anchor = Role.INVARIANT if part.sort is Sort.CLAIM else Role.STATEMENT, Anchor(part.span.start)
            parent = standing.own[around] if around else None
            standing.own[part] = Step(role, anchor, Node("item"), parent=parent)
            for rank, text in enumerate(variants.get(part, ())):
                standing.variants[Step(role, anchor, Node("item", text), prior=1 / (2 + rank), parent=parent)] = part
        return standing

    @property
    def switches(self) -> dict[Step, int]:
        return {step: number for number, step in enumerate([*self.own.values(), *self.variants])}

    def board(self, runner: Runner, clock: Clock) -> AbstractAsyncContextManager[Replay]:
        return replaying(runner, self.switches, self.queries, clock)

    def edits(self) -> Iterator[Edit]:
        """Where several meet, what closes comes first, and the innermost of those."""
        source, switches = self.target.source, self.switches
        for part, step in reversed(self.own.items()):
            others = [variant for variant, replaced in self.variants.items() if replaced == part]
            pieces = [Piece(_whole(part, switches[other], other.code.text), other) for other in others]
            yield Edit.insert(source, part.span.end, Piece(_around(part, 0)[1], step), *pieces)
        for part, step in self.own.items():
            start = source.text.index(b"{", part.span.start) + 1 if _is_wrapper(part) else part.span.start
            yield Edit.insert(source, start, Piece(_around(part, switches[step])[0], step))
        if lacks_measure(self.target):
            yield mark(self.target, NO_MEASURE)

    def step_at(self, patch: Patch, span: Span) -> Step | None:
        part = innermost(list(self.own), patch.original(span))
        return patch.step_at(span) or (self.own[part] if part else None)

    def drop(self, step: Step) -> None:
        """Its text then stays as it is, with all that stands inside it."""
        kept = set(without(self.switches, {step}))
        self.own = {part: own for part, own in self.own.items() if own in kept}
        self.variants = {other: part for other, part in self.variants.items() if other in kept and part in self.own}


def _is_wrapper(part: Part) -> bool:
    return (part.node[0] if part.node.kind == "statement" else part.node).is_("block", "proof", "proof!")


def _around(part: Part, number: int) -> tuple[str, str]:
    switch = f"crate::{SWITCH}({number})"
    if part.sort is Sort.CLAIM:
        return f"{switch} ==> (", ")"
    if part.in_proof or _is_wrapper(part):
        return f" if {switch} {{ ", " }" + ";" * (part.node.kind == "statement" and _is_wrapper(part))
    return f"proof {{ if {switch} {{ ", " } }"


def _whole(part: Part, number: int, text: str) -> str:
    opening, closing = _around(part, number)
    return f"{', ' if part.sort is Sort.CLAIM else ' '}{opening}{text}{closing}"


async def lower(surveyed: Survey, standings: Sequence[Standing]) -> None:
    """Gives them their queries. A step that does not compile is dropped, and so is a function that still does not."""
    runner, live = surveyed.runner, {standing.target: standing for standing in standings}
    crate = runner.crate
    for _ in range(_LOWERINGS):
        if not live:
            return
        edits = [edit for standing in live.values() for edit in standing.edits()]
        patch = Patch(crate.sources, [*edits, *surveyed.isolate(live), declare_switch(crate)])
        async with runner.jobs.one():
            lowering = await runner.lower(patch, map(surveyed.module, live))

        def holder(span: Span, patch: Patch = patch) -> Standing | None:
            target = crate.target_at(patch.original(span))
            return live.get(target) if target else None

        if lowering.complete:
            for query in lowering.queries:
                if standing := holder(query.span):
                    standing.queries.append((query, standing.step_at(patch, query.span)))
            return
        errors = (error for error in lowering.diagnostics if error.level.startswith("error"))
        spans = [span for error in errors if (span := next(filter(holder, error.spans), None))]
        faults = [(standing, standing.step_at(patch, span)) for span in spans if (standing := holder(span))]
        if not faults:
            return
        for standing, step in faults:
            standing.drop(step) if step else live.pop(standing.target, None)
