import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from verus_agent.verus_adapter.crate import Crate, Target, standalone
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.toolchain import find_verus

TESTS = Path(__file__).parent
PROGRAMS, EXAMPLES, RECORDED = TESTS / "programs", TESTS.parent / "examples", TESTS / "recorded"
COMMAND = str(Path(sys.executable).with_name("verus-agent"))

try:
    VERUS = find_verus()
except ToolError:
    VERUS = None


def cases(name):
    return {case["name"]: case for case in map(json.loads, (TESTS / "cases" / name).read_text().splitlines())}


def in_verus(items):
    return f"use vstd::prelude::*;\n\nverus! {{\n\n{textwrap.dedent(items).strip()}\n\n}} // verus!\n"


def source(text):
    return Source(Path("/crate/lib.rs"), text.encode())


def target(text, index=-1):
    parsed = source(text)
    return Target(parsed, parsed.functions[index])


def load(root):
    return Crate.load(root, standalone(root, ()))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / next(iter(files))


def cli(*arguments, cwd=None, env=None):
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | (env or {}))


def verifies(root):
    command = [VERUS.program, "--crate-type=lib", "--crate-name=checked", root]
    finished = subprocess.run(command, capture_output=True, text=True)
    return finished.returncode == 0 and ", 0 errors" in finished.stdout and not finished.stderr


FILL = """
fn fill(n: usize) -> (cells: Vec<u8>)
    ensures
        cells.len() == n,
{
    let mut cells: Vec<u8> = Vec::new();
    let mut i = 0;
    while i < n {
        cells.push(7);
        i += 1;
    }
    cells
}
"""
FILLED = FILL.replace(
    "while i < n {",
    """while i < n
        invariant
            i <= n,
            cells.len() == i,
        decreases n - i,
    {""",
)
WRONG = FILL.replace("fn fill", "fn overfill").replace("== n,", "== n + 1,")
