"""A crate's names and types, for work that needs no verdict on its present text."""

from verus_agent.verus_adapter.edits import Patch
from verus_agent.verus_adapter.program import Program
from verus_agent.verus_adapter.runner import Outcome, Runner, require_verdict
from verus_agent.verus_adapter.survey import CompileError


async def described(runner: Runner) -> Program:
    """Raises `CompileError`."""
    run = await runner.describe(Patch(runner.crate.sources))
    require_verdict(run)
    if run.program is None or run.outcome is Outcome.DID_NOT_COMPILE:
        raise CompileError(run.errors)
    return run.program
