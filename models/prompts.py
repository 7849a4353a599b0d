"""What the model is asked, for training and inference alike: plain records, and their one layout."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

HERE = "// this loop"  # marks the loop in a prompt's code
BUCKETS = 11
_LONGEST = 20  # steps in a proof that is still told apart by its size
_DIAGNOSTIC = 300  # characters


class Ask(Enum):
    """Each is also the prompt's last line."""

    DECOMPOSE = "Step"
    REPAIR = "Repaired step"
    RECOMBINE = "Step with a lemma"
    CLAUSES = "Loop clauses"
    PROOFSIZE = "Proof size"


@dataclass(frozen=True)
class Prompt:
    """Each list of context has its most important entry first."""

    ask: Ask
    claims: tuple[str, ...]
    loop: str = ""  # its head
    rejected: str = ""
    diagnostic: str = ""
    # The context, which may be cut.
    declaration: str = ""
    definitions: tuple[str, ...] = ()
    lemmas: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    code: tuple[str, ...] = ()  # in its own order


def bucket(proof_size: int | None) -> int:
    """0 is unproved, 1 is more than 20 steps, and 2 to 10 are linear, with 10 the shortest."""
    if proof_size is None:
        return 0
    return 1 if proof_size > _LONGEST else BUCKETS - 1 - max(proof_size - 1, 0) * (BUCKETS - 2) // _LONGEST


@dataclass(frozen=True, eq=False)
class _Line:
    heading: str
    text: str
    rank: float  # the highest is cut first; 0 is never cut


def lines(prompt: Prompt, budget: int, cost: Callable[[str], int]) -> list[str]:
    """The prompt's text. Only context is cut to meet the budget, so a long goal exceeds it."""
    everything, cue = list(_lines(prompt)), f"{prompt.ask.value}:\n"
    kept, headings, left = set[_Line](), set[str](), budget - cost(cue)
    for line in sorted(everything, key=lambda line: line.rank):
        price = cost(line.text) + (0 if line.heading in headings else cost(line.heading))
        if price <= left or not line.rank:
            kept.add(line)
            headings.add(line.heading)
            left -= price
    text = []
    for line in filter(kept.__contains__, everything):
        text += [line.heading, line.text] if line.heading in headings else [line.text]
        headings.discard(line.heading)
    return [*text, cue]


def _lines(prompt: Prompt) -> Iterator[_Line]:
    """What the goals of one function have in common comes first, so that a pass can share its work."""

    def section(heading: str, texts: Sequence[str], step: float) -> list[_Line]:
        return [_Line(f"{heading}:\n", f"{text}\n", step * place) for place, text in enumerate(texts, 1) if text]

    here = prompt.code.index(HERE) if HERE in prompt.code else 0
    yield from section("Function", [prompt.declaration], 1.5)
    yield from sorted(section("Definitions", prompt.definitions, 2.5), key=lambda line: line.text)
    lemmas = section("Lemmas", prompt.lemmas, 0.4 if prompt.ask is Ask.RECOMBINE else 3)
    yield from sorted(lemmas, key=lambda line: ("::" in line.text.partition("(")[0], line.text))
    yield from sorted(section("Variables", prompt.variables, 0.5), key=lambda line: line.text)
    yield from reversed(section("Facts", prompt.facts, 1))
    for place, text in enumerate(prompt.code):
        yield _Line("Code:\n", f"{text}\n", 0.1 + (place - here) * (0.15 if place > here else -0.25))
    yield from section("Goal", prompt.claims, 0)
    yield from section("Loop", [prompt.loop], 0)
    yield from section("Rejected", [prompt.rejected], 0)
    yield from section("Verus", [" ".join(prompt.diagnostic.split())[:_DIAGNOSTIC]], 0)
