"""Asks the tactics about one goal, and makes steps and subgoals of their moves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.elaborate import elaborate
from verus_agent.agent.logic.terms import TRUE, var
from verus_agent.agent.tactics.schedule import GOAL_TACTICS, GoalTactic
from verus_agent.agent.tactics.witnesses import with_named_closures, with_witnesses
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.syntax.tree import NONE, Node, bound_names, names


class Expander:
    def __init__(self, declared: dict[str, Step]) -> None:
        self._declared = dict(declared)

    def expand(
        self, goal: Goal, anchor: Anchor, parent: Step | None, tactics: Sequence[GoalTactic] = GOAL_TACTICS
    ) -> Iterator[tuple[Step, Goal | None, bool]]:
        goal = with_witnesses(with_named_closures(goal))
        ghost = "" if parent or goal.setting.target.function.mode == "proof" else "ghost"
        for name, value in goal.definitions.items():
            if name not in self._declared and (code := elaborate(value, goal.env)):
                let = Node("let", ghost, (Node("pattern", name, (var(name),)), NONE, code, NONE))
                self._declared[name] = Step(Role.GHOST, anchor, let, self._needs(code), "witnesses", parent=parent)
        undeclared = goal.definitions.keys() - self._declared.keys()
        made: set[Step] = set()
        for tactic, move in ((propose.__name__, move) for propose in tactics for move in propose(goal)):

            def step_of(statement: Node, move: Move = move, tactic: str = tactic) -> Step | None:
                code = statement if move.elaborated else elaborate(statement, goal.env)
                if not code or _mentions(code) & undeclared:
                    return None
                function = Anchor(goal.setting.target.function.start)
                measure = elaborate(move.measure, goal.env) if move.measure else None
                needs = self._needs(code) + ((Step(Role.INDUCTION, function, measure),) if measure else ())
                return Step(Role.STATEMENT, anchor, code, needs, tactic, move.prior, parent)

            step = step_of(move.statement)
            if step and step not in made:
                plainer = step_of(move.plainer) if move.plainer else None
                step = replace(step, plainer=plainer if plainer not in (step, *made) else None)
                made.update(filter(None, (step, plainer)))
                yield step, _subgoal(goal, move) if move.claim else None, move.early

    def _needs(self, code: Node) -> tuple[Step, ...]:
        return tuple(self._declared[name] for name in sorted(_mentions(code)) if name in self._declared)


def _mentions(code: Node) -> frozenset[str]:
    """With the variables that are called."""
    return names(code) | {part[0].text for part in code.walk() if part.kind == "call"}


def _subgoal(goal: Goal, move: Move) -> Goal:
    return replace(
        goal,
        env=goal.env.inside(move.binds) if move.binds else goal.env,
        claims=() if move.claim == TRUE else (move.claim,),
        facts=(*move.assumes, *goal.facts),
        new_facts=len(move.assumes),
        new_names=frozenset(bound_names(move.binds)),
        depth=goal.depth + 1,
    )
