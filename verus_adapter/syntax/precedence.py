"""How tightly each of Verus's operators binds."""

from enum import IntEnum, auto


class Level(IntEnum):
    LOWEST = auto()
    BIG_OR = auto()
    BIG_AND = auto()
    CLOSURE = auto()
    ASSIGN = auto()
    RANGE = auto()
    IFF = auto()
    EXPLIES = auto()
    IMPLIES = auto()
    OR = auto()
    AND = auto()
    COMPARE = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    BIT_AND = auto()
    SHIFT = auto()
    SUM = auto()
    PRODUCT = auto()
    CAST = auto()
    PREFIX = auto()
    POSTFIX = auto()


COMPARISONS = ("<", "<=", ">", ">=", "==")  # those that chain

BINARY = {
    op: level
    for level, ops in {
        Level.BIG_OR: "|||",
        Level.BIG_AND: "&&&",
        Level.ASSIGN: "= += -= *= /= %= ^= &= |= <<= >>=",
        Level.RANGE: ".. ..=",
        Level.IFF: "<==>",
        Level.EXPLIES: "<==",
        Level.IMPLIES: "==>",
        Level.OR: "||",
        Level.AND: "&&",
        Level.COMPARE: "< <= > >= == != === !== =~= !~= =~~= !~~=",
        Level.BIT_OR: "|",
        Level.BIT_XOR: "^",
        Level.BIT_AND: "&",
        Level.SHIFT: "<< >>",
        Level.SUM: "+ -",
        Level.PRODUCT: "* / %",
        Level.CAST: "as is !is has !has matches",
    }.items()
    for op in ops.split()
}
