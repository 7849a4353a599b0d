"""Describes goals, moves and loop clauses as words, for a ranker. Traces keep them, so training sees the same.

Most cues are relations, such as how much of a lemma's conclusion the goal mentions. Those carry over to crates whose
names a ranker has never seen.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from verus_agent.agent.goals.goal import Goal, Move
from verus_agent.agent.logic.terms import TRUE, changed, conjuncts
from verus_agent.agent.premises.lemma import Lemma, head, symbols
from verus_agent.verus_adapter.steps import Anchor, Step
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.tree import LOOPS, NONE, Node, clauses, names

type Cues = tuple[str, ...]
FORMS = (
    "call", "assert", "extensionality", "nonlinear_arith", "bit_vector", "compute", "assertforall", "reveal",
    "broadcast", "other",
)  # fmt: skip
_FACTS, _PARTS = 12, 200  # that are read of one goal, and of one formula


def _label(node: Node) -> str:
    return head(node) or (node.text if node.kind in ("binary", "unary", "quantifier") else node.kind)


def _outline(node: Node, depth: int) -> str:
    node = node[0] if node.kind in ("cast", "trigger") else node
    kids = node.kids[-1:] if node.kind == "quantifier" else node.kids[node.kind == "call" :]
    return _label(node) + (f"({','.join(_outline(kid, depth - 1) for kid in kids[:3])})" if depth and kids else "")


def _parts(nodes: Iterable[Node]) -> Iterator[Node]:
    return (part for node in nodes for part, _ in zip(node.walk(), range(_PARTS), strict=False))


def _scale(count: int) -> int:
    return count.bit_length()


def _share(found: Iterable[bool]) -> str:
    counts = Counter(found)
    return str(4 * counts[True] // counts.total()) if counts else "-"


def _words(name: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]+", name.lower()) if word != "lemma"]


def _unique(cues: Iterable[str]) -> Cues:
    return tuple(dict.fromkeys(cue.replace(" ", "") for cue in cues))


def of_statement(claims: Sequence[Node], facts: Sequence[Node], types: Iterable[str]) -> Cues:
    """What can be read off a goal's text."""
    parts = list(_parts(claims))
    return _unique(
        [
            f"size:{_scale(len(parts))}",
            f"claims:{_scale(len(claims))}",
            f"facts:{_scale(len(facts))}",
            f"applications:{_scale(sum(map(bool, map(head, parts))))}",
            *(f"top:{_outline(claim, depth)}" for claim in claims[:4] for depth in (0, 1)),
            *(f"claim:{_label(part)}" for part in parts),
            *(f"edge:{head(part)}>{head(kid)}" for part in parts if head(part) for kid in part.kids if head(kid)),
            *(f"word:{word}" for part in parts for word in _words(head(part))),
            *(f"fact:{_label(part)}" for part in _parts(facts[:_FACTS])),
            *(f"type:{name}" for ty in types for name in re.findall(r"\w+", ty)[:1]),
        ]
    )


def of_goal(goal: Goal) -> Cues:
    setting = goal.setting
    return _unique(
        [
            *of_statement(goal.claims, goal.facts, map(str, goal.env.variables.values())),
            f"depth:{goal.depth}",
            f"mode:{setting.target.function.mode}",
            f"lemmas:{_scale(len(setting.own_lemmas))}",
            f"recursive:{_scale(len(setting.recursive))}",
        ]
    )


def of_lemma(lemma: Lemma) -> Cues:
    return _unique(
        [
            f"lemma:{lemma.name}",
            f"local:{lemma.path.startswith('crate::')}",
            f"shape:{len(lemma.parameters)},{len(lemma.requires)},{lemma.broadcast}",
            *(f"named:{word}" for word in _words(lemma.name)),
            *(f"about:{symbol}" for symbol in sorted(lemma.symbols)),
            *(f"takes:{name}" for _, ty in lemma.parameters for name in re.findall(r"\w+", ty)[:1]),
        ]
    )


