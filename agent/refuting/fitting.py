"""Changes random arguments until they meet a precondition. Few would by chance."""

import contextlib
import copy
import random
from collections.abc import Callable
from dataclasses import dataclass

from verus_agent.agent.logic.terms import ascending, conjuncts
from verus_agent.agent.refuting.evaluation import Evaluator, Scope, entry
from verus_agent.agent.refuting.values import Unknown, Value
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.tree import Node

_LONGEST = 12


class Drawn(list[Value]):
    """A vector that can grow."""

    another: Callable[[], Value]

    def __deepcopy__(self, memo: dict[int, object]) -> list[Value]:
        return [copy.deepcopy(item, memo) for item in self]


def _bare(node: Node) -> Node:
    while node.kind in ("cast", "view", "trigger") or node.is_("unary", "*", "&"):
        node = node[0]
    if node.is_("block", "") and len(node.kids) == 1:
        return _bare(node[0])
    return _bare(node[1]) if node.kind == "call" and node[0].text == "old" else node


@dataclass(frozen=True)
class Fitter:
    evaluator: Evaluator
    draw: random.Random
    slack: int  # how far past a bound a value may be put

    def fit(self, claim: Node, scope: Scope) -> None:
        """One pass, in which a later change may undo an earlier one."""
        for part in map(ascending, conjuncts(_bare(claim), chains=True)):
            with contextlib.suppress(Unknown, LookupError, TypeError, ValueError):
                self._mend(_bare(part), scope)

    def _mend(self, claim: Node, scope: Scope) -> None:
        if claim.is_("quantifier", "forall"):
            for inner in self.evaluator.instances(claim, scope):
                self.fit(claim[2], inner)
        elif claim.kind == "call" and isinstance(function := self.evaluator.named(claim[0].text), Function):
            if not self.evaluator.value(claim, scope):
                self.fit(function.body, entry(function, [self._held(kid, scope) for kid in claim.kids[1:]]))
        elif claim.is_("binary", "==>"):
            if self.evaluator.value(claim[0], scope):
                self.fit(claim[1], scope)
        elif self.evaluator.value(claim, scope):
            return
        elif claim.is_("binary", "||"):
            self.fit(self.draw.choice(claim.kids), scope)
        elif claim.is_("quantifier", "exists"):
            self.fit(claim[2], self.draw.choice([*self.evaluator.instances(claim, scope)]))
        elif claim.is_("binary", "<", "<=", "==", "!="):
            places = [side for side in (0, 1) if self._is_place(_bare(claim[side]), scope)]
            side = places[-1] if self.draw.random() < 0.8 else places[0]
            gap = 0 if claim.text == "==" else self.draw.randint(0, self.slack) + (claim.text != "<=")
            self._put(_bare(claim[side]), self.evaluator.value(claim[1 - side], scope) + (gap if side else -gap), scope)

    def _is_place(self, node: Node, scope: Scope) -> bool:
        return node.kind == "index" or node.is_("method", "len") or (node.kind == "name" and node.text in scope)

    def _held(self, node: Node, scope: Scope) -> Value:
        """A vector itself, where its view would be a copy."""
        node = _bare(node)
        if node.kind == "index":
            return self._held(node[0], scope)[self.evaluator.value(node[1], scope)]
        return self.evaluator.value(node, scope)

    def _put(self, place: Node, value: int, scope: Scope) -> None:
        if place.kind == "name":
            scope.maps[-1][place.text] = value
        elif place.kind == "index":
            self._held(place[0], scope)[self.evaluator.value(place[1], scope)] = value
        elif isinstance(vector := self._held(place[0], scope), Drawn) and 0 <= value <= _LONGEST:
            vector[value:] = [vector.another() for _ in range(len(vector), value)]
