"""Guesses what holds of a recursive spec function: bounds, monotonicity, how it splits, and what it ignores."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from verus_agent.agent.goals.goal import Setting
from verus_agent.agent.logic.terms import fresh
from verus_agent.agent.premises.index import path_from
from verus_agent.agent.premises.lemma import head
from verus_agent.agent.schemas.generalise import generics_of, lemma_text
from verus_agent.agent.tactics.statements import block
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.tree import clauses, names
from verus_agent.verus_adapter.ty import BOOL, INT, NAT, Ty

_MOST_SUBJECTS = 3


@dataclass(frozen=True)
class Guess:
    says: str  # the end of its name
    claim: str
    given: Sequence[str] = ()
    added: Sequence[tuple[str, Ty]] = ()  # parameters besides the function's own


@dataclass(frozen=True)
class Subject:
    """A recursive spec function, as the function at hand must spell it."""

    target: Target
    path: str
    parameters: dict[str, Ty]
    result: Ty

    def at(self, **changes: str) -> str:
        return f"{self.path}({', '.join(changes.get(name, name) for name in self.parameters)})"

    def another(self, *preferred: str) -> str:
        return fresh([*self.parameters, self.path], preferred)

    def _measured(self) -> list[str]:
        measures = clauses(self.target.function.signature.specs, "decreases")
        return [name for name in self.parameters if any(name in names(measure) for measure in measures)]

    @property
    def indices(self) -> list[str]:
        """The numbers that it recurs on."""
        return [name for name in self._measured() if self.parameters[name].is_integer]

    @property
    def sequences(self) -> list[str]:
        return [name for name, ty in self.parameters.items() if ty.name == "Seq"]

    @property
    def consumed(self) -> list[str]:
        """The sequences that it recurs on."""
        return [] if self.indices else [name for name in self._measured() if name in self.sequences]

    @property
    def in_range(self) -> list[str]:
        """Where it is meant to be used."""
        low = ["0"] * any(not self.parameters[name].is_unsigned for name in self.indices)
        chain = [*low, *self.indices, *(f"{name}.len()" for name in self.sequences[:1])]
        return [" <= ".join(chain)] if self.indices and len(chain) > 1 else []

    @property
    def operator(self) -> str:
        """What joins a recursive call to the rest of the result."""
        own, joiners = self.target.function.name, ("&&", "||") if self.result == BOOL else ("+", "*")
        joins = (part for part in self.target.function.body.walk() if part.is_("binary", *joiners))
        return next((part.text for part in joins if own in map(head, part.kids)), joiners[0])


def subjects(setting: Setting, symbols: Collection[str]) -> list[Subject]:
    """The nearest of the crate's recursive functions among the symbols, if their definitions can be seen."""
    program, module = setting.definitions.program, setting.definitions.env(setting.target).module
    found = [
        Subject(target, path_from(setting.target, target), program.parameters(target), program.result(target))
        for entry in setting.reached
        if entry.mode == "spec" and entry.is_recursive and entry.is_open_in(module)
        if (target := program.targets.get(entry.path)) and target != setting.target
        if target.function.name in symbols and _is_free(target.function)
    ]
    return found[:_MOST_SUBJECTS]


def _is_free(function: Function) -> bool:
    """Or as good as free: in the `impl` of a type without parameters, and with no `self`."""
    scope = function.scope
    is_static = scope.container == "impl" and scope.self_type == scope.owner and "self" not in function.parameter_names
    return not scope.in_macro and (scope.container == "mod" or is_static)


def conjectures(subject: Subject, setting: Setting, taken: set[str]) -> Iterator[tuple[str, str]]:
    """Each lemma's name and its text with an empty body. A later one's proof may need an earlier one."""
    env = setting.definitions.env(setting.target)
    for guess in (guess for kind in (_bounds, _accumulators, _splits, _frames, _orders) for guess in kind(subject)):
        taken.add(name := fresh(taken, [f"lemma_{subject.target.function.name}_{guess.says}"]))
        parameters = ", ".join(f"{key}: {env.spell(ty)}" for key, ty in (*subject.parameters.items(), *guess.added))
        given, claim = [parse_expression(text) for text in guess.given], parse_expression(guess.claim)
        yield name, lemma_text(name, generics_of(subject.target), parameters, given, claim, block())


def _signs(f: Subject) -> Iterator[tuple[str, list[str]]]:
    """No premise, then that the elements are not negative, where their type does not say so."""
    yield "", []
    for name in f.sequences[:1]:
        if (element := f.parameters[name].element).is_integer and not element.is_unsigned:
            k = f.another("k", "j")
            yield "_of_nonnegatives", [f"forall|{k}: int| 0 <= {k} < {name}.len() ==> {name}[{k}] >= 0"]


