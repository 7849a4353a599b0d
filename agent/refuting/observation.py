"""Runs a function on small inputs, to see which candidate invariants are true at its loops' heads."""

import contextlib
from collections import Counter
from collections.abc import Sequence

from verus_agent.agent.refuting.evaluation import Evaluator, Scope, outcome
from verus_agent.agent.refuting.inputs import inputs
from verus_agent.agent.refuting.values import Unknown
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.steps import Anchor, Step
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import Node

_ENOUGH = 12  # states in which a claim must have held


def seemingly_true(crate: Crate, target: Target, invariants: Sequence[Step]) -> list[Step]:
    """Those that held often, and never failed. One that cannot be evaluated is not among them."""
    if not invariants:
        return []
    left, held, body = dict.fromkeys(invariants), Counter[Step](), {*map(id, target.function.body.walk())}

    def watch(loop: Node, scope: Scope) -> None:
        for step in [step for step in left if step.anchor == Anchor(loop.start) and id(loop) in body]:
            with contextlib.suppress(Unknown):
                if evaluator.value(step.code, scope):
                    held[step] += 1
                else:
                    del left[step]

    evaluator = Evaluator(crate, 0, watch)
    with contextlib.suppress(Unknown, ParseError):
        for arguments in inputs(evaluator, target.function):
            with contextlib.suppress(Unknown):
                outcome(evaluator, target, arguments)
            if not left:
                break
    return [step for step in left if held[step] >= _ENOUGH]
