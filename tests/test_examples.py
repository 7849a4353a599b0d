"""Prompts, and the examples that traces and written proofs give. None of this needs torch."""

import subprocess
import sys
from dataclasses import replace

import msgspec
import pytest
from support import FILL, FILLED, RECORDED, cli, in_verus, write

from verus_agent.agent.trace import MoveRecord, Trace
from verus_agent.models import corpus, searched
from verus_agent.models.examples import split, tasks
from verus_agent.models.prompts import HERE, Ask, Prompt, bucket, lines
from verus_agent.verus_adapter.errors import ToolError

OLD = RECORDED / "trace-1.json.gz"
SHELVES = """
    spec fn fits(n: int) -> bool { n < limit() }
    spec fn limit() -> int { 90 }
    proof fn small_fits(n: int) requires n < 9 ensures fits(n) {}
    proof fn all_fit(top: int)
        requires top < 9,
        ensures forall|n: int| n < top ==> fits(n),
    {
        assert forall|n: int| n < top implies fits(n) by {
            assert(n < 9);
            small_fits(n);
        }
    }
    proof fn cheats(n: int) ensures fits(n) { assert(n == n); assume(n < 9); small_fits(n); }
"""


def answers(examples, ask):
    return {example.answer: example.prompt for example in examples if example.prompt.ask is ask}


def test_the_context_is_cut_and_the_goal_never():
    facts = tuple(f"fact_{n}" for n in range(40))
    prompt = Prompt(Ask.REPAIR, ("a < b", "b < c"), "", "bad();", "no such\n  function", "fn f()", facts=facts)
    goal = "Goal:\na < b\nb < c\nRejected:\nbad();\nVerus:\nno such function\nRepaired step:\n"
    for budget in range(0, 500, 7):
        text = "".join(lines(prompt, budget, len))
        assert text.endswith(goal) and len(text) <= max(budget, len(goal))
    assert "".join(lines(prompt, 115, len)) == "Function:\nfn f()\nFacts:\nfact_1\nfact_0\n" + goal
    code = Prompt(Ask.CLAUSES, (), "loop", code=(*facts[:20], HERE, *facts[20:]))
    assert f"fact_19\n{HERE}\nfact_20\n" in "".join(lines(code, 80, len))


def test_buckets_follow_the_proofsize_objective():
    assert [bucket(size) for size in (None, 21, 20, 1, 0)] == [0, 1, 2, 10, 10]
    assert {bucket(size) for size in range(1, 21)} == set(range(2, 11))


def test_traces_teach_every_operator_and_both_objectives():
    examples = corpus.read([RECORDED / "traces"])
    assert {example.prompt.ask for example in examples} == set(Ask)
    assert {0, 10} <= {example.bucket for example in examples}
    assert all(p.rejected not in ("", step) and p.diagnostic for step, p in answers(examples, Ask.REPAIR).items())
    for step, prompt in answers(examples, Ask.RECOMBINE).items():
        assert any(lemma.partition("(")[0].split("::")[-1] in step for lemma in prompt.lemmas)
    loops = answers(examples, Ask.CLAUSES)
    assert all(p.code[p.code.index(HERE) + 1].split()[0] in (p.loop.split()[0], "'outer:") for p in loops.values())
    assert any(clauses.startswith("iterator it\n") for clauses in loops)
    assert any(clauses.startswith("let ghost ") for clauses in loops)


def test_an_old_trace_teaches_and_a_goal_counts_once_with_its_smallest_proof():
    old = Trace.load(OLD)
    [search] = old.searches

    def again(**changes):
        goals = [msgspec.structs.replace(search.goals[0], **changes)]
        return msgspec.structs.replace(old, searches=[msgspec.structs.replace(search, goals=goals)])

    call = MoveRecord("fee_grows(days);", "schemas", 0.9, "holds", needed=True, premise="fee_grows")
    longer = again(proof_size=30, moves=[call], schemas=["fee_grows(n: nat) ensures fee(n) >= 2"])
    failed = again(proof_size=None, status="failed", moves=[])
    found = list(searched.examples([failed, longer, old, longer]))
    assert [(e.answer, e.bucket) for e in found] == [
        ("if days != 0 { fee_is_charged((days - 1) as nat); }", None),
        ("", 10),
    ]
    assert found[0].prompt.definitions[0].startswith("spec fn fee(days: nat)")
    step, size = searched.examples([longer])
    assert (step.prompt.ask, step.prompt.lemmas, size.bucket) == (
        Ask.RECOMBINE,
        ("fee_grows(n: nat) ensures fee(n) >= 2",),
        1,
    )
    assert size.prompt == found[1].prompt == next(searched.examples([failed])).prompt  # the outcome does not show