def overlap(lemma: Lemma, goal: Iterable[str]) -> Cues:
    """How much of the lemma's conclusion and name the goal has, going by its cues."""
    has = frozenset(goal)
    claimed = [f"claim:{symbol}" in has for symbol in lemma.symbols]
    return (
        f"claimed:{_share(claimed)},{len(claimed)}",
        f"given:{_share(f'fact:{symbol}' in has for symbol in lemma.symbols)}",
        f"words:{_share(f'word:{word}' in has for word in _words(lemma.name))}",
    )


def core(statement: Node) -> Node:
    """Without the condition that it stands under."""
    node = statement[0] if statement.kind == "statement" else statement
    return core(node[1][0]) if node.kind == "if" and node[1].kids else node


def form(statement: Node) -> str:
    """The kind of step, which a person's proof shows as well as a tactic's."""
    node = core(statement)
    if node.kind in ("call", "method"):
        return "reveal" if head(node).startswith("reveal") else "call"
    if node.is_("assert", "") and any(part.is_("binary", "=~=", "=~~=") for part in node[0].walk()):
        return "extensionality"
    named = node.text if node.kind == "assert" and node.text else node.kind
    return named if named in FORMS else "other"


def cued(goal: Goal, moves: Sequence[Move]) -> list[Move]:
    """The moves that were offered together, each with its cues."""
    wanted, known, claims = frozenset(goal.claim_terms), frozenset(goal.terms), frozenset(goal.wanted)
    sides = [frozenset(kid.walk()) for claim in goal.claims[:1] if claim.kind == "binary" for kid in claim.kids]
    claimed, facts = symbols(goal.claims), frozenset(part for fact in goal.known for part in conjuncts(fact))
    counterparts = {pair.kids for pair in goal.counterparts}
    offered, ranks = Counter(move.tactic for move in moves), Counter[str]()

    def place(term: Node) -> str:
        if any(term in side for side in sides):
            return "".join(name for name, side in zip("LR", sides, strict=True) if term in side)
        return "w" if term in wanted else "k" if term in known else "-"

    def describe(move: Move) -> Iterator[str]:
        node, lemma = core(move.statement), move.premise.rpartition("::")[2]
        said = move.states or move.claim or (node[node.kind == "assertforall"] if "assert" in node.kind else NONE)
        terms = list(dict.fromkeys(part for part in _parts([said]) if head(part)))
        places = ".".join(map(place, _outermost(said)))[:12]
        compound = dict.fromkeys(part for term in terms for part in (term, *term.kids) if part.kids)
        novel = [term for term in compound if term not in known]
        passed = node.kids[node.kind == "call" :] if lemma else ()
        ranks.update([move.tactic, f"{move.tactic} {lemma}"])
        if passed and node.kind in ("call", "method"):
            anchor = _anchor(said, passed, known)
            yield from (f"anchor:{anchor}", f"anchor:{anchor},{len(passed)}", f"anchor:{anchor},{lemma}")
        yield from (f"tactic:{move.tactic}", f"guess:{round(20 * move.prior)}", f"form:{form(node)}")
        yield from (f"moves:{_scale(len(moves))}", f"depth:{goal.depth}", f"breadth:{goal.setting.breadth}")
        yield from (f"says:{_outline(said, 1)}", f"places:{places}", f"lemma:{lemma},{places}")
        compares = any(part.kids in counterparts for part in _parts([said]) if part.kind == "binary")
        yield from (f"compares:{compares},{bool(lemma)}", f"lemma:{lemma},{compares}")
        yield from (f"novel:{min(len(novel), 6)},{bool(lemma)}", f"lemma:{lemma},{len(novel)}")
        for cue in (
            f"novel:{min(len(novel), 6)}",
            f"invents:{sum(not any(kid in novel for kid in term.kids) for term in novel[:12])}",
            f"guess:{round(50 * move.prior)}",
            f"rank:{_scale(ranks[move.tactic])}",
            f"instance:{_scale(ranks[f'{move.tactic} {lemma}'])}",
            f"among:{_scale(offered[move.tactic])}",
            f"form:{form(node)},{bool(move.claim)},{move.statement.kind}",
            f"says:{_label(said)},{said in claims},{said in facts}",
            f"size:{_scale(said.size)}",
            f"places:{places}",
            f"wanted:{_share(term in wanted for term in terms)}",
            f"known:{_share(term in known for term in terms)}",
            f"claimed:{_share(head(term) in claimed for term in terms)}",
            f"passed:{_share(term in wanted for term in passed)},{_share(term.kind == 'name' for term in passed)}",
            f"repeats:{len(passed) - len({*passed})}",
            f"met:{_share(part in facts for part in conjuncts(move.wants or TRUE))}",
            f"goal:{_label(goal.claims[0]) if goal.claims else ''},{bool(goal.depth)}",
        ):
            yield f"{move.tactic}.{cue}"

    ranked = sorted(range(len(moves)), key=lambda number: -moves[number].prior)
    cues = {number: _unique(describe(moves[number])) for number in ranked}
    return [replace(move, cues=cues[number]) for number, move in enumerate(moves)]


