"""A generated task and its witness proof, as text."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random

from verus_agent.models.examples import digest

OWN = "$"  # ends each name that only this task defines, so that many tasks can share a file
PROOF = "+"  # begins each line of a body that only the witness has


@dataclass(frozen=True)
class Draft:
    name: str
    parameters: str
    requires: Sequence[str]
    ensures: Sequence[str]
    body: Sequence[str]
    result: str = ""  # only an executable function has one
    measure: str = ""  # of a witness that calls itself
    definitions: str = ""  # its own
    theory: Sequence[str] = ()  # definitions and proved lemmas, which other tasks may have too

    def function(self, *, proved: bool) -> str:
        head = f"fn {self.name}{OWN}({self.parameters})"
        lines = [f"{head} -> ({self.result})" if self.result else f"proof {head}"]
        lines += _clause("requires", self.requires) + _clause("ensures", self.ensures)
        lines += [f"    decreases {self.measure},"] if proved and self.measure else []
        body = [f"    {line.removeprefix(PROOF)}" for line in self.body if proved or not line.startswith(PROOF)]
        return "\n".join([*lines, "{", *body, "}"])

    def text(self, *, proved: bool) -> str:
        return crate([*self.theory, self.definitions, self.function(proved=proved)]).replace(OWN, "")

    @property
    def statement(self) -> str:
        """The same for tasks that differ only in the lemmas at hand."""
        return f"{self.definitions}\n{self.function(proved=False)}"

    @property
    def shape(self) -> str:
        return blurred(self.statement)


type Family = Callable[[Random, int, int], Draft]
"""From a depth and a complexity. Each step of depth rests on the one before."""


def blurred(text: str) -> str:
    """The same for texts that differ only in their constants and in their choice among variables."""
    return digest(re.sub(r"\b(\d+|[a-z])\b", "_", text))


def _clause(keyword: str, claims: Sequence[str]) -> list[str]:
    return [f"    {keyword}", *(f"        {claim}," for claim in claims)] if claims else []


def crate(items: Iterable[str]) -> str:
    return "\n\n".join(["use vstd::prelude::*;", "verus! {", *filter(None, items), "} // verus!\n"])


def witness(statements: Iterable[str]) -> list[str]:
    return [PROOF + statement for statement in statements]


def lemma(name: str, parameters: str, claim: str, body: str, measure: str = "", requires: str = "") -> str:
    """A proved lemma of a theory. `body` has a statement on each line."""
    draft = Draft(name, parameters, [requires] * bool(requires), [claim], body.splitlines(), measure=measure)
    return draft.function(proved=True).replace(OWN, "")
