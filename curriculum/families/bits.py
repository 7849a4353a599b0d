"""Bit vectors: a bound on a word that is masked, shifted and mixed, and in between looked up in a table.

The table is a parent array, as in union-find. No one bit-vector query can see through it, so each lookup needs the
bound on its index, and gives the bound for the next.
"""

from random import Random

from verus_agent.curriculum.families.amounts import grouped
from verus_agent.curriculum.families.draft import Draft, witness


def _word(draw: Random, size: int) -> str:
    word = draw.choice("xy")
    for _ in range(size):
        sign = draw.choice(["^", "|", "&", ">>", "<<"])
        word = f"{grouped(word)} {sign} {draw.randint(1, 7) if len(sign) == 2 else draw.choice('xyz')}"
    return grouped(word)


def _step(draw: Random, bound: int) -> tuple[str, int]:
    """What is applied to a word within the bound, and the new bound."""
    shift, constant = draw.randint(1, 3), draw.randint(1, 63)
    ones = (1 << max(bound, constant).bit_length()) - 1
    steps = [(f"<< {shift}", bound << shift), (f"& {draw.choice('xyz')}", bound)]
    steps += [(f"| {constant}", ones), (f"^ {constant}", ones)]
    return draw.choice(steps + [(f">> {shift}", bound >> shift)] * (bound > 63))


def bits(draw: Random, depth: int, complexity: int) -> Draft:
    ty, bound = draw.choice(["u32", "u64"]), draw.randint(15, 255)
    word, largest = f"{_word(draw, complexity)} & {bound}", bound
    proof = [f"assert(({word}) <= {bound}) by (bit_vector);"]
    for level in range(depth):
        (applied, new), found = _step(draw, bound), f"parents[({word}) as int]"
        proof.append(f"let v{level} = {found};")
        proof.append(f"assert((v{level} {applied}) <= {new}) by (bit_vector) requires v{level} <= {bound};")
        word, bound, largest = f"{found} {applied}", new, max(largest, bound)
    table = [f"parents.len() > {largest}", "forall|i: int| 0 <= i < parents.len() ==> parents[i] <= i"]
    parameters = f"parents: Seq<{ty}>, " * bool(depth) + ", ".join(f"{name}: {ty}" for name in "xyz")
    return Draft("lemma_bits", parameters, table * bool(depth), [f"({word}) <= {bound}"], witness(proof))