def _bounds(f: Subject) -> Iterator[Guess]:
    sizes = [" - ".join(f.indices[1::-1])] if f.indices else [f"{name}.len()" for name in f.consumed[:1]]
    if f.result.name == "Seq":
        for size in sizes:
            yield Guess("len", f"{f.at()}.len() == {size}", f.in_range)
            yield Guess("len_bound", f"{f.at()}.len() <= {size}", f.in_range)
    if not f.result.is_integer:
        return
    for suffix, given in _signs(f) if not f.result.is_unsigned else ():
        yield Guess(f"nonnegative{suffix}", f"{f.at()} >= 0", [*f.in_range, *given])
    if f.operator == "*" or not f.sequences:
        yield Guess("positive", f"{f.at()} > 0", f.in_range)
    for size in sizes:
        yield Guess("upper_bound", f"{f.at()} <= {size}", f.in_range)
        yield Guess("lower_bound", f"{f.at()} >= {size}", f.in_range)
        for element in (f.parameters[name].element for name in f.sequences[:1]):
            if element.is_integer and element not in (INT, NAT):
                low = "" if element.is_unsigned else f"{element}::MIN * ({size}) <= "
                yield Guess("range", f"{low}{f.at()} <= {element}::MAX * ({size})", f.in_range)


def _accumulators(f: Subject) -> Iterator[Guess]:
    """A parameter of the result's type that the measure leaves out may only be carried along."""
    for name, ty in f.parameters.items():
        if ty == f.result and name not in (*f.indices, *f.consumed):
            if ty.is_integer:
                yield Guess(f"adds_{name}", f"{f.at()} == {name} + {f.at(**{name: '0'})}")
            elif ty.name == "Seq":
                alone = f.at(**{name: "Seq::empty()"})
                yield Guess(f"extends_{name}", f"{f.at()} == {name} + {alone}")
                yield Guess(f"precedes_{name}", f"{f.at()} == {alone} + {name}")


def _splits(f: Subject) -> Iterator[Guess]:
    if not (f.result.is_integer or f.result == BOOL or f.result.name == "Seq"):
        return
    for name in f.consumed[:1]:
        other = f.another("t", "rest")
        whole, parts = f.at(**{name: f"{name} + {other}"}), (f.at(), f.at(**{name: other}))
        for says, way in (("append", 1), ("append_reverses", -1))[: 1 + (f.result.name == "Seq")]:
            joined = f" {f.operator} ".join(parts[::way])
            yield Guess(says, f"{whole} == ({joined})", (), [(other, f.parameters[name])])
    if len(f.indices) == 2:
        (low, high), middle = f.indices, f.another("mid", "m")
        joined = f"{f.at(**{high: middle})} {f.operator} {f.at(**{low: middle})}"
        yield Guess("split", f"{f.at()} == ({joined})", [f"{low} <= {middle} <= {high}"], [(middle, f.parameters[low])])


def _frames(f: Subject) -> Iterator[Guess]:
    """It reads a sequence only on one side of its index, so an update or a push elsewhere changes nothing."""
    for name in f.sequences[:1] if f.indices else ():
        other, k, first = f.another("t", "other"), f.another("k", "j"), f.indices[0]
        if len(f.indices) > 1:
            ranges = {"range": (first, f.indices[1], f"{f.indices[1]} <= {other}.len()")}
        else:
            ranges = {
                "prefix": ("0", first, f"{first} <= {other}.len()"),
                "suffix": (first, f"{name}.len()", f"{other}.len() == {name}.len()"),
            }
        for says, (low, high, fits) in ranges.items():
            agree = f"forall|{k}: int| {low} <= {k} < {high} ==> {name}[{k}] == {other}[{k}]"
            claim = f"{f.at()} == {f.at(**{name: other})}"
            yield Guess(f"reads_{says}", claim, [*f.in_range, fits, agree], [(other, f.parameters[name])])


def _orders(f: Subject) -> Iterator[Guess]:
    for suffix, given in _signs(f) if f.result.is_integer else ():
        for name in f.indices[-1:]:
            ty, low = f.parameters[name], f.another("m", "low")
            floor = f.indices[:-1][-1:] or ["0"] * (not ty.is_unsigned)
            ordered = [*f.in_range, " <= ".join([*floor, low, name]), *given]
            yield Guess(f"monotone{suffix}", f"{f.at(**{name: low})} <= {f.at()}", ordered, [(low, ty)])
            yield Guess(f"antitone{suffix}", f"{f.at()} <= {f.at(**{name: low})}", ordered, [(low, ty)])
        for name in f.consumed[:1]:
            i = f.another("i", "n")
            for says, part in (("prefix", "take"), ("suffix", "skip")):
                claim = f"{f.at(**{name: f'{name}.{part}({i})'})} <= {f.at()}"
                yield Guess(f"{says}_bound{suffix}", claim, [f"0 <= {i} <= {name}.len()", *given], [(i, INT)])
