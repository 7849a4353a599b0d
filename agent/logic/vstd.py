"""What vstd's commonest predicates on collections mean, for a proof that has to look inside one."""

from functools import cache

from verus_agent.agent.logic.env import Env
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import substitute, var
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.tree import NONE, Node

_MEANINGS = {
    ("Seq", "contains"): "exists|k: int| 0 <= k < this.len() && this[k] == that",
    ("Seq", "no_duplicates"): "forall|k: int, j: int| 0 <= k < j < this.len() ==> this[k] != this[j]",
    ("Set", "subset_of"): "forall|x| this.contains(x) ==> that.contains(x)",
    ("Set", "disjoint"): "forall|x| this.contains(x) ==> !that.contains(x)",
    ("Map", "contains_value"): "exists|x| this.contains_key(x) && this[x] == that",
    (
        "Map",
        "submap_of",
    ): "forall|x| this.contains_key(x) ==> that.contains_key(x) && this[x] == that[x]",
}
# What `this.NAME(arg, ..).contains(that)` comes to.
_MEMBERSHIPS = {
    ("Seq", "to_set"): "this.contains(that)",
    ("Seq", "to_iset"): "this.contains(that)",
    ("Set", "insert"): "that == arg || this.contains(that)",
    ("Set", "remove"): "that != arg && this.contains(that)",
    ("Set", "union"): "this.contains(that) || arg.contains(that)",
    ("Set", "intersect"): "this.contains(that) && arg.contains(that)",
    ("Set", "difference"): "this.contains(that) && !arg.contains(that)",
    ("Set", "filter"): "this.contains(that) && arg(that)",
    ("Set", "map"): "exists|x| this.contains(x) && that == arg(x)",
    ("Map", "values"): "exists|x| this.contains_key(x) && this[x] == that",
}
_SET_OPERATORS = {"+": "union", "*": "intersect", "-": "difference"}
_EQUALITIES = {
    "Seq": "this.len() == that.len() && forall|k: int| 0 <= k < this.len() ==> this[k] == that[k]",
    "Set": "(forall|x| this.contains(x) ==> that.contains(x)) && (forall|x| that.contains(x) ==> this.contains(x))",
    "Map": "this.dom() =~= that.dom() && forall|x| this.contains_key(x) ==> this[x] == that[x]",
    "spec_fn": "forall|x| #[trigger] this(x) == that(x)",
    "Multiset": "forall|x| this.count(x) == that.count(x)",
}


@cache
def _template(text: str, element: str) -> Node:
    return parse_expression(text.replace("|x|", f"|x: {element.replace('?', '_').replace('%', '')}|"))


def _instance(text: str | None, node: Node, env: Env, argument: Node = NONE) -> Node | None:
    ty = env.type_of(node[0])
    if text is None or not ty.args or (ty.name == "spec_fn" and len(ty.args) != 2):
        return None
    return substitute(
        _template(text, env.spell(ty.args[0])), {var("this"): node[0], var("that"): node[-1], var("arg"): argument}
    )


def unfold_vstd(node: Node, env: Env) -> Node | None:
    if node.kind != "method":
        return None
    built = node[0]
    if built.is_("binary", *_SET_OPERATORS) and env.type_of(built).name in ("Set", "ISet"):
        built = Node("method", _SET_OPERATORS[built.text], built.kids)
    if node.text == "contains" and built.kind == "call" and built[0].text.endswith("Set::new"):
        return simplify(Node("call", "", (built[1], node[1])))
    if node.text == "contains" and built.kind == "method":
        text = _MEMBERSHIPS.get((env.type_of(built[0]).name.removeprefix("I"), built.text))
        if meaning := _instance(text, node.with_kids(built[0], node[1]), env, built[-1]):
            return simplify(meaning)
    return _instance(_MEANINGS.get((env.type_of(node[0]).name.removeprefix("I"), node.text)), node, env)


def pointwise(equality: Node, env: Env) -> Node | None:
    """What it takes for two collections or functions to be equal."""
    return _instance(_EQUALITIES.get(env.type_of(equality[0]).name.removeprefix("I")), equality, env)
