"""Lemmas on sequences, sets and maps: how many elements, and which, are left after a pipeline of operations."""

import re
from random import Random

from verus_agent.curriculum.families.amounts import amount, grouped, lesser
from verus_agent.curriculum.families.draft import Draft, witness

_SETS, _SEQS, _NUMBERS = "stu", "qr", "xy"
_TYPES = {
    **dict.fromkeys(_SETS, "Set<int>"),
    **dict.fromkeys(_SEQS, "Seq<int>"),
    "m": "Map<int, int>",
    "p": "spec_fn(int) -> bool",
    "f": "spec_fn(int) -> int",
    **dict.fromkeys(_NUMBERS, "int"),
}
_SET, _SEQ = "vstd::set_lib::lemma", "vstd::seq_lib::"
type Step = tuple[str, str, list[str]]  # the new collection, what its description gains, and the proof


def _shrunk(draw: Random, old: str) -> Step:
    """A set that is no larger than the old one, or than that and another."""
    other, part = draw.choice(_SETS), f"m.restrict({old})"
    within = [f"{_SET}_len_subset({part}.dom(), {old});", f"{part}.lemma_values_len();"]
    return draw.choice(
        [
            (f"{old}.union({other})", f" + {other}.len()", [f"{_SET}_len_union({old}, {other});"]),
            (f"{other}.union({old})", f" + {other}.len()", [f"{_SET}_len_union({other}, {old});"]),
            (f"{old}.intersect({other})", "", [f"{_SET}_len_intersect({old}, {other});"]),
            (f"{old}.difference({other})", "", [f"{_SET}_len_difference({old}, {other});"]),
            (f"{old}.filter(p)", "", [f"{old}.lemma_len_filter(p);"]),
            (f"{old}.map(f)", "", [f"{_SET}_map_size_bound({old}, {old}.map(f), f);"]),
            (f"{part}.values()", "", within),
        ]
    )


def _sizes(draw: Random, depth: int, complexity: int) -> tuple[str, list[str]]:
    element, proof = amount(draw, complexity, _NUMBERS), []
    if draw.random() < 0.3:
        start = draw.choice(_SEQS)
        current = f"{start}.push({element}).to_set()"
        proof.append(f"{start}.push({element}).lemma_cardinality_of_set();")
    else:
        start = draw.choice(_SETS)
        current = f"{start}.insert({element})"
    bound, inserted = f"{start}.len()", 1
    for step in range(len(proof), depth + 1):
        if step and draw.random() < 0.3:
            current, inserted = f"{current}.insert({amount(draw, lesser(complexity), _NUMBERS)})", inserted + 1
        current, gained, more = _shrunk(draw, current)
        bound, proof = bound + gained, proof + more
    return f"{current}.len() <= {bound} + {inserted}", proof


def _rearranged(draw: Random, old: str, element: str) -> Step:
    other, old = draw.choice(_SEQS), grouped(old)
    added, inserted = f".add({other}.to_multiset())", f".insert({element})"
    return draw.choice(
        [
            (f"{old}.reverse()", "", [f"{old}.lemma_reverse_to_multiset();"]),
            (f"{old} + {other}", added, [f"{_SEQ}lemma_multiset_commutative({old}, {other});"]),
            (f"{other} + {old}", added, [f"{_SEQ}lemma_multiset_commutative({other}, {old});"]),
            (f"{old}.push({element})", inserted, [f"{_SEQ}to_multiset_build({old}, {element});"]),
            (f"{old}.insert(0, {element})", inserted, [f"{_SEQ}to_multiset_insert({old}, 0, {element});"]),
        ]
    )


def _elements(draw: Random, depth: int, complexity: int) -> tuple[str, list[str]]:
    current = f"{draw.choice(_SEQS)}.update(0, {amount(draw, complexity, _NUMBERS)})"
    contents, proof = f"{current}.to_multiset()", list[str]()
    for _ in range(depth + 1):
        current, gained, more = _rearranged(draw, current, amount(draw, lesser(complexity), _NUMBERS))
        contents, proof = contents + gained, proof + more
    return f"{grouped(current)}.to_multiset() =~= {contents}", proof


def collections(draw: Random, depth: int, complexity: int) -> Draft:
    name, kind = draw.choice([("lemma_size", _sizes), ("lemma_size", _sizes), ("lemma_elements", _elements)])
    claim, proof = kind(draw, depth, complexity)
    used = set(re.findall(r"\w+", claim))
    parameters = ", ".join(f"{key}: {ty}" for key, ty in _TYPES.items() if key in used)
    requires = [f"{key}.len() > 0" for key in _SEQS if f"{key}.update" in claim]
    return Draft(name, parameters, requires, [claim], witness(proof))
