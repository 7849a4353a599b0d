"""The loop computes a recursive spec function: its variables hold the calls so far, or pose the one that is left."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from verus_agent.agent.logic.elaborate import without_casts
from verus_agent.agent.logic.linear import difference, plus, times
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import (
    at,
    between,
    binders,
    choice,
    fresh,
    length,
    method,
    number,
    op,
    quantify,
    value_of,
    var,
    view,
)
from verus_agent.agent.loops.shape import Counter
from verus_agent.agent.loops.site import Guess, Site
from verus_agent.agent.premises.lemma import head
from verus_agent.verus_adapter.syntax.tree import Node, names
from verus_agent.verus_adapter.ty import BOOL, OPAQUE

_MOST_CALLS, _MOST_UNFOLDINGS, _MOST_VARIABLES, _MOST_ASSIGNMENTS = 6, 16, 5, 4
_OBSERVED = 24  # assignments, when most will be weeded out


@dataclass(frozen=True)
class _Fold:
    call: Node
    body: Node
    prior: float
    is_wanted: bool  # by a goal, rather than by the definition of another fold

    @property
    def steps(self) -> list[Node]:
        return [part for part in self.body.walk() if part.kind == "call" and head(part) == head(self.call)]

    @property
    def moving(self) -> list[int]:
        """The places, among the call's parts, of the arguments that the recursion changes."""
        places = range(1, len(self.call.kids))
        return [place for place in places if any(step[place] != self.call[place] for step in self.steps)]

    @property
    def signs(self) -> list[str]:
        """The operators that join a recursive call to the other part of the result."""
        around = (part for part in self.body.walk() if any(step in part.kids for step in self.steps))
        return [*dict.fromkeys(part.text for part in around if part.is_("binary", "+", "*", "^"))]

    def shifts(self, place: int) -> set[int | None]:
        return {difference(without_casts(step[place]), without_casts(self.call[place])) for step in self.steps}

    def at(self, arguments: dict[int, Node]) -> Node:
        return self.call.with_kids(*(arguments.get(place, kid) for place, kid in enumerate(self.call.kids)))


def folds(site: Site) -> Iterator[Guess]:
    for fold in _reached(site):
        for counter in site.indices if len(fold.moving) == 1 else ():
            yield from _so_far(site, fold, counter)
        yield from _left(site, fold)


def _reached(site: Site) -> Iterator[_Fold]:
    """Nearest first, and one for each function with the arguments that it keeps."""
    claims, unfolded = [(goal, True) for goal in (*site.goals, *site.early_goals)], set[str]()
    found: dict[object, _Fold] = {}
    for claim, is_wanted in claims:
        for call in (part for part in claim.walk() if part.kind == "call"):
            is_recursive = site.definitions.is_recursive(call, site.env)
            is_new = head(call) not in unfolded and len(unfolded) < _MOST_UNFOLDINGS
            if not (is_new or is_recursive) or not (body := site.definitions.unfold(call, site.env)):
                continue
            unfolded.add(head(call))
            claims += [(body, is_wanted and not is_recursive)] * is_new
            for fold in (
                _in_scope(site, _Fold(call, body, 0.78 if is_wanted else 0.72, is_wanted)) if is_recursive else ()
            ):
                found.setdefault((head(call), fold.at(dict.fromkeys(fold.moving, number(0))).kids[1:]), fold)
    return itertools.islice(found.values(), _MOST_CALLS)


def _in_scope(site: Site, fold: _Fold) -> Iterator[_Fold]:
    """An argument that means nothing here, such as a quantifier's variable, may be any number that the loop reads."""

    def is_sayable(term: Node) -> bool:
        return site.is_fixed(term) and all(name in site.env.variables or not name.islower() for name in names(term))

    kept = (place for place in range(1, len(fold.call.kids)) if place not in fold.moving)
    loose = [place for place in kept if not is_sayable(fold.call[place])]
    if fold.moving and not loose:
        yield fold
    elif fold.moving and len(loose) == 1:
        read = [var(name) for name in sorted(names(site.shape.node[2])) if name in site.env.variables]
        for value in [term for term in read if site.env.is_integer(term) and site.is_fixed(term)][:3] or [number(0)]:
            call = fold.at({loose[0]: value})
            if body := site.definitions.unfold(call, site.env):
                yield _Fold(call, body, fold.prior * 0.92, fold.is_wanted)


