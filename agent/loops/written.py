"""Loop clauses from text that someone else wrote, in the form in which a trace shows them."""

import contextlib
from collections.abc import Iterator

from verus_agent.agent.logic.terms import conjuncts, mentions, var
from verus_agent.verus_adapter.steps import CLAUSES, Anchor, Role, Step
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.tokens import ParseError
from verus_agent.verus_adapter.syntax.tree import Node, clauses

_ROLES = {role.value: role for role in CLAUSES}


def written_clauses(loop: Node, gap: Anchor, text: str) -> Iterator[Step]:
    """One clause a line, after any `let ghost` and `iterator NAME`. A line without a keyword keeps the last one.

    Each conjunct is a step of its own, and a line that does not parse is dropped. `gap` is just before the loop.
    """
    role, anchor, declared = Role.INVARIANT, Anchor(loop.start), dict[str, Step]()

    def needs(code: Node) -> tuple[Step, ...]:
        return tuple(step for name, step in declared.items() if name in mentions(code))

    for line in map(str.strip, text.splitlines()):
        word, _, rest = line.partition(" ")
        role = _ROLES.get(word, role)
        with contextlib.suppress(ParseError):
            if word == "iterator":
                if loop.kind == "for" and not loop[0][2] and rest.isidentifier():
                    declared[rest] = Step(Role.ITERATOR, anchor, var(rest))
            elif word == "let":
                for let in parse_expression(f"{{{line}\n}}").kids:
                    if let.is_("let", "ghost") and let[2]:
                        declared[let[0].text] = Step(Role.GHOST, gap, let, needs(let[2]))
            elif claim := (rest if word in _ROLES else line).removesuffix(","):
                listed = parse_expression(f"[{claim}\n]")
                if listed.kind != "array" or not listed.kids:
                    continue
                if role is not Role.DECREASES:
                    yield from (Step(role, anchor, part, needs(part)) for kid in listed.kids for part in conjuncts(kid))
                elif not clauses(loop[1], "decreases"):
                    measure = listed[0] if len(listed.kids) == 1 else Node("tuple", "", listed.kids)
                    yield Step(role, anchor, measure, needs(measure))
