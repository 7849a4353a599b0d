"""Takes the proof text out of functions, and puts it back. Nothing here writes a file."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.edits import Edit, Patch, Piece
from verus_agent.verus_adapter.guard.insertions import Insertion, in_function
from verus_agent.verus_adapter.survey import stubs
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.syntax.tokens import Lexeme, ParseError, Token, flatten

# A body may open with a contract in call form, or with what the contract's names depend on.
HEADERS = frozenset({"requires", "ensures", "recommends", "decreases", "opens_invariants", "no_unwind", "use", "#!"})
# The body of each of these is not verified, or is verified as a part of another function.
_NOT_ITS_OWN = ("external", "external_body", "external_fn_specification", "via_fn", "decreases_by", "recommends_by")


def has_own_proof(target: Target) -> bool:
    """Whether the text shows a body that Verus checks by itself, and that no other proof can look into."""
    function = target.function
    plain = function.kind == "fn" and function.has_body and not function.scope.in_macro
    return plain and function.mode != "spec" and not function.has_attribute(*_NOT_ITS_OWN)


def proof_spans(target: Target) -> list[Span]:
    """The stretches of a body that the gate would let a prover insert, less the ghost variables that the rest needs."""
    function, text = target.function, target.source.text
    try:
        found = list(in_function(function)) if has_own_proof(target) else []
    except ParseError:
        return []
    tokens = list(flatten(function.tokens[-1:]))
    starts = {token.start: token for token in tokens}

    def is_proof(part: Insertion) -> bool:
        # The guard's other stretches begin with punctuation, or between tokens: they only make room for proof text.
        first = starts.get(part.start)
        opening = "#!" if text.startswith(b"#!", part.start) else first.text if first else ";"
        is_clause = bool(part.nodes) and part.nodes[0].start > part.start
        room = opening in (";", ",", "else") or not (part.nodes or part.binds)
        return not room and (is_clause or opening not in HEADERS)

    parts = [part for part in found if is_proof(part)]
    while needed := [part for part in parts if part.binds and words_left(tokens, parts, part.end) & {*part.binds}]:
        parts = [part for part in parts if not any(kept.start <= part.start < kept.end for kept in needed)]
    spans: list[Span] = []
    for part in sorted(parts, key=lambda part: (part.start, -part.end)):
        joins = spans and not any(spans[-1].end <= start < part.start for start in starts)
        first = spans.pop() if joins else Span(target.source.path, part.start, part.end)
        spans.append(Span(first.path, first.start, max(first.end, part.end)))
    return spans


def words_left(tokens: list[Token], removed: Collection[Insertion | Span], start: int) -> set[str]:
    """The variables that may be named from `start` on. Tokens show them inside macros too."""
    return {
        token.text
        for before, token in itertools.pairwise(tokens)
        if token.start >= start and token.kind is Lexeme.WORD and before.op != "."
        if not any(part.start <= token.start < part.end for part in removed)
    }


def human_proof(target: Target) -> str:
    """The text that stripping removes, each stretch on lines of its own and without its outer indentation."""
    source, lines = target.source, []
    for span in proof_spans(target):
        indent = source.indent_at(span.start)
        lines += [line.removeprefix(indent) for line in source.text[span.start : span.end].decode().splitlines()]
    return "\n".join(lines)


def _removals(target: Target) -> Iterator[Edit]:
    """A stretch that has its lines to itself takes them along."""
    text = target.source.text
    for span in proof_spans(target):
        start, end = text.rfind(b"\n", 0, span.start) + 1, text.find(b"\n", span.end) + 1
        alone = end and not (text[start : span.start] + text[span.end : end]).strip()
        yield Edit(Span(span.path, start, end) if alone else span, ())


def gives_value(target: Target) -> bool:
    """Such a proof function cannot compile with an empty body."""
    return target.function.mode == "proof" and target.function.signature.result[1].text not in ("", "()")


def _edited(crate: Crate, edits: Iterable[Edit]) -> Crate:
    return crate.with_texts(Patch(crate.sources, edits).texts)


def strip(crate: Crate, targets: Iterable[Target], stubbed: Collection[Target] = ()) -> Crate:
    """The crate without the proofs of `targets`, and with the functions in `stubbed` taken on trust."""
    edits = [edit for target in targets for edit in _removals(target)]
    for target in stubbed:
        body = target.function.tokens[-1]
        # Type checking is most of the front end, and `external_body` does not spare a proof function that.
        if target.function.mode == "proof" and not any(token.text in HEADERS for token in body.inner[:1]):
            edits.append(Edit(Span(target.source.path, body.start, body.end), (Piece("{ ::core::unimplemented!() }"),)))
    return _edited(crate, [*edits, *stubs(stubbed)])


def labelled(crate: Crate) -> dict[str, Target]:
    """Each function by a name that it keeps in every version of the crate: its path, with `#2` for a second one."""
    seen, found = Counter[str](), {}
    for target in crate.targets:
        seen[target.name] += 1
        found[target.name + f"#{seen[target.name]}" * (seen[target.name] > 1)] = target
    return found


def restore(version: Crate, original: Crate, kept: Collection[str]) -> Crate:
    """A version of the crate with every function as it was, but for those labelled in `kept`."""
    now, edits = labelled(version), []
    for label, was in labelled(original).items():
        function = now[label].function
        text = was.source.text[was.function.start : was.function.end]
        if label not in kept and text != now[label].source.text[function.start : function.end]:
            piece = Piece(text.decode().replace(now[label].source.newline, "\n"))
            edits.append(Edit(Span(was.source.path, function.start, function.end), (piece,)))
    return _edited(version, edits)
