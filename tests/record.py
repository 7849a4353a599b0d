"""Records what Verus says about `recorded/tally.rs`, for the tests that run without Verus.

Run `python tests/record.py` after changing that program or the steps below. The logs keep only this
program's own items; the solver's context is whole, since Z3 needs all of it.
"""

import gzip
import re
import subprocess
import tempfile
from pathlib import Path

from support import RECORDED, VERUS, load

from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.render import render
from verus_agent.verus_adapter.steps import Anchor, Role, Step
from verus_agent.verus_adapter.switch import declare_switch
from verus_agent.verus_adapter.syntax.expressions import parse_expression

CRATE = load(RECORDED / "tally.rs")
TARGET = CRATE.targets[-1]
_LOOP = next(node for node in TARGET.function.body.walk() if node.kind == "while")
STEPS = {
    code: Step(
        role,
        Anchor(_LOOP[2].start, 0) if role is Role.STATEMENT else Anchor(_LOOP.start),
        parse_expression(code),
    )
    for role, codes in {
        Role.INVARIANT: ["i <= n", "total == 2 * i", "n < 1000", "i >= 1", "total == 0", "total >= i"],
        Role.DECREASES: ["i", "n - i"],
        Role.STATEMENT: [
            "assert(i == 5)",
            "assert(i * i >= 0) by (nonlinear_arith)",
            "assert(i & 1 == 2) by (bit_vector)",
        ],
    }.items()
    for code in codes
}
SWITCHES = {step: number for number, step in enumerate(STEPS.values())}
PATCH = Patch(CRATE.sources, [*render(TARGET, list(STEPS.values()), SWITCHES), declare_switch(CRATE)])


def run(folder, text, *flags):
    (folder / "tally.rs").write_bytes(text)
    command = [
        VERUS.program,
        "--crate-type=lib",
        "tally.rs",
        "--log-dir=logs",
        "--no-auto-recommends-check",
        *flags,
    ]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, text = (
            Path(name),
            TARGET.source.text.replace(b"while i < n {", b"while i < n decreases n - i {"),
        )
        flags = [
            "--error-format=json",
            "--multiple-errors=9",
            "--log=vir",
            "--log=vir-option=no_span+no_type",
        ]
        (RECORDED / "stderr.jsonl").write_text(run(folder, text, *flags).stderr)
        items = re.split(r"^(?=;; )", (folder / "logs/crate.vir").read_text(), flags=re.M)
        (RECORDED / "crate.vir").write_text("".join(item for item in items if item.startswith(";; tally.rs")))
        run(folder, PATCH.texts[CRATE.root], "--log=smt", "--multiple-errors=0")
        logs = "\f".join(path.read_text() for path in sorted((folder / "logs").glob("*.smt2")))
        (RECORDED / "queries.smt2.gz").write_bytes(gzip.compress(logs.encode(), mtime=0))


if __name__ == "__main__":
    main()
