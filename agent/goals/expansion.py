"""Makes steps and subgoals of the moves that are offered for a goal."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.elaborate import elaborate
from verus_agent.agent.logic.terms import TRUE, mentions, var
from verus_agent.agent.tactics.bits import with_named_operands
from verus_agent.agent.tactics.witnesses import with_named_closures, with_witnesses
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.syntax.tree import NONE, Node, bound_names


class Expander:
    def __init__(self, declared: dict[str, Step]) -> None:
        self._declared = dict(declared)

    def prepare(self, goal: Goal, anchor: Anchor, parent: Step | None) -> Goal:
        """The goal with ghost variables for its witnesses, closures and operands, which moves may mention."""
        goal = with_named_operands(with_witnesses(with_named_closures(goal)))
        ghost = "" if parent or goal.setting.target.function.mode == "proof" else "ghost"
        for name, value in goal.definitions.items():
            if name not in self._declared and (code := elaborate(value, goal.env)):
                let = Node("let", ghost, (Node("pattern", name, (var(name),)), NONE, code, NONE))
                self._declared[name] = Step(
                    Role.GHOST, anchor, let, self._needs(code, goal), "witnesses", parent=parent
                )
        return goal

    def steps(
        self, goal: Goal, anchor: Anchor, parent: Step | None, moves: Iterable[Move]
    ) -> Iterator[tuple[Step, Move]]:
        """One for each move that can be written here, and is not a repeat."""
        undeclared = goal.definitions.keys() - self._declared.keys()
        function = Anchor(goal.setting.target.function.start)
        made: set[Step] = set()

        def step_of(statement: Node, move: Move) -> Step | None:
            code = statement if move.elaborated else elaborate(statement, goal.env)
            if not code or mentions(code) & undeclared:
                return None
            measure = elaborate(move.measure, goal.env) if move.measure else None
            needs = [*self._needs(code, goal), *(Step(Role.LEMMA, function, helper) for helper in move.helpers)]
            needs += [Step(Role.INDUCTION, function, measure)] if measure else []
            return Step(Role.STATEMENT, anchor, code, tuple(needs), move.tactic, move.prior, parent)

        for move in moves:
            step = step_of(move.statement, move)
            if step and step not in made:
                plainer = step_of(move.plainer, move) if move.plainer else None
                step = replace(step, plainer=plainer if plainer != step and plainer not in made else None)
                made.update(filter(None, (step, plainer)))
                yield step, move

    def _needs(self, code: Node, goal: Goal) -> tuple[Step, ...]:
        mentioned = sorted(name for name in mentions(code) if name in goal.env.variables)
        return tuple(self._declared[name] for name in mentioned if name in self._declared)


def subgoal(goal: Goal, move: Move) -> Goal:
    return replace(
        goal,
        env=goal.env.inside(move.binds) if move.binds else goal.env,
        claims=() if move.claim == TRUE else (move.claim,),
        facts=(*move.assumes, *goal.facts),
        new_facts=len(move.assumes),
        new_names=frozenset(bound_names(move.binds)),
        depth=goal.depth + 1,
    )