def _holders(site: Site, fold: _Fold, besides: Sequence[Node]) -> list[Node]:
    """The variables that have the type of its result."""
    env = site.env
    fits = env.is_integer if env.is_integer(fold.call) else lambda place: env.type_of(place) == env.type_of(fold.call)
    return [place for place in site.shape.changed if fits(place) and place not in besides][:_MOST_VARIABLES]


def _so_far(site: Site, fold: _Fold, counter: Counter) -> Iterator[Guess]:
    """The recursion runs against the loop, so each round makes the next call of the earlier ones."""
    [place] = fold.moving
    argument, holders = fold.call[place], _holders(site, fold, [counter.term])
    if site.env.type_of(argument).element != OPAQUE:
        for sequence in site.traversed(counter)[:2] if counter.step == 1 else ():
            done = fold.at({place: method(view(sequence), "take", counter.term)})
            yield from ((op(holder, "==", done), fold.prior) for holder in holders)
        return
    shifts = [shift or 0 for shift in fold.shifts(place)]
    is_index = all(without_casts(step[place]).is_("binary", "+", "-") for step in fold.steps) or all(shifts)
    if not is_index or any(shift * counter.direction > 0 for shift in shifts):
        return
    gaps = (difference(without_casts(argument), without_casts(end)) for end in site.limits(counter))
    fitted = next((gap for gap in gaps if gap is not None and abs(gap) <= 2), None) if fold.is_wanted else None
    offsets = {0: 1.0, -counter.direction: 0.98, counter.direction: 0.7} if fitted is None else {fitted: 1.0}
    if max(map(abs, shifts)) > abs(counter.step or 1):  # it needs the call before as well
        offsets = {**{offset - counter.direction: share * 0.98 for offset, share in offsets.items()}, **offsets}
    if site.is_observed:
        offsets = dict.fromkeys(range(-2, 3), 0.98) | {offset: max(share, 0.98) for offset, share in offsets.items()}
    for (offset, share), holder in itertools.product(offsets.items(), holders):
        done = fold.at({place: plus(counter.term, offset)})
        yield op(holder, "==", done), fold.prior * share
        for first in site.initial(holder) or [site.before(holder)] if site.outer or site.is_observed else ():
            if value_of(first) != 0 and (site.outer or fold.signs):
                gains = {value_of(delta) or 1 for delta in site.shape.deltas(holder)} if fold.signs == ["+"] else {1}
                for gain in sorted({1, *gains}):
                    joined = _joined(site, fold, first, times(number(gain), done) if gain != 1 else done)
                    yield from ((op(holder, "==", whole), fold.prior * share) for whole in joined)
    yield from _tables(site, fold, counter, place)


def _tables(site: Site, fold: _Fold, counter: Counter, place: int) -> Iterator[Guess]:
    """A vector holds every call so far."""
    k = var(fresh({*site.env.variables, *names(fold.call)}))
    writes = dict.fromkeys((write.sequence, write.index) for path in site.shape.rounds for write in path.writes)
    for table, index in writes:
        if site.env.is_integer(at(table, k)) != site.env.is_integer(fold.call):
            continue
        if index and any(part.kind == "index" for part in index.walk()):  # it counts for each value
            for key in (key for key in range(1, len(fold.call.kids)) if key != place):
                entry = op(Node("trigger", "", (at(table, k),)), "==", fold.at({place: counter.term, key: k}))
                yield quantify("forall", binders(k.text), [between(number(0), k, length(table))], entry), fold.prior
        if index and counter.term not in index:
            continue
        rising = counter.direction > 0
        span = (number(0), index or length(table)) if rising or not index else (plus(index, 1), length(table))
        for offset in (0, 1):
            entry = op(Node("trigger", "", (at(table, k),)), "==", fold.at({place: plus(k, offset)}))
            yield quantify("forall", binders(k.text), [between(span[0], k, span[1])], entry), fold.prior * 0.98


