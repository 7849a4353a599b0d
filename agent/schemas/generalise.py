"""Writes a closed goal as a lemma: its variables become parameters, and the facts that it used become premises."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from verus_agent.agent.goals.subproof import SubProof
from verus_agent.agent.logic.definitions import retyped
from verus_agent.agent.logic.elaborate import elaborate
from verus_agent.agent.logic.terms import FALSE, both, fresh, mentions, var
from verus_agent.agent.premises.lemma import head
from verus_agent.agent.tactics.statements import block
from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.render import outermost, takes_helpers
from verus_agent.verus_adapter.syntax.expressions import Parser
from verus_agent.verus_adapter.syntax.layout import clause_lines, indented, statement_lines
from verus_agent.verus_adapter.syntax.tokens import Token, spell
from verus_agent.verus_adapter.syntax.tree import Node, names
from verus_agent.verus_adapter.ty import Ty, parse_type

_MOST_FACTS = 6


@dataclass(frozen=True, eq=False)
class Conjecture:
    target: Target
    name: str
    types: dict[str, Ty]
    facts: tuple[Node, ...]
    claim: Node
    body: Node
    helpers: tuple[Node, ...]

    @classmethod
    def of(cls, proof: SubProof, helpers: tuple[Node, ...]) -> Conjecture | None:
        """None for one that cannot be said outside its function."""
        goal, body = proof.place.goal, block(*proof.statements)
        function, env = goal.setting.target.function, goal.env
        claim = elaborate(both(goal.claims), env) if goal.claims else None
        recurs = any(head(part) == function.name for part in body.walk())
        if not claim or recurs or function.scope.container == "trait" or not takes_helpers(goal.setting.target):
            return None
        subject = mentions(claim) | mentions(body)
        near = sorted(dict.fromkeys(goal.facts), key=lambda fact: len(names(fact) - subject))
        facts = [made for fact in near if names(fact) & subject and (made := elaborate(fact, env))][:_MOST_FACTS]
        own = {"Self": parse_type(function.scope.self_type)} if function.scope.self_type else {}
        spelled = {
            name: fresh(env.variables, [re.sub(r"\W+", "_", name).strip("_").replace("self", "this")])
            for name in env.variables
            if name == "self" or not name.isidentifier()
        }
        types = {
            spelled.get(name, name): Ty("&", ty.args) if ty.name == "&mut" else ty for name, ty in env.variables.items()
        }

        def outside(node: Node) -> Node:
            return retyped(node.replace({var(old): var(new) for old, new in spelled.items()}), own, env)

        about = dict.fromkeys(head(part) for part in (both(facts) if claim == FALSE else claim).walk())
        name = "lemma_" + ("_".join([word.lower() for word in about if word.isidentifier()][:3]) or "arithmetic")
        whole = cls(
            goal.setting.target, name, types, tuple(map(outside, facts)), outside(claim), outside(body), helpers
        )
        return None if re.search(r"[?%{]", whole._parameters(whole.facts)) else whole

    def _parameters(self, facts: Sequence[Node]) -> str:
        used = mentions(block(*facts, self.claim, self.body))
        return ", ".join(f"{name}: {ty}" for name, ty in self.types.items() if name in used)

    def text(self, name: str, facts: Sequence[Node]) -> str:
        return lemma_text(name, generics_of(self.target), self._parameters(facts), facts, self.claim, self.body)


def lemma_text(
    name: str, declared: Sequence[tuple[str, str]], parameters: str, facts: Sequence[Node], claim: Node, body: Node
) -> str:
    """It takes those of the declared generics that it mentions."""
    lines = []
    for keyword, claims in (("requires", facts), ("ensures", [claim])):
        lines += indented([keyword, *indented([line for c in claims for line in clause_lines(c, 2)])] * bool(claims))
    rest = "\n".join([f"({parameters})", *lines, *statement_lines(body, 0)])
    generics = [text for key, text in declared if re.search(rf"(?<!\w){key}\b", rest)]
    return f"proof fn {name}{'<' + ', '.join(generics) + '>' if generics else ''}{rest}"


def generics_of(target: Target) -> list[tuple[str, str]]:
    return [*_generics(outermost(target).tokens[1:]), *_generics(target.function.tokens[2:])]


def _generics(tokens: list[Token]) -> list[tuple[str, str]]:
    """The name and the whole declaration of each parameter in the angle brackets that the tokens start with."""
    parser = Parser(tokens, 0)
    parser.skip_generics()
    parts: list[list[Token]] = [[]]
    depth = 0
    for token in tokens[1 : max(parser.at - 1, 0)]:
        depth += (token.text == "<") - (token.text == ">" and parts[-1][-1].op != "->")
        parts.append([]) if token.text == "," and not depth else parts[-1].append(token)
    return [(part[part[0].text == "const"].text, spell(part)) for part in parts if part]
