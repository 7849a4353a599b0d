"""Fingerprints, the graph and the archive, against a scripted checker."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from verus_agent.agent.goals.archive import Archive, Draft
from verus_agent.agent.goals.checking import Round
from verus_agent.agent.goals.fingerprint import fingerprint
from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.goals.graph import Place, Plan, Vertex
from verus_agent.agent.goals.hunches import follow
from verus_agent.agent.goals.rejections import Rejections
from verus_agent.agent.logic.simplify import simplify
from verus_agent.verus_adapter.diagnostics import Kind
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.tree import Node
from verus_agent.verus_adapter.ty import INT, NAT


def digest(claim, *facts, **types):
    return fingerprint([parse_expression(claim)], list(map(parse_expression, facts)), types).digest


@given(st.permutations("abcd"))
def test_a_fingerprint_ignores_names_and_layout(names):
    x, y, k, _ = names
    renamed = digest(f"forall|{k}: int| ({k} < {x})\n ==> #[trigger] p({k}, {y})", f"{x}>{y}", **{x: INT, y: NAT})
    assert renamed == digest("forall|i: int| i < n ==> p(i, m)", "n > m", n=INT, m=NAT)


def test_a_fingerprint_tells_different_goals_apart():
    goals = [
        digest("a < b", a=INT, b=INT),
        digest("a < a", a=INT, b=INT),
        digest("a < b", a=INT, b=NAT),
        digest("a < b", "a > 0", a=INT, b=INT),
        digest("a < b", "b > 0", a=INT, b=INT),
        digest("a < LIMIT", a=INT),
        digest("forall|i: int, j: int| p(i, j)"),
        digest("forall|i: int, j: int| p(j, i)"),
    ]
    assert len(set(goals)) == len(goals)


@pytest.mark.parametrize(("text", "simpler"), [("(a, b).1", "b"), ("(a, b).2", "(a, b).2")])
def test_an_ill_typed_guess_at_a_tuple_is_left_for_verus_to_refuse(text, simpler):
    assert simplify(parse_expression(text)) == parse_expression(simpler)


def place():
    return Place(Anchor(0), Goal(None, None, (Node("name", "claim"),), (), 0, frozenset()))


def step(name, parent, tactic):
    made = Step(Role.STATEMENT, Anchor(0), Node("name", name), (), tactic, 0.9, parent.step)
    parent.moves[made] = Move(made.code, 0.9)
    parent.touch()
    return made


def cut(name, parent, tactic="decompose"):
    parent.children.append(Vertex([place()], step(name, parent, tactic), parent))
    return parent.children[-1]


def leaf(name, parent):
    parent.pending.append(step(name, parent, "lemmas"))


class Scripted:
    """`ways` gives, for each name, the sets of other steps from which it follows. The program is named ""."""

    def __init__(self, root, ways):
        self.steps, self.ways, self.uncompiled, self.asked = list(root.steps()), ways, {}, []

    async def reasons(self, on, of, effort=None):
        here = {step.code.text: step for step in on}
        way = next((way for way in self.ways.get(of.code.text if of else "", []) if here.keys() >= set(way)), None)
        return Kind.ASSERTION if way is None or (of and of.tactic == "probe") else frozenset(map(here.get, way))

    async def refute(self, on, among):
        return {step: Kind.ASSERTION for step in among if await self.reasons(on, step) is Kind.ASSERTION}

    async def screen(self, on, among):
        """As if every check were too dear to finish."""
        return {}

    async def faults(self, on):
        self.asked.append(texts(on))
        is_false = await self.reasons(on, None) is Kind.ASSERTION
        return await self.refute(on, on) or dict.fromkeys([None] * is_false, Kind.POSTCONDITION)

    async def support(self, on):
        return None if await self.reasons(on, None) is Kind.ASSERTION or await self.refute(on, on) else frozenset(on)


async def check(root, ways, rejections=None):
    await Round(Scripted(root, ways), rejections or Rejections(), frozenset()).run(root)


def texts(steps):
    return {step.code.text for step in steps}


async def test_closing_the_last_part_of_a_plan_closes_the_root():
    root, ways = Vertex([place()]), {"": ["ab"], "a": [""], "b": ["x"], "x": [""], "y": [""]}
    _, hard = cut("a", root), cut("b", root)
    await check(root, ways)
    assert (root.is_open, root.closure, Draft(root, {}).gains()[hard]) == (True, 0.5, 1)
    leaf("x", hard), leaf("y", hard), leaf("false", hard)
    await check(root, ways)
    assert (root.closure, texts(root.proof)) == (1, {"a", "b", "x"})


async def test_a_cut_that_does_not_hold_is_never_relied_on():
    root = Vertex([place()])
    cut("a", root, "witnesses"), cut("b", root, "witnesses"), cut("c", root, "witnesses")
    await check(root, {"": ["a"], "b": ["a"]})
    assert [child.is_open for child in root.children] == [True] * 3
    assert [texts(part.step for part in plan.parts) for plan in root.plans] == [{"a"}]


async def test_the_error_store_knows_which_rejected_move_would_have_closed_the_goal():
    root, rejections = Vertex([place()]), Rejections()
    leaf("wanted", root), leaf("useless", root)
    await check(root, {"": [["wanted"]]}, rejections)
    assert {s.code.text: r.would_close for s, r in rejections.at(root).items()} == {"wanted": True}


async def test_failure_goes_up_to_the_plan_the_goal_and_an_equal_goal():
    root = Vertex([place()])
    first, second = cut("a", root), cut("b", root)
    inner = cut("c", first)
    second.twin = first
    await check(root, {"": ["ab"], "a": ["c"]})
    first.spent = root.spent = True
    assert not any(vertex.failed for vertex in root.descendants())
    inner.exhaust(has_options=False)
    second.exhaust(has_options=True)
    assert all(vertex.failed for vertex in root.descendants())
    assert root.plans[0].failed


def planned(root, tactic, closed, count):
    parts = [cut(f"{tactic}{len(root.children)}", root, tactic) for _ in range(count)]
    for index, part in enumerate(parts):
        part.stale, part.proof = False, frozenset() if index < closed else None
    root.plans.append(Plan(root, tuple(parts)))
    return root.plans[-1]


def test_the_archive_keeps_the_best_draft_of_each_kind_and_a_tie_keeps_the_incumbent():
    root = Vertex([place()])
    archive, first, other = Archive(root), planned(root, "cases", 1, 2), planned(root, "witnesses", 0, 1)

    def kept():
        archive.update()
        return [draft.chosen[root] for draft in archive.elites.values()]

    assert kept() == [first, other]
    planned(root, "cases", 2, 4)
    assert kept() == [first, other]
    better = planned(root, "cases", 4, 6)
    assert kept() == [better, other]
    gains = archive.gains()
    assert [round(gains[part], 6) for part in (*better.parts[4:], *other.parts)] == [0.5, 0.5, 1]
    assert first.parts[1] not in gains
    other.parts[0].spent = True
    assert kept() == [better]


def guessed():
    root = Vertex([place()], failure=Kind.POSTCONDITION)
    inner = cut("part", root)
    for name, parent in (("false", root), ("second", root), ("unlikely", root), ("inside", inner)):
        leaf(name, parent)
    guesses = {"part": 1, "inside": 1, "false": 1, "second": 2}
    for vertex in (root, inner):
        vertex.moves = {s: replace(move, hunch=guesses.get(s.code.text, 0)) for s, move in vertex.moves.items()}
    return root, inner


async def test_a_guess_loses_its_false_steps_and_grows_into_the_next():
    root, inner = guessed()
    board = Scripted(root, {"": [["part", "second"]], "part": [["inside"]], "inside": [[]], "second": [[]]})
    assert await follow(board, root, frozenset())
    assert board.asked == [{"part", "inside", "false"}, {"part", "inside"}, {"part", "inside", "second"}]
    assert (texts(root.proof), texts(inner.proof)) == ({"part", "inside", "second"}, {"part", "inside"})


async def test_a_wrong_guess_costs_the_search_no_move():
    root, _ = guessed()
    ways = {"": [["false"], ["unlikely"]], "unlikely": [[]]}
    assert not await follow(Scripted(root, ways), root, frozenset()) and root.is_open
    await check(root, ways)
    assert texts(root.proof) == {"unlikely"}
