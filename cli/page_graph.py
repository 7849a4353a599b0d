"""One search of a trace, for the report: its loop clauses, and its goals as a tree."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from verus_agent.agent.trace import GoalRecord, MoveRecord, SearchRecord
from verus_agent.cli.markup import Content, Html, badge, table, tag
from verus_agent.cli.messages import plural
from verus_agent.verus_adapter.syntax.tree import HOLE

# A long search has thousands of goals, and a hundred moves at each.
_MOST_GOALS, _MOST_ROWS, _MOST_CHARACTERS = 60, 25, 600
_BRANCHES, _DEEPER_BRANCHES = 4, 2  # drawn below a goal that has no proof
_TONES = {"closed": "good", "failed": "bad", "open": "warn"}


def search_graph(search: SearchRecord) -> Content:
    needed = [clause for clause in search.clauses if clause.needed]
    shown = needed or [clause for clause in search.clauses if clause.outcome == "holds"][:_MOST_ROWS]
    branches: list[Content] = []
    if search.clauses:
        rest = _others([clause for clause in search.clauses if clause not in shown], "clause")
        node = tag("div.goal", badge("loops", "plain"), f"{plural(len(search.clauses), 'clause')} tried", rest)
        branches.append(tag("li", node, tag("ul", (tag("li", _move(clause)) for clause in shown))))
    branches += _Tree(search.goals).roots()
    return tag("ul.tree", branches) if branches else tag("p.dim", "The search opened no goal.")


@dataclass
class _Tree:
    """A goal is proved by any of its moves' plans, and a move that is a cut has a goal of its own below it."""

    records: Sequence[GoalRecord]
    _drawn: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        # A restart, or an equal goal elsewhere, repeats a fingerprint. The record that got furthest stands for all.
        ranked = sorted(
            self.records, key=lambda g: (any(m.needed for m in g.moves), g.status == "closed", len(g.moves))
        )
        self._goals = {goal.fingerprint: goal for goal in ranked}

    def roots(self) -> list[Html]:
        tops = dict.fromkeys(goal.fingerprint for goal in self.records if not goal.depth and goal.claims)
        return [tag("li", self._goal(self._goals[top])) for top in tops]

    def _goal(self, goal: GoalRecord) -> Content:
        head = badge(goal.status, _TONES.get(goal.status, "plain")), _code(",\n".join(goal.claims))
        if goal.fingerprint in self._drawn:
            return tag("div.goal", head, tag("span.dim", "as above"))
        self._drawn.add(goal.fingerprint)
        needed = [move for move in goal.moves if move.needed]
        explored = sorted(filter(self._effort, goal.moves), key=lambda move: -move.prior)
        moves = needed or ([] if goal.status == "closed" else explored[: _DEEPER_BRANCHES if goal.depth else _BRANCHES])
        facts = tag(
            "details", tag("summary", plural(len(goal.facts), "fact")), (tag("div", _code(f)) for f in goal.facts)
        )
        rest = _others([move for move in goal.moves if move not in moves], "move")
        below = [tag("li", self._branch(move)) for move in moves]
        return tag("div.goal", head, facts if goal.facts else None, rest), tag("ul", below) if below else None

    def _effort(self, move: MoveRecord) -> int:
        return len(self._goals[move.subgoal].moves) if move.subgoal in self._goals else 0

    def _branch(self, move: MoveRecord) -> Content:
        if not self._effort(move):
            return _move(move)
        if len(self._drawn) >= _MOST_GOALS:
            return _move(move), tag("div.dim", "Its goal is in the trace; see --traces.")
        return _move(move), tag("ul", tag("li", self._goal(self._goals[move.subgoal])))


def _code(text: str) -> Html:
    text = text.removeprefix("statement ").replace(HOLE.text, "…")
    return tag("code", text[:_MOST_CHARACTERS] + " …" * (len(text) > _MOST_CHARACTERS))


def _move(move: MoveRecord) -> Html:
    state = " · in the proof" if move.needed else "" if move.subgoal else f" · {_outcome(move)}"
    return tag("div.move" + ".needed" * move.needed, _code(move.text), tag("span.dim", f"{move.tactic}{state}"))


def _outcome(move: MoveRecord) -> str:
    return move.outcome if move.outcome in ("holds", "unrefuted", "open", "unchecked") else f"fails: {move.outcome}"


def _others(moves: Sequence[MoveRecord], noun: str) -> Html | None:
    if not moves:
        return None
    likeliest = sorted(moves, key=lambda move: -move.prior)[:_MOST_ROWS]
    tally = "; ".join(f"{outcome} ({count})" for outcome, count in Counter(map(_outcome, moves)).most_common())
    return tag(
        "details",
        tag("summary", plural(len(moves), f"other {noun}")),
        tag("p.dim", tally, f". The {len(likeliest)} likeliest:" * (len(likeliest) < len(moves))),
        table(
            "table", (noun.title(), "Tactic", "Outcome"), ((_code(m.text), m.tactic, _outcome(m)) for m in likeliest)
        ),
    )
