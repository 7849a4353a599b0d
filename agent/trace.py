"""The record of one run on one crate: its text, each search in it, and the proofs. It is also the training data."""

import gzip
import hashlib
import zlib
from pathlib import Path

import msgspec

from verus_agent.verus_adapter import records
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.temporary import replace_file

FORMAT = 1


class MoveRecord(msgspec.Struct, omit_defaults=True):
    text: str
    tactic: str
    prior: float
    outcome: str  # "holds", "unrefuted", "open", "unchecked", or why it was rejected
    needed: bool = False  # by the shrunk proof
    premise: str = ""
    subgoal: str = ""
    loop: int = 0  # of a clause: its loop's place among the function's, from 1
    needs: list[str] = []  # of a clause: the ghost variables and iterator names that must be declared for it
    cues: str = ""  # between spaces


class GoalRecord(msgspec.Struct, omit_defaults=True):
    fingerprint: str
    claims: list[str]
    facts: list[str]
    variables: dict[str, str]
    status: str  # "closed", "failed" or "open"
    depth: int = 0
    proof_size: int | None = None  # in steps
    moves: list[MoveRecord] = []
    lemmas: list[str] | None = None  # statements, the most relevant first; None if none were looked for
    schemas: list[str] = []  # statements of those that were offered
    cues: str = ""


class SearchRecord(msgspec.Struct):
    function: str
    status: str
    diagnostics: list[str]
    clauses: list[MoveRecord]
    goals: list[GoalRecord]
    seconds: float  # with its waits for a job
    verus_runs: int
    checks: int
    units: int
    original_proof: str = ""  # what was stripped from it
    file: str = ""
    start: int = 0  # the function's first byte
    runs_to_proof: int | None = None  # spent before shrinking began
    units_to_proof: int | None = None


class Trace(msgspec.Struct):
    format: int
    verus: str
    flags: list[str]
    cargo: bool
    root: str  # like every path here, relative to the folder that holds all the sources
    sources: dict[str, str]
    included: dict[str, bytes]
    proved: dict[str, str]  # the new text of each file that changed
    unproved: list[int]  # the functions that still fail, by their places among all the crate's
    settings: dict[str, int | float | str | None]
    searches: list[SearchRecord]

    def save(self, folder: Path) -> None:
        """Under a name made from its contents, so that it replaces no other."""
        text = msgspec.json.encode(self)
        path = folder / f"{Path(self.root).stem[:80]}-{hashlib.sha256(text).hexdigest()[:12]}.json.gz"
        try:
            replace_file(path, gzip.compress(text, 6, mtime=0))
        except OSError as error:
            raise ToolError(f"cannot write the trace {path}: {error.strerror}") from None

    @classmethod
    def load(cls, path: Path) -> Trace:
        try:
            trace = records.parse(gzip.decompress(path.read_bytes()), path, cls, FORMAT)
        except (OSError, EOFError, zlib.error) as error:
            raise ToolError(f"cannot read the trace {path}: {error}") from None
        for name in (*trace.sources, *trace.included, *trace.proved, trace.root):
            if Path(name).is_absolute() or ".." in Path(name).parts or name not in trace.sources | trace.included:
                raise ToolError(f"cannot read the trace {path}: `{name}` is not one of its own files")
        return trace
