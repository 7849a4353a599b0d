"""Checks what is new in a graph against one lowering, in program order, and propagates what closes.

A check that runs into its resource limit costs fifty times a usual one, and in a large context most checks of many
leaves do. So leaves are only screened at first, and assumed. Those that a goal uses are verified when it closes.
"""

from collections.abc import Iterable, Iterator

from verus_agent.agent.goals.graph import OPENERS, Vertex
from verus_agent.agent.goals.planning import Planner, Steps
from verus_agent.agent.goals.rejections import Rejection, Rejections
from verus_agent.agent.selection import houdini
from verus_agent.verus_adapter.checker import Board, Effort
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Step

_LIKELY = 0.6
_FEW, _MANY = 5, 40  # leaves


class Round:
    def __init__(self, board: Board, rejections: Rejections, base: Steps) -> None:
        self._board, self._rejections, self._base = board, rejections, base
        self._lowered = frozenset(board.steps)
        self._unplanned: list[tuple[Vertex, list[Step]]] = []

    async def run(self, root: Vertex) -> None:
        await self._close(root)
        planner = Planner(self._board, self._rejections, self._lowered)
        for vertex, offered in self._unplanned:
            if vertex.is_live:
                await planner.plan(vertex, self._on(vertex), offered)

    def _on(self, vertex: Vertex) -> Steps:
        """The cuts around it, and inside each the leaves and the closed cuts."""
        steps = set[Step | None](self._base)
        for outer in vertex.lineage():
            steps.update([outer.step], outer.leaves, *(child.proof or () for child in outer.children))
        return self._lowered.intersection(steps)

    def _reject(self, owner: Vertex, rejection: Rejection) -> None:
        owner.leaves = [leaf for leaf in owner.leaves if leaf != rejection.step]
        self._rejections.add(owner, rejection)

    async def _close(self, vertex: Vertex) -> None:
        vertex.stale, offered, vertex.pending = False, vertex.pending, []
        fresh = [child.step for child in vertex.children if child.step and child.failure is None and child.is_open]
        for step in (step for step in (*offered, *fresh) if step not in self._lowered):
            self._reject(vertex, Rejection(step, Kind.OTHER, self._board.uncompiled.get(step, "")))
            vertex.children = [child for child in vertex.children if child.step != step]
        offered = [leaf for leaf in offered if leaf in self._lowered]
        if vertex.failure is None and await self._closes(vertex):
            return
        for tier in _tiers(offered):
            if await self._try(vertex, tier):
                return
        gained = unlocked = False
        for child in sorted(vertex.children, key=lambda child: not child.early):
            if child.is_open and child.step in self._lowered and (child.stale or gained):
                child.failure = None if gained else child.failure
                await self._close(child)
                gained |= not child.is_open
                unlocked |= not child.is_open and child.early and child.proof != {child.step}
        if gained and await self._closes(vertex):
            return
        if offered or fresh or gained:
            self._unplanned.append((vertex, offered))
        for child in vertex.children if unlocked else ():  # a lemma that was waiting for that cut now applies
            for waiting in (v for v in child.open_vertices() if v is not child and not child.early):
                waiting.failure = None
                waiting.touch()

    async def _try(self, vertex: Vertex, offered: list[Step]) -> bool:
        """Keeps the leaves that are not plainly false, as far as the solver can bear them."""
        refuted = await self._board.screen(self._on(vertex).union(offered), offered)
        for step, kind in refuted.items():
            self._reject(vertex, Rejection(step, kind))
        kept = [leaf for leaf in offered if leaf not in refuted]
        vertex.leaves += kept
        if not kept or await self._closes(vertex):
            return bool(kept)
        reveals = [leaf for leaf in kept if leaf.tactic == OPENERS[0] and leaf.prior > 0.8]
        best = sorted(kept, key=lambda leaf: -leaf.prior)[:_FEW]
        instances = [leaf for leaf in kept if leaf.tactic == "instances"]
        for crowding in (instances, [leaf for leaf in kept if leaf not in best], best):
            going = [leaf for leaf in crowding if leaf in vertex.leaves and leaf not in reveals]
            if vertex.failure is not Kind.RESOURCE_LIMIT:
                break
            for leaf in going:
                self._reject(vertex, Rejection(leaf, Kind.RESOURCE_LIMIT))
            if going and any(leaf in vertex.leaves for leaf in kept) and await self._closes(vertex):
                return True
        return False

    def _drop_loops(self, vertex: Vertex) -> bool:
        """A lemma for all arguments can feed its own trigger, once a goal has a term to start it."""
        around = list(vertex.lineage())
        relied = {step for other in around[-1].descendants() for step in other.relies}
        loops = [(v, s) for v in around for s in v.leaves if s.code.kind == "assertforall" and s not in relied]
        for owner, leaf in loops:
            self._reject(owner, Rejection(leaf, Kind.RESOURCE_LIMIT))
        return bool(loops)

    async def _effort(self, vertex: Vertex) -> Effort:
        """The function's own obligations get more, unless they are cheap by themselves and only guesses are left."""
        if vertex.step:
            return Effort.QUICK
        is_dear = await self._board.reasons(self._base, None, Effort.GLANCE) is Kind.RESOURCE_LIMIT
        is_likely = all(leaf.prior >= _LIKELY for leaf in vertex.leaves) or any(c.proof for c in vertex.children)
        return Effort.PATIENT if is_dear or is_likely else Effort.QUICK

    async def _closes(self, vertex: Vertex) -> bool:
        while True:
            on = self._on(vertex)
            reasons = await vertex.reasons(self._board, on, await self._effort(vertex))
            if reasons is Kind.RESOURCE_LIMIT and self._drop_loops(vertex):
                continue
            if isinstance(reasons, Kind):
                vertex.failure = reasons
                return False
            owners = {leaf: outer for outer in vertex.lineage() for leaf in outer.leaves if leaf in on}
            around = self._base.union(outer.step for outer in vertex.lineage() if outer.step)
            used = _with_proofs(vertex, reasons) & on
            if await self._holds(vertex, used | around, used.intersection(owners)):
                return self._settle(vertex, used)
            used, false = await self._traced(vertex, on, used, owners)
            if not false and await self._holds(vertex, used | around, used.intersection(owners)):
                return self._settle(vertex, used)
            if not false:  # a statement can help just by mentioning a term, which no unsat core shows
                await houdini(self._board, owners, false, on.difference(owners))
                if not false and (vertex.step or await self._board.support(on) is not None):
                    return self._settle(vertex, on)
            if not false:
                vertex.failure = Kind.OTHER
                return False
            for leaf, kind in false.items():
                self._reject(
                    owners[leaf], Rejection(leaf, kind, would_close=leaf in reasons and owners[leaf] is vertex)
                )

    async def _holds(self, vertex: Vertex, on: Steps, leaves: Steps) -> bool:
        if vertex.step is None:
            return not await self._board.refute(on, leaves) and await self._board.support(on) is not None
        is_known = on == self._on(vertex) and not leaves
        return is_known or not await self._board.refute(on, {vertex.step, *leaves})

    async def _traced(
        self, vertex: Vertex, on: Steps, used: Steps, leaves: Iterable[Step]
    ) -> tuple[Steps, dict[Step, Kind]]:
        """The steps used, with those that their leaves use in turn; and the first leaf found not to hold."""
        for leaf in (step for step in reversed(self._board.steps) if step in leaves):
            if leaf in used:
                reasons = await self._board.reasons(on, leaf, Effort.QUICK)
                if isinstance(reasons, Kind):
                    return used, {leaf: reasons}
                used |= _with_proofs(vertex, reasons) & on
        return used, {}

    @staticmethod
    def _settle(vertex: Vertex, used: Steps) -> bool:
        inside = used.intersection([*vertex.leaves, *(step for child in vertex.children for step in child.proof or ())])
        vertex.proof, vertex.relies = inside.union([vertex.step] if vertex.step else []), used - inside
        return True


def _tiers(leaves: list[Step]) -> Iterator[list[Step]]:
    """Likely leaves go first, on their own. Of many, the instances wait too, since each enlarges the context."""
    likely = [leaf for leaf in leaves if leaf.prior >= _LIKELY]
    first = [leaf for leaf in likely if leaf.tactic != "instances" or len(likely) <= _MANY]
    rest = [leaf for leaf in likely if leaf not in first], [leaf for leaf in leaves if leaf.prior < _LIKELY]
    return filter(None, (first, *rest))


def _with_proofs(vertex: Vertex, steps: Steps) -> Steps:
    """With all that the closed cuts among them rest on."""
    cuts = {child.step: child for outer in vertex.lineage() for child in outer.children if child.proof}
    found = list(steps)
    for step in found:
        found += ((cuts[step].proof or frozenset[Step]()) | cuts[step].relies).difference(found) if step in cuts else ()
    return frozenset(found)
