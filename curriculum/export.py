"""Writes what a run's rounds have verified as JSON lines, for training elsewhere. No held-out task is among them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from verus_agent.agent.trace import Trace
from verus_agent.curriculum.record import Arm
from verus_agent.models import searched
from verus_agent.models.examples import Example
from verus_agent.models.prompts import Ask
from verus_agent.verus_adapter.temporary import replace_file


class _Proof(msgspec.Struct, frozen=True):
    file: str
    task: str
    proof: str
    verus: str


class _Step(msgspec.Struct, frozen=True):
    function: str
    goal: str
    facts: str
    variables: str
    loop: str
    step: str


class _Repair(_Step, frozen=True):
    failure: str
    diagnostic: str


def export(run: Path) -> dict[Path, int]:
    """Each file, with its number of rows. A table with none gets no file, since `datasets` refuses an empty one."""
    arms = Arm(run), Arm(run, is_control=True)
    paths = [path for arm in arms for number in arm.metrics.rounds for path in arm.round(number).traces]
    examples = list(searched.examples(map(Trace.load, paths)))
    steps = (example for example in examples if example.prompt.ask in (Ask.DECOMPOSE, Ask.CLAUSES))
    repairs = (example for example in examples if example.prompt.ask is Ask.REPAIR)
    tables: dict[str, Iterable[object]] = {
        "proofs": _proofs(map(Trace.load, paths)),
        "steps": (_Step(*_columns(step)) for step in steps),
        "repairs": (_Repair(*_columns(r), r.prompt.rejected, r.prompt.diagnostic) for r in repairs),
    }
    counts = {}
    for name, rows in tables.items():
        if distinct := list(dict.fromkeys(rows)):
            replace_file(path := run / "export" / f"{name}.jsonl", msgspec.json.Encoder().encode_lines(distinct))
            counts[path] = len(distinct)
    return counts


def _proofs(traces: Iterable[Trace]) -> Iterator[_Proof]:
    """The shortest for each text, from the crates in which nothing was left to prove."""
    best: dict[str, _Proof] = {}
    for trace in (trace for trace in traces if not trace.unproved):
        for name, text in trace.proved.items():
            if (task := trace.sources[name]) not in best or len(text) < len(best[task].proof):
                best[task] = _Proof(name, task, text, trace.verus)
    yield from best.values()


def _columns(example: Example) -> tuple[str, str, str, str, str, str]:
    """Lists become lines, since a column of empty lists has no type that a reader can infer."""
    prompt = example.prompt
    goal, facts, variables = ("\n".join(texts) for texts in (prompt.claims, prompt.facts, prompt.variables))
    return prompt.declaration, goal, facts, variables, prompt.loop, example.answer
