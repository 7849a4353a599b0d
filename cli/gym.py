"""`verus-agent gym`: one JSON request on each line of stdin, and one answer on each line of stdout."""

import io
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import trio

from verus_agent.agent.episode import Episode
from verus_agent.agent.gym import TACTICS, Gym
from verus_agent.agent.tracing import goal_record
from verus_agent.cli.runtime import VERIFIED
from verus_agent.verus_adapter.budget import Budget
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.gate import Accepted
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.survey import CompileError

_Limit = Annotated[float, msgspec.Meta(gt=0)]


class _Request(msgspec.Struct, tag_field="call", forbid_unknown_fields=True):
    pass


class _InitSearch(_Request, tag="init_search"):
    function: str
    seconds: _Limit = math.inf
    runs: _Limit = math.inf
    units: _Limit = math.inf
    seed: int = 0


class _RunTac(_Request, tag="run_tac"):
    search: int
    goal: str
    tactic: str
    check: bool = True


class _Submit(_Request, tag="submit"):
    search: int


async def run(path: Path, verus: str | None, jobs: int, flags: Sequence[str]) -> int:
    try:
        server = _Server(await Gym.open(path, flags, jobs, verus))
    except CompileError as error:
        raise ToolError(f"{path} does not compile: {'; '.join(found.message for found in error.diagnostics)}") from None
    _answer({"functions": [target.name for target in server.gym.functions], "tactics": list(TACTICS)})
    # Unbuffered, since a thread that is abandoned in a buffered read would hold its lock when Python exits.
    with io.FileIO(sys.stdin.fileno(), closefd=False) as requests:
        while line := await trio.to_thread.run_sync(requests.readline, abandon_on_cancel=True):
            try:
                if line.strip():
                    _answer(await server.serve(msgspec.json.decode(line, type=_InitSearch | _RunTac | _Submit)))
            except (msgspec.DecodeError, UnicodeDecodeError, ToolError, Violation) as error:
                _answer({"error": str(error)})
    return VERIFIED


def _answer(message: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
    sys.stdout.buffer.flush()


class _Server:
    def __init__(self, gym: Gym) -> None:
        self.gym, self._episodes = gym, list[Episode]()

    async def serve(self, request: _InitSearch | _RunTac | _Submit) -> dict[str, object]:
        if isinstance(request, _InitSearch):
            budget = Budget(request.seconds, request.runs, request.units)
            self._episodes.append(await self.gym.init_search(request.function, budget, request.seed))
            return self._state(len(self._episodes) - 1)
        if request.search not in range(len(self._episodes)):
            raise ToolError(f"there is no search {request.search}")
        episode = self._episodes[request.search]
        if isinstance(request, _RunTac):
            applied = await self.gym.run_tac(episode, request.goal, request.tactic, check=request.check)
            subgoals = [place.fingerprint.digest for place in applied.subgoals]
            return {"closed": applied.closed, "subgoals": subgoals, "rejected": applied.rejected} | self._state(
                request.search
            )
        verdict = await self.gym.submit(episode)
        if isinstance(verdict, Accepted):
            texts = {str(path): text.decode() for path, text in verdict.texts.items()}
            return {"accepted": True, "texts": texts, "trusted": verdict.trusted}
        return {"accepted": False, "errors": [error.message for error in verdict.errors]}

    def _state(self, search: int) -> dict[str, object]:
        episode = self._episodes[search]
        goals = [msgspec.structs.replace(goal_record(episode, place), moves=[]) for place in episode.places()]
        return {"search": search, "solved": bool(episode.proofs), "expired": episode.clock.expired, "goals": goals}