def test_written_proofs_become_steps_and_clauses(tmp_path):
    files = {"lib.rs": "mod shelves;\n" + in_verus(FILLED), "shelves.rs": in_verus(SHELVES), "broken.rs": "fn f( {"}
    built = {"target/CACHEDIR.TAG": "", "target/made.rs": in_verus(SHELVES.replace("9", "7"))}
    write(tmp_path / "clean", files | built)
    examples = corpus.read([tmp_path / "clean"])
    steps = answers(examples, Ask.DECOMPOSE)
    assert list(steps) == [
        "assert forall|n: int| n < top implies fits(n) by { /* hole */ }",
        "assert(n < 9) by { /* hole */ }",
        "small_fits(n);",
    ]
    assert "".join(lines(steps["small_fits(n);"], 1000, len)) == (
        "Function:\nproof fn all_fit(top: int)\n"
        "Definitions:\nspec fn fits(n: int) -> bool { n < limit() }\nspec fn limit() -> int { 90 }\n"
        "Lemmas:\ncheats(n: int) ensures fits(n)\nsmall_fits(n: int) requires n < 9 ensures fits(n)\n"
        "Variables:\nn: int\ntop: int\nFacts:\ntop < 9\nn < top\nn < 9\nGoal:\nfits(n)\nStep:\n"
    )
    assert list(answers(examples, Ask.RECOMBINE)) == ["small_fits(n);"]
    assert list(answers(examples, Ask.CLAUSES)) == ["invariant i <= n\ninvariant cells.len() == i\ndecreases n - i"]
    write(tmp_path / "windows", {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()})
    assert [replace(e, origin=None) for e in corpus.read([tmp_path / "windows" / "lib.rs"])] == [
        replace(e, origin=None) for e in examples
    ]


@pytest.mark.verus
def test_a_trace_and_its_written_proof_give_one_prompt_and_one_task_and_prove_needs_no_torch(tmp_path):
    path = write(tmp_path, {"fill.rs": in_verus(FILL)})
    finished = cli("prove", path, "--traces", tmp_path / "traces", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert finished.returncode == 0 and "trio" in imported
    assert not imported & {"torch", "transformers", "peft", "verus_agent.models"}
    examples = [example for example in corpus.read([tmp_path]) if example.prompt.ask is Ask.CLAUSES]
    assert len(examples) == 2 and examples[0].prompt == examples[1].prompt and len(tasks(examples)) == 1


def test_the_split_is_by_task(tmp_path):
    write(
        tmp_path,
        {f"{n}.rs": in_verus(SHELVES.replace("all_fit", f"all_fit_{n // 2}") + "\n" * n + "// .") for n in range(20)},
    )
    examples, seen = corpus.read([tmp_path]), set()
    for seed in range(5):
        training, held_out = split(examples, 0.2, seed)
        names = [frozenset(example.prompt.declaration for example in part) for part in (training, held_out)]
        assert (len(names[0]), len(names[1]), len(training) + len(held_out)) == (8, 2, len(examples))
        seen.add(names[1])
    assert len(seen) > 1
    assert split(examples, 0, 0)[1] == split(corpus.read([tmp_path / "0.rs"]), 0.5, 0)[1] == []


def test_bad_data_is_named(tmp_path):
    write(tmp_path, {"notes/a.txt": "", "cut.json.gz": OLD.read_bytes()[:50]})
    for name, message in [
        ("absent", "does not exist"),
        ("notes", "holds no trace"),
        ("notes/a.txt", "is not a trace"),
        ("cut.json.gz", "cannot read the trace"),
    ]:
        with pytest.raises(ToolError, match=message):
            corpus.read([tmp_path / name])


def test_train_without_the_extra_says_what_to_install(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from verus_agent.cli.main import main; main()"
    command = [sys.executable, "-c", code, "train", OLD, "--base", tmp_path, "--out", tmp_path / "out"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, "`model` extra" in finished.stderr) == (2, True)
