"""A goal is what must be shown at one point, in its context. A move is one statement that may help."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.logic.env import COLLECTIONS, LITERAL, Env
from verus_agent.agent.logic.terms import EQUALS, ORDERS, ascending, free_terms, method, var, without_triggers
from verus_agent.agent.premises.index import Premise, Premises
from verus_agent.agent.premises.lemma import head, symbols
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.syntax.tree import NONE, Node, names
from verus_agent.verus_adapter.ty import OPAQUE, Ty
from verus_agent.verus_adapter.vir import Entry

_MOST_UNFOLDINGS, _MOST_TERMS, _LARGEST_TERM = 24, 400, 120
_NOT_TERMS = ("trigger", "binder", "binders", "triggers", "group", "block", "arm", "init", "specs", "let", "pattern")


@dataclass(frozen=True)
class Setting:
    """What is the same for every goal of one function."""

    target: Target
    definitions: Definitions
    premises: Premises
    taken: set[str]  # names that a new variable may not have
    breadth: int = 1  # scales how many moves the tactics offer, and picks the measure for an induction
    retrieve: Callable[[Goal, Sequence[Premise]], Sequence[Premise]] | None = None  # a ranker's choice of lemmas

    @cached_property
    def own_lemmas(self) -> list[Premise]:
        return self.premises.own(self.target)

    @cached_property
    def generics(self) -> tuple[str, ...]:
        return self.definitions.env(self.target).generics

    @cached_property
    def reached(self) -> list[Entry]:
        """Everything that the function's contract and body come to, through the crate's definitions."""
        program = self.definitions.program
        entry = program.entry(self.target)
        module = entry.module if entry else ""

        def is_open(other: Entry) -> bool:
            return other.path in program.targets and (other.mode != "spec" or other.is_open_in(module))

        return program.reach([entry.path] if entry else [], is_open)

    @cached_property
    def reachable(self) -> frozenset[str]:
        return frozenset(entry.path.rpartition("::")[2] for entry in self.reached)

    @cached_property
    def recursive(self) -> frozenset[str]:
        return frozenset(e.path.rpartition("::")[2] for e in self.reached if e.mode == "spec" and e.is_recursive)


@dataclass(frozen=True)
class Move:
    """If the statement has a hole, `claim` is the goal there, and `binds` and `assumes` extend its context."""

    statement: Node
    prior: float
    claim: Node = NONE
    binds: Node = NONE
    assumes: tuple[Node, ...] = ()
    plainer: Node = NONE
    measure: Node = NONE  # for a recursive call in a function that has none
    elaborated: bool = False
    early: bool = False  # a cut that the goal's other statements may rely on
    wants: Node = NONE  # what must be shown for the statement, or its plainer form, to take effect
    gives: Node = NONE  # what is known after it
    premise: str = ""  # the lemma that it calls
    helpers: tuple[Node, ...] = ()  # new lemmas that it calls, each after those that it calls itself
    tactic: str = ""
    states: Node = NONE  # the conclusion of its lemma, perhaps in names that are not in scope
    cues: tuple[str, ...] = ()  # once it has been ranked
    hunch: int = 0  # the first of a ranker's guesses that has it, from 1


@dataclass(frozen=True)
class Goal:
    setting: Setting
    env: Env
    claims: tuple[Node, ...]
    facts: tuple[Node, ...]  # newest first
    new_facts: int  # how many of them no enclosing goal had
    new_names: frozenset[str]
    depth: int = 0
    definitions: Mapping[str, Node] = field(default_factory=dict)  # ghost variables that a move may mention
    gained: tuple[Node, ...] = ()  # the facts that lemmas called at this very goal have added

    def expose(self, claim: Node) -> Node:
        return self.setting.definitions.expose(claim, self.env)

    def is_new(self, term: Node) -> bool:
        return not self.depth or bool(names(term) & self.new_names)

    def _with_unfoldings(self, claims: tuple[Node, ...]) -> list[Node]:
        """The claims, then what their calls unfold to, breadth first. A recursive one unfolds once."""
        found, budget, opened = list(claims), _MOST_UNFOLDINGS, set[str]()
        seen = set[Node]()
        for claim in found:
            for term in (claim, *free_terms(claim)):
                if term in seen or not budget or term.kind not in ("call", "method", "view"):
                    continue
                seen.add(term)
                recursive = self.setting.definitions.is_recursive(term, self.env)
                if recursive and claim not in claims and head(term) in opened:
                    continue
                body = (
                    self.setting.definitions.unfold(term, self.env)
                    if term.kind != "call" or (term[0].kind == "name" and term[0].text not in self.env.closures)
                    else self.expose(term)
                )
                if body and body != term:
                    opened.update([head(term)] * recursive)
                    found.append(body)
                    budget -= 1
        return found

    @cached_property
    def wanted(self) -> list[Node]:
        return self._with_unfoldings(self.claims)

    @cached_property
    def known(self) -> list[Node]:
        return self._with_unfoldings(self.facts)

    @cached_property
    def claim_terms(self) -> list[Node]:
        return list(itertools.islice(dict.fromkeys(self._closed(self.wanted)), _MOST_TERMS))

    @cached_property
    def terms(self) -> list[Node]:
        """Terms in scope, those of the claims first."""
        given = itertools.islice(dict.fromkeys(self._closed(self.known)), _MOST_TERMS)
        return list(dict.fromkeys([*self.claim_terms, *given]))

    def _closed(self, claims: list[Node]) -> Iterator[Node]:
        for claim in claims:
            for term in free_terms(claim):
                if term.kind not in _NOT_TERMS and term.size <= _LARGEST_TERM:
                    yield without_triggers(term)

    @cached_property
    def by_head(self) -> dict[str, list[Node]]:
        return _by_head(self.terms)

    @cached_property
    def wanted_by_head(self) -> dict[str, list[Node]]:
        """The terms of the claims, and of the cases, ranges and lemmas that lead to them."""
        leading = self.gained or self.facts[: self.new_facts * bool(self.depth)]
        return _by_head(dict.fromkeys([*self.claim_terms, *self._closed([*leading])]))

    @cached_property
    def counterparts(self) -> list[Node]:
        """As pairs: the sides of each comparison in the claims, and their parts that differ at the same place."""
        pairs = [ascending(claim).kids for claim in self.claims if claim.is_("binary", *ORDERS, *EQUALS)]
        for left, right in pairs:
            if (left.kind, left.text, len(left.kids)) == (right.kind, right.text, len(right.kids)):
                pairs += (pair for pair in zip(left.kids, right.kids, strict=True) if pair[0] != pair[1])
        return [Node("tuple", "", pair) for pair in pairs]

    @cached_property
    def instances(self) -> list[tuple[tuple[Node, ...], Node, int]]:
        """Kept here for the several tactics that ask."""
        return []

    @cached_property
    def symbols(self) -> frozenset[str]:
        return symbols([*self.wanted, *self.known])

    def of_type(self, wanted: Ty, generics: tuple[str, ...] = ()) -> list[Node]:
        """Terms that could stand for a variable of the type: new variables, then arguments, then the rest."""
        if (key := (wanted, wanted.path, generics)) not in self._by_type:
            self._by_type[key] = [term for term in self._arguments if fits(wanted, self.env.type_of(term), generics)]
        return self._by_type[key]

    @cached_property
    def _by_type(self) -> dict[object, list[Node]]:
        return {}

    @cached_property
    def _arguments(self) -> list[Node]:
        variables = [var(name) for name, ty in self.env.variables.items() if ty.name[0] != "{"]
        passed = [
            kid
            for term in self.terms
            if term.kind in ("call", "method", "index", "view")
            for kid in term.kids[term.kind == "call" :]
        ]
        fields = [
            Node("field", name, (owner,))
            for owner in variables
            for name in self.env.program.fields(self.env.type_of(owner))
            if self.env.type_of(owner).name not in COLLECTIONS
        ]
        options = (term for term in (*variables, *fields) if self.env.type_of(term).name == "Option")
        fields += [method(option, "unwrap") for option in options]
        mentioned = frozenset[str]().union(*map(names, self.claims))
        first = [v for v in variables if self.depth and v.text in self.new_names] + [
            v for v in variables if v.text in mentioned
        ]
        others = (term for term in self.terms if term.kind not in ("binary", "tuple"))
        return list(dict.fromkeys([*first, *passed[:60], *variables, *fields, *others]))


def _by_head(terms: Iterable[Node]) -> dict[str, list[Node]]:
    found = defaultdict(list)
    for term in terms:
        found[head(term)].append(term)
    return found


def fits(wanted: Ty, found: Ty, generics: tuple[str, ...] = ()) -> bool:
    """Whether a term of type `found` can be passed as `wanted`. What is not known is taken to fit, below the top."""
    wanted, found = wanted.peeled, found.peeled
    if wanted.is_integer:
        return found.is_integer or found == LITERAL
    if wanted.name in generics:
        return found != OPAQUE
    if wanted.name == "Seq" and found.name != "Seq" and found.element != OPAQUE:
        found = Ty("Seq", (found.element,))
    return found != OPAQUE and _same(wanted, found, generics)


def _same(wanted: Ty, found: Ty, generics: tuple[str, ...]) -> bool:
    if wanted.name in generics or OPAQUE in (wanted, found) or wanted.name == "_":
        return True
    pairs = zip(wanted.args, found.args, strict=False)
    return wanted.name == found.name and not wanted.is_namesake(found) and all(_same(a, b, generics) for a, b in pairs)
