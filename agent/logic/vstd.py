"""What vstd's commonest predicates on collections mean, for a proof that has to look inside one."""

from __future__ import annotations

from functools import cache

from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.terms import substitute, var
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.tree import Node

_MEANINGS = {
    ("Seq", "contains"): "exists|k: int| 0 <= k < this.len() && this[k] == that",
    ("Seq", "no_duplicates"): "forall|k: int, j: int| 0 <= k < j < this.len() ==> this[k] != this[j]",
    ("Set", "subset_of"): "forall|x| this.contains(x) ==> that.contains(x)",
    ("Set", "disjoint"): "forall|x| this.contains(x) ==> !that.contains(x)",
    ("Map", "contains_value"): "exists|x| this.contains_key(x) && this[x] == that",
    (
        "Map",
        "submap_of",
    ): "forall|x| #[trigger] this.dom().contains(x) ==> that.dom().contains(x) && this[x] == that[x]",
}
_EQUALITIES = {
    "Seq": "this.len() == that.len() && forall|k: int| 0 <= k < this.len() ==> this[k] == that[k]",
    "Set": "(forall|x| this.contains(x) ==> that.contains(x)) && (forall|x| that.contains(x) ==> this.contains(x))",
    "Map": "this.dom() =~= that.dom() && forall|x| this.contains_key(x) ==> this[x] == that[x]",
    "Multiset": "forall|x| this.count(x) == that.count(x)",
}


@cache
def _template(text: str, element: str) -> Node:
    return parse_expression(text.replace("|x|", f"|x: {element.replace('?', '_').replace('%', '')}|"))


def _instance(text: str | None, node: Node, env: Env) -> Node | None:
    ty = env.type_of(node[0])
    if text is None or not ty.args:
        return None
    return substitute(_template(text, str(ty.args[0])), {var("this"): node[0], var("that"): node[-1]})


def unfold_vstd(node: Node, env: Env) -> Node | None:
    if node.kind != "method":
        return None
    return _instance(_MEANINGS.get((env.type_of(node[0]).name.removeprefix("I"), node.text)), node, env)


def pointwise(equality: Node, env: Env) -> Node | None:
    """What it takes for two collections to be equal."""
    return _instance(_EQUALITIES.get(env.type_of(equality[0]).name.removeprefix("I")), equality, env)
