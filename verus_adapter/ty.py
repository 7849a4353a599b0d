"""Types, as far as writing a proof needs them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

_MACHINE = re.compile(r"[ui](8|16|32|64|128|size)")
_TRANSPARENT = ("&", "&mut", "Box", "Rc", "Arc")


@dataclass(frozen=True)
class Ty:
    """`name` is the last segment of a path, or one of `&`, `&mut`, `slice`, `array`, `tuple` and `spec_fn`."""

    name: str
    args: tuple[Ty, ...] = ()
    path: str = field(default="", compare=False)  # of a datatype, where Verus has resolved it

    @property
    def is_integer(self) -> bool:
        return self.name in ("int", "nat") or bool(_MACHINE.fullmatch(self.name))

    @property
    def is_unsigned(self) -> bool:
        return self.is_integer and self.name[0] in "un"

    @property
    def limits(self) -> tuple[float, float]:
        """Of an integer type. A word is taken to have 64 bits."""
        if self in (INT, NAT):
            return 0 if self == NAT else -math.inf, math.inf
        bits = int(self.name[1:].replace("size", "64"))
        return (0, 2**bits - 1) if self.is_unsigned else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)

    @property
    def peeled(self) -> Ty:
        return self.args[0].peeled if self.name in _TRANSPARENT and self.args else self

    @property
    def element(self) -> Ty:
        """Of anything that a proof sees as a sequence."""
        if self.name in ("str", "String"):
            return Ty("char")
        is_sequence = self.name in ("Vec", "VecDeque", "Seq", "slice", "array")
        return self.args[0] if is_sequence and self.args else OPAQUE

    def contains(self, other: Ty) -> bool:
        """Whether a cast from `other` keeps every value, on 32-bit and 64-bit machines alike."""
        if not (self.is_integer and other.is_integer):
            return False
        if self in (other, INT) or (self == NAT and other.is_unsigned):
            return True
        if self == NAT or other in (INT, NAT) or (self.is_unsigned and not other.is_unsigned):
            return False
        room, needed = int(self.name[1:].replace("size", "32")), int(other.name[1:].replace("size", "64"))
        return room >= needed + (self.is_unsigned != other.is_unsigned)

    def is_namesake(self, other: Ty) -> bool:
        """Whether the two are known to be different datatypes of one name."""
        return self.name == other.name and bool(self.path and other.path) and self.home != other.home

    @property
    def home(self) -> str:
        """Its path within its crate."""
        return self.path.partition("::")[2]

    def given(self, bindings: Mapping[str, Ty]) -> Ty:
        return bindings.get(self.name) or Ty(self.name, tuple(arg.given(bindings) for arg in self.args), self.path)

    def __str__(self) -> str:
        args = [str(arg) for arg in self.args]
        match self.name:
            case "&" | "&mut":
                return f"{self.name}{' ' * (self.name != '&')}{args[0]}"
            case "slice" | "array":
                return f"[{'; '.join(args)}]"
            case "tuple":
                return f"({', '.join(args)}{',' * (len(args) == 1)})"
            case "spec_fn":
                return f"spec_fn({', '.join(args[:-1])}) -> {args[-1]}"
        return f"{self.name}<{', '.join(args)}>" if args else self.name


INT, NAT, BOOL, OPAQUE = Ty("int"), Ty("nat"), Ty("bool"), Ty("?")


@cache
def parse_type(text: str) -> Ty:
    """A type as the source spells it. Aliases stay unresolved."""
    words = [word for word in re.findall(r"->|::|'\w+|\w+|\S", text) if word[0] != "'"][::-1]

    def until(closer: str) -> tuple[Ty, ...]:
        found = []
        while words[-1] != closer:
            if words[-1] in ",;":
                words.pop()
            else:
                found.append(one())
        words.pop()
        return tuple(found)

    def one(prefix: str = "") -> Ty:
        word = words.pop()
        if word == "&":
            return Ty("&" + words.pop() if words[-1] == "mut" else "&", (one(),))
        if word in "([":
            parts = until(")" if word == "(" else "]")
            return Ty("tuple" if word == "(" else "slice" if len(parts) == 1 else "array", parts)
        if words[-1:] == ["::"]:
            words.pop()
            return one(f"{prefix}{word}::") if words[-1] != "<" else arguments(word, prefix)
        return arguments(word, prefix)

    def arguments(name: str, prefix: str) -> Ty:
        path = prefix + name if prefix.startswith("crate::") else ""
        if words[-1:] == ["("]:
            parameters = one().args
            return Ty("spec_fn", (*parameters, one() if words[-1:] == ["->"] and words.pop() else Ty("tuple")))
        return Ty(name, until(">") if words[-1:] == ["<"] and words.pop() else (), path)

    try:
        return one()
    except IndexError:
        return OPAQUE