def _anchor(said: Node, passed: Sequence[Node], known: Collection[Node]) -> str:
    """How many of a call's arguments are the operands of one term of its conclusion that the goal has."""
    arguments = {node[0] if node.kind in ("cast", "view") else node for node in passed}
    terms = (part for part in _parts([said]) if part.kids and part in known)
    held = (arguments.intersection(kid[0] if kid.kind in ("cast", "view") else kid for kid in t.kids) for t in terms)
    most = max(map(len, held), default=0)
    return "all" if most == len(arguments) else str(min(most, 2))


def _outermost(node: Node) -> Iterator[Node]:
    """The largest applications in it."""
    if head(node):
        yield node[0] if node.is_("method", "len") else node
    else:
        for kid in node.kids:
            yield from _outermost(kid)


def of_clauses(function: Function, steps: Sequence[Step]) -> dict[Step, Cues]:
    """For candidates at the function's loops: what each says, and how its variables bear on its loop."""
    loops = {Anchor(node.start): node for node in function.body.walk() if node.kind in LOOPS}
    specs = function.signature.specs
    required, ensured = (Node("tuple", "", tuple(clauses(specs, word))) for word in ("requires", "ensures"))
    variables = [node for node in function.body.walk() if node.kind == "name"]
    promised, found = symbols([ensured]), dict[Step, Cues]()
    for anchor in dict.fromkeys(step.anchor for step in steps):
        loop, ranks = loops.get(anchor, NONE), Counter[str]()
        used = frozenset(node.text for node in loop.walk() if node.kind == "name")
        written, tested = frozenset(changed(loop)), names(loop[0]) if loop else frozenset()
        later = names(ensured).union(node.text for node in variables if node.start >= loop.end)
        is_last = not any(other.start >= loop.end for other in loops.values())
        for step in sorted((step for step in steps if step.anchor == anchor), key=lambda step: -step.prior):
            ranks[step.tactic] += 1
            mentioned = sorted(names(step.code))
            roles = [f"{name in written:d}{name in tested:d}{name in used:d}{name in later:d}" for name in mentioned]
            kinds, outline = ".".join(sorted(set(roles))), _outline(step.code, 2)
            said = (
                f"guess:{round(50 * step.prior)}",
                f"rank:{_scale(ranks[step.tactic])}",
                f"role:{step.role.value},{loop.kind},{is_last},{len(step.needs)}",
                f"says:{outline}",
                f"size:{_scale(step.code.size)}",
                f"names:{kinds}",
                f"promised:{_share(symbol in promised for symbol in symbols([step.code]))}",
                f"written:{_share(name in written for name in mentioned)},{_label(step.code)}",
                f"used:{_share(name in used for name in mentioned)},{_share(name in later for name in mentioned)}",
            )
            general = (
                f"clause:{outline}",
                f"clause:{_outline(step.code, 1)},{kinds}",
                f"clause:{_outline(step.code, 4)}",
            )
            context = f"tactic:{step.tactic}", f"loops:{len(loops)}", f"required:{step.code in required}"
            found[step] = _unique([*context, *general, *(f"{step.tactic}.{cue}" for cue in said)])
    return found
