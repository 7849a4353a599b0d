"""Diagnostics, types and replay on Verus's recorded output, with a real Z3 and no Verus."""

import contextlib
import gzip

import pytest
from record import CRATE, PATCH, STEPS, SWITCHES, TARGET
from support import RECORDED

from verus_agent.agent.logic.definitions import Definitions
from verus_agent.agent.loops.walk import Walk
from verus_agent.agent.selection import Selection, houdini, select
from verus_agent.agent.shrink import Shrinker
from verus_agent.verus_adapter.budget import Budget, Clock, Meter
from verus_agent.verus_adapter.diagnostics import Kind, parse_diagnostics
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.replay import Replay
from verus_agent.verus_adapter.smtlog import Query, parse_log
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.source import Source, Span


def program():
    def locate(entry):
        return CRATE.target_at(Span(CRATE.root, *[TARGET.source.offset(entry.line, entry.column)] * 2))

    return Program((RECORDED / "crate.vir").read_text(), locate)


def test_obligations_have_kinds_byte_spans_and_a_function():
    found, plain = parse_diagnostics("noise\n" + (RECORDED / "stderr.jsonl").read_text(), lambda _: CRATE.root)
    text = TARGET.source.text.replace(b"while i < n {", b"while i < n decreases n - i {")
    errors = {e.kind: next(label.span for label in e.labels if label.primary) for e in found if e.level == "error"}
    assert {kind: text[span.start : span.end] for kind, span in errors.items()} == {
        Kind.POSTCONDITION: b"total == 2 * n",
        Kind.ARITHMETIC: b"total += 2",
    }
    assert {CRATE.target_at(span) for span in errors.values()} == {TARGET}
    assert plain == "noise"


def test_types_come_from_the_log():
    typed = program()
    pair = typed.parameters(TARGET)["pair"]
    assert str(pair) == "&mut Pair<bool>"
    assert {name: str(ty) for name, ty in typed.fields(pair.peeled).items()} == {
        "items": "Vec<bool>",
        "bounds": "(u8, [i32; 4])",
    }
    assert {name: str(ty) for name, (ty,) in typed.locals(TARGET).items()} == {"total": "u64", "i": "u32"}


def test_tactics_propose_the_proof_among_their_likeliest():
    steps = Walk(TARGET, Definitions(CRATE, program())).propose({})
    assert {"i <= n", "total == 2 * i", "n < 1000", "n - i"} <= {show(s.code) for s in steps if s.prior >= 0.7}


@pytest.fixture
async def board(z3):
    lowered = Source(CRATE.root, PATCH.texts[CRATE.root])

    def locate(_, line, column):
        return Span(CRATE.root, lowered.offset(line, column), lowered.offset(line, column) + 1)

    logs = gzip.decompress((RECORDED / "queries.smt2.gz").read_bytes()).decode().split("\f")
    queries = [(query, PATCH.step_at(query.span)) for log in logs for query in parse_log(log, locate)]
    async with contextlib.AsyncExitStack() as processes:
        yield Replay(SWITCHES, queries, z3, Meter(), Clock(Budget()), processes)


def test_a_switch_is_found_wherever_the_log_breaks_its_line():
    raw = "(=> (long!verus_agent_switch.? (\n   I 2\n  )) (\n=> (not (\n long!verus_agent_switch.?\n (I 3))) x))"
    query = Query(Span(CRATE.root, 0, 1), (), raw, True, 0)
    assert query.switches == {2, 3}
    assert "verus_agent_switch" not in query.text


async def test_replay_stops_when_its_units_are_spent(board):
    board._clock = clock = Clock(Budget(units=1))
    with clock.running():
        await houdini(board, board.steps, {})
    assert (clock.expired, clock.spent.checks) == (True, 1)
    assert clock.spent.units > 1


async def test_replay_refutes_each_false_step_for_its_own_reason(board):
    for code, kind in [
        ("i >= 1", Kind.INVARIANT_ON_ENTRY),
        ("total == 0", Kind.INVARIANT_AT_END),
        ("assert(i == 5)", Kind.ASSERTION),
        ("assert(i & 1 == 2) by (bit_vector)", Kind.ASSERTION),
    ]:
        assert await board.refute({STEPS[code]}, board.steps) == {STEPS[code]: kind}
    assert await board.refute({STEPS["assert(i * i >= 0) by (nonlinear_arith)"], STEPS["i <= n"]}, board.steps) == {}


async def test_replay_selects_and_shrinks(board):
    selection = Selection()
    await select(board, selection)
    shrinker = Shrinker(board.steps, selection.survivors)
    await shrinker.run(board)
    assert selection.proves
    assert {show(step.code) for step in shrinker.best} == {"i <= n", "total == 2 * i", "n - i"}
