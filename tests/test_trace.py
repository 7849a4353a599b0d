"""Traces and `replay`, and what a failed search leaves."""

import gzip

import msgspec
import pytest
from support import FILL, RECORDED, WRONG, cli, in_verus, write
from test_library import STEPS

from verus_agent.agent.trace import Trace
from verus_agent.verus_adapter.errors import ToolError

SOLVABLE = STEPS.replace("        sent(other),\n", "")


@pytest.mark.verus
def test_a_trace_marks_the_needed_premises_and_replays_without_the_crate(tmp_path):
    root = write(tmp_path, {"lib.rs": "mod shop;\n" + in_verus(FILL + WRONG), "shop.rs": in_verus(SOLVABLE)})
    cli("prove", root, "--check", "--max-runs=2", "--traces", tmp_path / "traces", env={"TOKEN": "hunter2"})
    root.unlink()
    [path] = (tmp_path / "traces").iterdir()
    assert not any(secret in gzip.decompress(path.read_bytes()) for secret in (b"hunter2", bytes(tmp_path)))
    trace = Trace.load(path)
    searches = {search.function: search for search in trace.searches}
    assert [name for name, search in searches.items() if search.status == "proved"] == ["fill", "shop::dispatch"]
    moves = [move for goal in searches["shop::dispatch"].goals for move in goal.moves]
    assert {move.premise for move in moves if move.needed} - {""} == {"pack", "send"}
    assert any(move.premise and not move.needed for move in moves)
    assert "invariant i <= n" in [clause.text for clause in searches["fill"].clauses if clause.needed]
    replayed = cli("replay", path)
    assert (replayed.returncode, "accepted: Verus verifies 2 proofs" in replayed.stdout) == (0, True)
    for name, old, new, message in [
        ("lib.rs", "i <= n,", "", "does not verify"),
        ("lib.rs", "cells.push(7);", "cells.push(7); assume(false);", "assumes"),
    ]:
        forged = msgspec.structs.replace(trace, proved=trace.proved | {name: trace.proved[name].replace(old, new, 1)})
        forged.save(tmp_path / message)
        replayed = cli("replay", *(tmp_path / message).iterdir())
        assert (replayed.returncode, message in replayed.stdout) == (1, True)


def test_format_1_opens_and_bad_traces_are_named(tmp_path):
    trace = Trace.load(RECORDED / "trace-1.json.gz")
    assert [(search.function, search.goals[0].status) for search in trace.searches] == [("fee_is_charged", "closed")]
    for change, message in [({"format": 2}, "later verus-agent"), ({"sources": {"../x.rs": ""}}, "not one of its own")]:
        msgspec.structs.replace(trace, **change).save(tmp_path / message)
        with pytest.raises(ToolError, match=message):
            Trace.load(*(tmp_path / message).iterdir())
    with pytest.raises(ToolError, match="cannot read the trace"):
        Trace.load(write(tmp_path, {"cut": (RECORDED / "trace-1.json.gz").read_bytes()[:50]}))


PARTLY = STEPS.replace("sent(other),", "forall|n: int| order < n < other ==> sent(n),")


@pytest.mark.verus
def test_a_failure_shows_the_goal_left_and_what_was_established(tmp_path):
    path = write(tmp_path, {"steps.rs": in_verus(PARTLY)})
    finished = cli("prove", path, "--max-runs=2", "--no-library")
    assert (finished.returncode, path.read_text()) == (1, in_verus(PARTLY))
    assert (
        "   = goal left: sent(n)\n   =   assuming: order < n < other\n   = established: order > 0 ==> sent(order)\n"
        in finished.stdout
    )


@pytest.mark.verus
def test_keep_partial_writes_open_goals_as_failing_asserts_beside_the_proofs(tmp_path):
    path = write(tmp_path, {"steps.rs": in_verus(FILL + PARTLY)})
    finished = cli("prove", path, "--max-runs=2", "--keep-partial", "--no-library")
    assert (finished.returncode, "1 draft written" in finished.stdout) == (1, True)
    text = path.read_text()
    assert all(part in text for part in ("invariant", "send(order);", "order < n < other implies sent(n) by {}"))
    assert not any(word in text for word in ("assume", "admit"))
    again = cli("prove", path, "--function=fill")
    assert (again.stdout.count("error: "), "error: assertion failed" in again.stdout) == (1, True)


@pytest.mark.verus
def test_fill_says_what_it_left(tmp_path):
    text = SOLVABLE.replace("{\n}", "{\n    admit();\n}") + "proof fn never() ensures sent(0) { admit(); }"
    path = write(tmp_path, {"steps.rs": in_verus(text)})
    assert cli("prove", path).returncode == 0
    finished = cli("prove", path, "--fill", "--max-runs=2")
    assert (finished.returncode, path.read_text().count("admit();")) == (1, 1)
    assert all(said in finished.stdout for said in ("proved: dispatch", "`never` still holds a placeholder"))
    assert "error" not in finished.stdout
