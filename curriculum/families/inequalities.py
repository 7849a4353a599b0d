"""Nonlinear inequalities: a known one, carried through operations that are monotone on numbers above zero."""

from random import Random

from verus_agent.curriculum.families.amounts import amount, grouped, lesser
from verus_agent.curriculum.families.draft import Draft, witness

_VARIABLES, _ORDERED = "abcde", (("a", "b"), ("c", "d"))
_MUL, _DIV = "vstd::arithmetic::mul::lemma_mul", "vstd::arithmetic::div_mod::lemma"
type Inequality = tuple[str, str, list[str]]  # the smaller side, which is not negative; the larger; and the proof


def _seed(draw: Random, complexity: int) -> Inequality:
    x, v = grouped(amount(draw, complexity, _VARIABLES)), draw.choice(_VARIABLES)
    low, high = draw.choice(_ORDERED)
    mean = "assert(2 * (p * q) <= p * p + q * q) by (nonlinear_arith);"
    return draw.choice(
        [
            (f"{low} * {x}", f"{high} * {x}", [f"{_MUL}_inequality({low}, {high}, {x});"]),
            (f"2 * ({x} * {v})", f"{x} * {x} + {v} * {v}", [f"let p = {x};", f"let q = {v};", mean]),
            (x, f"{v} * {x}", [f"{_MUL}_inequality(1, {v}, {x});"]),
            (f"({x} / {v}) * {v}", x, [f"{_DIV}_remainder({x}, {v});"]),
        ]
    )


def _step(draw: Random, left: str, right: str, complexity: int) -> Inequality:
    low, high = draw.choice(_ORDERED)
    if draw.random() < 0.6:
        left, right = f"{left} + {low}", f"{right} + {high}"
    x, v = grouped(amount(draw, lesser(complexity), _VARIABLES)), draw.choice(_VARIABLES)
    (low, high), both = draw.choice(_ORDERED), f"{left}, {right}"
    first, second = grouped(left), grouped(right)
    return draw.choice(
        [
            (f"{first} * {x}", f"{second} * {x}", [f"{_MUL}_inequality({both}, {x});"]),
            (f"{v} * {first}", f"{v} * {second}", [f"{_MUL}_left_inequality({v}, {both});"]),
            (f"{first} * {low}", f"{second} * {high}", [f"{_MUL}_upper_bound({both}, {low}, {high});"]),
            (f"{first} / {v}", f"{second} / {v}", [f"{_DIV}_div_is_ordered({both}, {v});"]),
        ]
    )


def inequalities(draw: Random, depth: int, complexity: int) -> Draft:
    left, right, proof = _seed(draw, complexity)
    for _ in range(depth):
        left, right, more = _step(draw, left, right, complexity)
        proof += more
    parameters = ", ".join(f"{name}: int" for name in _VARIABLES)
    requires = [*(f"0 < {low} <= {high}" for low, high in _ORDERED), "0 < e"]
    return Draft("lemma_inequality", parameters, requires, [f"{left} <= {right}"], witness(proof))
