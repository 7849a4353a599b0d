"""One lemma against one goal: its arguments, by matching or by type, and the statements that call it."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from verus_agent.agent.goals.goal import Goal, Move, fits
from verus_agent.agent.logic.definitions import retyped
from verus_agent.agent.logic.elaborate import elaborate, elaborate_call, normalize
from verus_agent.agent.logic.env import COLLECTIONS, LITERAL, Env
from verus_agent.agent.logic.simplify import simplify
from verus_agent.agent.logic.terms import (
    EQUALS,
    FALSE,
    ORDERS,
    TRUE,
    UNKNOWN,
    ascending,
    both,
    conjuncts,
    fresh,
    implies,
    negate,
    number,
    substitute,
    var,
    view,
    without_triggers,
)
from verus_agent.agent.premises.index import Premise
from verus_agent.agent.premises.lemma import head
from verus_agent.agent.premises.matching import ANY, Bindings, match
from verus_agent.agent.tactics.statements import cut, for_all, under
from verus_agent.verus_adapter.program import SELF, Prototype
from verus_agent.verus_adapter.syntax.tree import NONE, Node, bound_names, names
from verus_agent.verus_adapter.ty import OPAQUE, Ty, parse_type


@dataclass(frozen=True)
class Use:
    """One lemma, as one goal could use it."""

    goal: Goal
    premise: Premise

    @cached_property
    def names(self) -> list[str]:
        return [name for name, _ in self.premise.lemma.parameters]

    @cached_property
    def prototype(self) -> Prototype:
        lemma, target = self.premise.lemma, self.premise.target
        if target and (logged := self.goal.env.program.signature(target)):
            return logged
        owner = parse_type(lemma.owner or "Self")
        types = tuple(parse_type(text).given({"Self": owner}) for _, text in lemma.parameters)
        return Prototype(types, OPAQUE, (*lemma.generics, *(arg.name for arg in owner.args if len(arg.name) == 1)))

    def _normal(self, claims: Sequence[Node]) -> list[Node]:
        env = Env(
            self.goal.env.program, dict(zip(self.names, self.prototype.parameters, strict=False)), self.goal.env.module
        )
        if target := self.premise.target:
            claims = [self.goal.setting.definitions.localised(claim, target, self.goal.env) for claim in claims]
        return [normalize(claim, env) for claim in claims]

    @cached_property
    def premises(self) -> list[Node]:
        return self._normal(self.premise.lemma.premises)

    @cached_property
    def conclusions(self) -> list[Node]:
        return self._normal(self.premise.lemma.conclusions)

    @cached_property
    def patterns(self) -> list[tuple[Node, float]]:
        """The contract's applications, largest first, with what a match of each is worth."""
        found: dict[Node, float] = {}
        for claims, worth in ((self.conclusions, 1.0), (self.premises, 0.6)):
            for claim in claims:
                loose = {var(name): var(ANY) for name in bound_names(claim)}
                for term in claim.walk():
                    is_equation = term is claim and worth == 1 and term.is_("binary", *EQUALS)
                    if (head(term) or is_equation) and names(term).intersection(self.names):
                        found.setdefault(without_triggers(term).replace(loose), worth)
        return sorted(found.items(), key=lambda item: (-item[1], -len(names(item[0]).intersection(self.names))))[:12]

    @cached_property
    def _implementers(self) -> set[str]:
        """For a lemma of one of the crate's traits, the types that may have it."""
        target, setting = self.premise.target, self.goal.setting
        if not target or target.function.scope.container != "trait" or not self.premise.lemma.is_method:
            return set()
        bounded = setting.definitions.bounded(setting.target)
        return {*self.goal.env.program.receivers(target.function.name), *bounded, "?"}

    def accepts(self, bindings: Bindings) -> bool:
        pairs = [
            (ty, self.goal.env.type_of(bindings[n]))
            for n, ty in zip(self.names, self.prototype.parameters, strict=False)
            if n in bindings
        ]
        settled = Prototype(tuple(ty for ty, _ in pairs), OPAQUE, self.prototype.generics).bindings(
            [ty for _, ty in pairs]
        )
        settled = {name: ty for name, ty in settled.items() if ty != OPAQUE}
        if SELF in settled and self._implementers and settled[SELF].peeled.name not in self._implementers:
            return False
        receiver = self.goal.env.type_of(bindings.get("self", UNKNOWN))
        if receiver == LITERAL or (
            receiver.is_integer and self.prototype.parameters[0].peeled.name not in (receiver.name, SELF)
        ):
            return False  # a receiver is never cast
        return all(
            fits(wanted.given(settled), found, tuple(g for g in self.prototype.generics if g not in settled))
            or (found == OPAQUE and self.premise.is_local and bindings[name].kind not in ("literal",))
            for (wanted, found), name in zip(pairs, (n for n in self.names if n in bindings), strict=True)
        )

    def _extensions(self, pattern: Node, bindings: Bindings) -> Iterator[tuple[Bindings, bool]]:
        terms = self.goal.by_head.get(head(pattern), [])[:30]
        if not head(pattern):  # an equation serves for one that is wanted, either way round
            wanted = [claim for claim in self.goal.wanted[:4] if claim.is_("binary", *EQUALS)]
            terms = [pattern.with_kids(*claim.kids[::way]) for claim in wanted for way in (1, -1)]
        for term in terms:
            if (found := match(pattern, term, self.names, bindings)) is not None and self.accepts(found):
                yield found, not head(pattern) or term in self.goal.claim_terms

    def matches(self) -> list[tuple[Bindings, float]]:
        """Ways to bind some parameters, by a beam over the patterns, each with the share of them matched."""
        beam: list[tuple[Bindings, float]] = [({}, 0.0)]
        for pattern, worth in self.patterns:
            options = dict[frozenset[tuple[str, Node]], tuple[Bindings, float]]()
            for bindings, score in beam:
                grown = [
                    (b, score + worth * (1 if wanted else 0.7)) for b, wanted in self._extensions(pattern, bindings)
                ]
                for option in (*grown[:8], (bindings, score)):
                    key = frozenset(option[0].items())
                    options[key] = max(options.get(key, option), option, key=lambda pair: pair[1])
            beam = sorted(options.values(), key=lambda pair: -pair[1])[:10]
        total = sum(worth for _, worth in self.patterns) or 1
        return [(bindings, score / total) for bindings, score in beam]

    def anchored(self) -> Iterator[Bindings]:
        """Every way to bind all the parameters from one term of the goal, or from one pair of its counterparts."""
        compared = [
            Node("tuple", "", ascending(part).kids)
            for claim in self.conclusions
            for part in claim.walk()
            if part.is_("binary", *ORDERS, *EQUALS) and all(map(head, part.kids))
        ]
        pairs = [(pattern, pair) for pair in self.goal.counterparts for pattern in compared]
        pairs += [(pattern, term) for pattern, _ in self.patterns for term in self.goal.by_head.get(head(pattern), ())]
        joins = (term for claim in self.conclusions for term in claim.walk() if self._is_join(term))
        pairs += [(join, term) for join in joins for term in self.goal.by_head.get("", ()) if term.is_("binary", "+")]
        seen = set[frozenset[tuple[str, Node]]]()
        for pattern, term in pairs:
            found = self._solved(match(pattern, term, self.names, {}) or {})
            if len(found) == len(self.names) and frozenset(found.items()) not in seen and self.accepts(found):
                seen.add(frozenset(found.items()))
                yield found

    def _is_join(self, term: Node) -> bool:
        """A sum of two collections says as much as an application does."""
        types = dict(zip(map(var, self.names), self.prototype.parameters, strict=False))
        return term.is_("binary", "+") and all(types.get(kid, OPAQUE).name in COLLECTIONS for kid in term.kids)

    def _solved(self, bindings: Bindings) -> Bindings:
        """With each parameter that a precondition equates with a term of the others."""
        for premise in self.premises if bindings else ():
            for name, value in (premise.kids, premise.kids[::-1]) if premise.is_("binary", *EQUALS) else ():
                if name.is_("name", *self.names) and name.text not in bindings and names(value) <= bindings.keys():
                    bindings = {**bindings, name.text: substitute(value, {var(n): t for n, t in bindings.items()})}
        return bindings

    def completions(self, bindings: Bindings) -> Iterator[Bindings]:
        """Fills the other parameters with terms of their types, a namesake first."""
        options = []
        for name, ty in zip(self.names, self.prototype.parameters, strict=False):
            if name not in bindings:
                terms = [t for t in self.goal.of_type(Ty(SELF), (SELF,)) if self.accepts({**bindings, name: t})][:8]
                terms.sort(key=lambda term: (term != var(name), term in bindings.values()))
                options.append(
                    [
                        (rank, name, term)
                        for rank, term in enumerate(
                            [
                                *terms[: 2 + 2 * self.goal.setting.breadth],
                                *[number(0)] * (ty.is_integer and name != "self"),
                            ]
                        )
                    ]
                )
        for chosen in sorted(itertools.islice(itertools.product(*options), 300), key=lambda c: sum(o[0] for o in c)):
            whole = {**bindings, **{name: term for _, name, term in chosen}}
            if len({term for _, _, term in chosen}) == len(chosen) and self.accepts(whole):
                yield whole

    def type_arguments(self, bindings: Bindings) -> list[dict[str, Ty]]:
        """A generic that no argument settles takes each type that the goal's collections hold."""
        types = self.prototype.bindings([self.goal.env.type_of(bindings.get(name, var("?"))) for name in self.names])
        loose = [name for name in self.premise.lemma.generics if types.get(name, OPAQUE) == OPAQUE]
        if self.premise.lemma.is_method and "self" in bindings:
            types["Self"] = self.goal.env.type_of(bindings["self"])
        elif self.premise.target and self.premise.lemma.owner + self.premise.target.function.scope.owner:
            types["Self"] = Ty(self.premise.name.rpartition("::")[0])
        mentioned = " ".join(
            str(ty) for name, ty in zip(self.names, self.prototype.parameters, strict=False) if name in bindings
        )
        if len(loose) != 1 or loose[0] in mentioned.replace("<", " ").replace(">", " ").replace(",", " ").split():
            return [types]
        if loose[0] in self.goal.setting.generics:
            return [{**types, loose[0]: Ty(loose[0]), "<explicit>": OPAQUE}]
        held = (
            ty.args[0]
            for term in self.goal.terms
            if (ty := self.goal.env.type_of(term)).name in COLLECTIONS and ty.args
        )
        return [{**types, loose[0]: ty, "<explicit>": ty} for ty in dict.fromkeys(held) if "?" not in str(ty)][:4]

    def at(self, claims: Sequence[Node], bindings: Bindings, types: Mapping[str, Ty]) -> Node:
        wanted = dict(zip(self.names, self.prototype.parameters, strict=False))
        viewed = {n for n, term in bindings.items() if wanted[n].name == "Seq" != self.goal.env.type_of(term).name}
        actuals = {var(name): view(term) if name in viewed else term for name, term in bindings.items()}
        return simplify(substitute(retyped(without_triggers(both(claims)), types, self.goal.env), actuals))

    def call(self, bindings: Bindings, types: Mapping[str, Ty], env: Env) -> Node | None:
        lemma = self.premise.lemma
        if not self.names and parse_type(lemma.owner or "Self").args:
            return None  # nothing says what its type's parameters are
        explicit = ", ".join(env.spell(types.get(name, OPAQUE)).replace("?", "_") for name in lemma.generics)
        turbofish = f"::<{explicit}>" if "<explicit>" in types else ""
        parameters = [ty.given(types) for ty in self.prototype.parameters]
        if lemma.is_method:
            parameters[0] = Ty("Seq") if parameters[0].name == "Seq" else OPAQUE
        made = elaborate_call(self.premise.name + turbofish, [bindings[name] for name in self.names], parameters, env)
        if made and lemma.is_method:
            made = Node("method", lemma.name + turbofish, made.kids[1:])
        return Node("statement", "", (made,)) if made else None

    def moves(self, bindings: Bindings, prior: float, condition: Node = TRUE, measure: Node = NONE) -> Iterator[Move]:
        """The call under its own precondition cannot fail, so it costs no check. The bare call reads better."""
        env = self.goal.env
        for types in self.type_arguments(bindings):
            call, needed = self.call(bindings, types, env), self.at(self.premises, bindings, types)
            plain = elaborate(condition, env)
            if not call or not plain or needed == FALSE or self._is_own_impl(bindings):
                continue
            speakable = self.premise.is_local or all(
                part.kind != "call" and "::" not in part.text for part in needed.walk()
            )
            guard = elaborate(both([condition, needed]), env) if speakable else None
            gives = self.at(self.conclusions, bindings, types)
            guarded = under(guard or plain, call)
            yield Move(
                guarded,
                prior,
                plainer=under(plain, call),
                measure=measure,
                elaborated=True,
                wants=implies(condition, needed) if speakable and needed != TRUE else NONE,
                gives=implies(both([condition, needed]), gives) if self.premise.is_local else NONE,
                premise=self.premise.name,
                states=gives,
            )

    def guesses_a_type(self, matched: Bindings) -> bool:
        """Whether any value at all would fill a parameter. The lemma's bounds may well refuse it."""
        pairs = list(zip(self.names, self.prototype.parameters, strict=False))
        settled = {word for name, ty in pairs if name in matched for word in re.findall(r"[\w%]+", str(ty))}
        loose = {*self.prototype.generics} - settled - {SELF}
        return any(ty.peeled.name in loose for _, ty in pairs if not any(other.args for _, other in pairs))

    def is_circular(self, bindings: Bindings) -> bool:
        """Whether the call needs what it gives, or the very claim that it should help with."""
        needed = {*conjuncts(self.at(self.premises, bindings, {}))} if self.premises else set()
        return bool(needed and needed & {*self.goal.claims, self.at(self.conclusions, bindings, {})})

    def refutes_the_negation(self, bindings: Bindings) -> bool:
        """Whether the call applies just where the claim is false, as in a proof by contradiction."""
        needed = conjuncts(self.at(self.premises, bindings, {})) if self.premises else []
        return any(negate(part) in self.goal.claims for part in needed)

    def _is_own_impl(self, bindings: Bindings) -> bool:
        """A trait's lemma on the type at hand would be the very function that is being proved."""
        function = self.goal.setting.target.function
        same_name = self.premise.lemma.name == function.name and function.scope.container == "trait impl"
        own = self.goal.env.type_of(var("self"))
        return same_name and self.goal.env.type_of(bindings.get("self", var("self"))) in (own, OPAQUE)

    def precondition(self, bindings: Bindings, prior: float, condition: Node = TRUE) -> Iterator[Move]:
        """An unmet precondition is a goal of its own."""
        for types in self.type_arguments(bindings)[:1] if self.premise.is_local else ():
            for premise in self.premises:
                claim = self.at([premise], bindings, types)
                if claim not in (TRUE, FALSE, *self.goal.facts) and not self.goal.env.is_integer(
                    claim[0] if claim.kids else claim
                ):
                    yield Move(
                        under(condition, cut(claim)),
                        prior,
                        claim,
                        assumes=(condition,) * (condition != TRUE),
                        early=True,
                    )

    def generalised(self, bindings: Bindings, prior: float) -> Iterator[Move]:
        """The lemma for all values of the parameters not given, for Z3 to instantiate."""
        if not self.accepts(bindings):
            return
        free = [
            (name, ty if ty.peeled.name in ("str", "slice") else ty.peeled)
            for name, ty in zip(self.names, self.prototype.parameters, strict=False)
            if name not in bindings
        ]
        for types in self.type_arguments(bindings)[:2] if free and self.premise.is_local and len(free) <= 4 else ():
            taken, whole, binders = {*self.goal.env.variables, "self"}, dict(bindings), []
            for name, ty in free:
                taken.add(new := fresh(taken, [name.replace("self", "this")]))
                whole[name] = var(new)
                binders.append(
                    Node(
                        "binder",
                        "",
                        (Node("pattern", new, (var(new),)), Node("type", self.goal.env.spell(ty.given(types)))),
                    )
                )
            if any("?" in binder[1].text or "%" in binder[1].text for binder in binders):
                continue
            quantifier = Node("quantifier", "forall", (Node("binders", "", tuple(binders)), Node("triggers"), NONE))
            call = self.call(whole, types, self.goal.env.inside(quantifier[0]))
            premise, claim = (
                without_triggers(self.at(part, whole, types)) for part in (self.premises, self.conclusions)
            )
            made = elaborate(for_all(quantifier, premise, claim, TRUE), self.goal.env)
            if call and made and not self._is_own_impl(whole):
                yield Move(
                    made.with_kids(made[0], made[1], Node("block", "", (call,))),
                    prior,
                    elaborated=True,
                    premise=self.premise.name,
                )
