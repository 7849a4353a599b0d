"""Works out from two versions of a crate which parts of its proofs went. It guesses; the guard then checks."""

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from verus_agent.verus_adapter.changes import Change, Line, keyed
from verus_agent.verus_adapter.crate import Crate, Target
from verus_agent.verus_adapter.guard.alignment import check_text
from verus_agent.verus_adapter.guard.parts import ASSERTS, Part, parts_of, unneeded_bindings, without_parts
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.roles import Role
from verus_agent.verus_adapter.syntax.items import Function
from verus_agent.verus_adapter.syntax.tokens import flatten
from verus_agent.verus_adapter.syntax.tree import Node


def edited_functions(crate: Crate, texts: Mapping[Path, bytes]) -> Iterator[tuple[Target, Target]]:
    """Each function whose text differs, before and after."""
    for path, after in crate.changed(texts).items():
        before = crate.sources[path]
        later = keyed(after) if before.readable_items and after.readable_items else {}
        for key, was in keyed(before).items() if later else ():
            if not (isinstance(was, Function) and isinstance(now := later.get(key), Function)):
                continue
            if before.text[was.start : was.end] != after.text[now.start : now.end]:
                yield Target(before, was), Target(after, now)


def spliced(was: Target, now: Target) -> dict[Path, bytes]:
    """The old file, with this one function as it now stands."""
    old, new = was.source.text, now.source.text[now.function.start : now.function.end]
    return {was.source.path: old[: was.function.start] + new + old[was.function.end :]}


def removed_parts(crate: Crate, texts: Mapping[Path, bytes]) -> list[Part]:
    """Those that the new text lacks. If that does not explain a function, all its parts, and the rest counts as new."""
    return [part for was, now in edited_functions(crate, texts) for part in _removed(crate, was, now)]


def _removed(crate: Crate, was: Target, now: Target) -> Sequence[Part]:
    parts = parts_of(was)
    matcher = difflib.SequenceMatcher(None, _heads(was, parts), _heads(now, parts_of(now)), autojunk=False)
    lacking = [
        part for change, start, end, _, _ in matcher.get_opcodes() if change != "equal" for part in parts[start:end]
    ]
    try:
        base = crate.changed(without_parts(crate, lacking))
        check_text({**crate.sources, **base}, crate.changed(spliced(was, now)))
    except Violation:
        lacking = [part for part in parts if not part.binds]
        lacking += unneeded_bindings(was, lacking)
    return lacking


def _heads(target: Target, parts: Sequence[Part]) -> list[tuple[str, ...]]:
    """Each part's tokens, less those of the parts inside it."""
    words: dict[Part, list[str]] = {part: [] for part in parts}
    for token in flatten(target.function.tokens):
        for part in [part for part in parts if part.span.start <= token.start < part.span.end][-1:]:
            words[part].append(token.text)
    return [tuple(words[part]) for part in parts]


def lost_asserts(crate: Crate, texts: Mapping[Path, bytes]) -> Iterator[Change]:
    """Each assert whose claim its function no longer makes."""

    def claims(target: Target) -> list[tuple[object, Node]]:
        nodes = () if target.function.unreadable else target.function.body.walk()
        return [(node.kids[: 1 + (node.kind != "assert")], node) for node in nodes if node.kind in ASSERTS]

    for was, now in edited_functions(crate, texts):
        left, source = Counter(claim for claim, _ in claims(now)), was.source
        for claim, node in claims(was):
            left[claim] -= 1
            if left[claim] < 0:
                first, last = (source.position(at)[0] for at in (node.start, node[node.kind != "assert"].end - 1))
                lines = [Line(number, source.line(number)) for number in range(first, max(first, last) + 1)]
                yield Change(Role.PROOF, "removed", source.path, was.name, lines)