def _left(site: Site, fold: _Fold) -> Iterator[Guess]:
    """The recursion runs with the loop, whose variables are its arguments."""
    for arguments, variables in _assignments(site, fold):
        rest = fold.at(arguments)
        starts = {counter.term: counter.start for counter in site.counters if counter.start}
        whole = simplify(rest.replace({term: starts.get(term) or site.entry_value(term) for term in variables}))
        if _is_tail(fold):
            yield op(rest, "==", whole), fold.prior
        is_joined = not _is_tail(fold) or site.env.type_of(rest) == BOOL
        for holder in _holders(site, fold, [*variables, *(c.term for c in site.indices[:1])]) if is_joined else ():
            first = site.initial(holder)[:1] or [site.before(holder)]
            for now, then in zip(_joined(site, fold, holder, rest), _joined(site, fold, first[0], whole), strict=True):
                yield op(now, "==", then), fold.prior * 0.98


def _is_tail(fold: _Fold) -> bool:
    inner = (part for part in fold.body.walk() if part.kind in ("call", "method") or part.kind == "binary")
    return not any(step in part and step != part for part in inner for step in fold.steps)


def _joined(site: Site, fold: _Fold, done: Node, rest: Node) -> list[Node]:
    """In the ways in which the definition joins a call to the other part of its result."""
    if site.env.type_of(fold.call) == BOOL:
        return [op(done, "&&", rest), op(done, "||", rest)]
    joined = [op(done, sign, rest) for sign in fold.signs]
    return joined or [choice(op(done, order, rest), done, rest) for order in (">=", "<=")]


def _assignments(site: Site, fold: _Fold) -> Sequence[tuple[dict[int, Node], Sequence[Node]]]:
    """Of variables to the arguments that change. The best are those that start as the call's own."""
    env, counters = site.env, {counter.term: counter for counter in site.counters}
    variables = [*dict.fromkeys([*(c.term for c in site.indices), *site.shape.changed])][:_MOST_VARIABLES]

    def fitted(place: int, variable: Node) -> tuple[float, Node] | None:
        argument, shifts, counter = fold.call[place], fold.shifts(place), counters.get(variable)
        if not (env.is_integer(variable) or env.type_of(variable) == BOOL) or env.is_integer(
            variable
        ) != env.is_integer(argument):
            return None
        is_index = None not in shifts and 0 not in shifts
        if is_index != bool(counter and counter.step) and (is_index or not fold.is_wanted):
            return None
        if counter and is_index and any((shift or 0) * counter.direction < 0 for shift in shifts):
            return None
        starts = [counter.start] if counter and counter.start else site.facts.aliases(variable)[1:]
        gaps = [difference(without_casts(argument), without_casts(start)) for start in starts]
        if 0 in gaps:
            return 1, variable
        gap = next((gap for gap in gaps if gap in (1, -1)), None) if is_index and fold.is_wanted else None
        return (0.5, plus(variable, gap)) if gap else (0, variable)

    options = {(place, variable): fitted(place, variable) for place in fold.moving for variable in variables}
    scored = []
    for chosen in itertools.permutations(variables, len(fold.moving)):
        fits = {
            place: fit for place, variable in zip(fold.moving, chosen, strict=True) if (fit := options[place, variable])
        }
        if len(fits) == len(chosen):
            scored.append(
                (sum(score for score, _ in fits.values()), {p: term for p, (_, term) in fits.items()}, chosen)
            )
    if site.is_observed:
        return [(arguments, chosen) for _, arguments, chosen in sorted(scored, key=lambda found: -found[0])][:_OBSERVED]
    best = max((score for score, *_ in scored), default=0)
    return [(arguments, chosen) for score, arguments, chosen in scored if score == best][:_MOST_ASSIGNMENTS]
