import pytest
from support import FILL, FILLED, in_verus, target

from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.render import render
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.syntax.tree import LOOPS

PROOF = [(Role.INVARIANT, "i <= n"), (Role.INVARIANT, "cells.len() == i"), (Role.DECREASES, "n - i")]


def patch(text, clauses=(), statements=()):
    found = target(text)
    loop = next(node for node in found.function.body.walk() if node.kind in LOOPS)
    steps = [Step(role, Anchor(loop.start), parse_expression(code)) for role, code in clauses]
    for index, code in statements:
        steps.append(Step(Role.STATEMENT, Anchor(loop[2].start, index), parse_expression(f"{{ {code} }}")[0]))
    return Patch({found.source.path: found.source}, render(found, steps))


def patched(*arguments):
    (text,) = patch(*arguments).texts.values()
    return text.decode()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("    ", "\t"),
        lambda text: text.replace("    ", "  "),
        lambda text: "\ufeff// naïve ✓\n" + text.rstrip(),
    ],
)
def test_clauses_follow_the_files_own_layout(saved):
    assert patched(saved(in_verus(FILL)), PROOF) == saved(in_verus(FILLED))


def test_sections_take_their_place_among_existing_ones():
    text = in_verus("fn f() {\n    loop\n        invariant a // why\n    {\n    }\n}")
    added = [(Role.DECREASES, "(m, n)"), (Role.INVARIANT, "b"), (Role.INVARIANT_EXCEPT_BREAK, "c")]
    assert (
        "    loop\n        invariant_except_break\n            c,\n        invariant a, // why\n            b,\n"
        "        decreases m, n,\n    {\n"
    ) in patched(text, added)


def test_only_a_lemma_call_needs_a_proof_block():
    text = in_verus("fn f() {\n    loop {\n        i += 1\n    }\n}")
    assert (
        "loop {\n        assert(a);\n        i += 1;\n        proof {\n            lemma(i);\n        }\n    }"
    ) in patched(text, (), [(0, "assert(a)"), (1, "lemma(i);")])


def test_long_clauses_are_broken():
    claim = "forall|k: int| 0 <= k < some_long_name.len() ==> some_long_name[k] + another_long_name[k] == total[k] + 1"
    assert max(map(len, patched(in_verus(FILL), [(Role.INVARIANT, claim)]).splitlines())) <= 100


def test_spans_lead_back_to_steps_and_to_the_original():
    made = patch(in_verus(FILL), PROOF)
    ((path, text),) = made.texts.items()

    def span(part):
        return Span(path, text.index(part), text.index(part) + len(part))

    assert made.step_at(span(b"i <= n")).code == parse_expression("i <= n")
    assert made.step_at(span(b"push")) is None
    original = made.original(span(b"cells.push(7)"))
    assert in_verus(FILL)[original.start : original.end] == "cells.push(7)"
