"""The gym, as a researcher uses it, and what steers and bounds our own search."""

import json
import re
import subprocess

import pytest
from support import COMMAND, FILL, PROGRAMS, TESTS, VERUS, cli, in_verus, load, verifies, write

from verus_agent.agent.gym import Gym
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.report import Status
from verus_agent.agent.settings import Settings
from verus_agent.agent.trace import Trace
from verus_agent.verus_adapter.budget import Budget, Jobs
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.runner import Runner

pytestmark = pytest.mark.verus

CHAIN = """
uninterp spec fn signed(n: int) -> bool;
uninterp spec fn filed(n: int) -> bool;

#[verifier::external_body]
proof fn file(n: int) requires signed(n) ensures filed(n) {}

proof fn all_filed(count: int)
    requires
        forall|n: int| 0 <= n < count ==> signed(n),
    ensures
        forall|n: int| 0 <= n < count ==> filed(n),
{
}
"""


async def test_a_proof_by_hand(tmp_path):
    gym = await Gym.open(write(tmp_path, {"chain.rs": in_verus(CHAIN)}))
    search = await gym.init_search("all_filed")
    [root] = search.places()
    for text, message in [("assume(false);", "assumes"), ("assert(", "neither a tactic"), ("", "neither a tactic")]:
        with pytest.raises(ToolError, match=message):
            await gym.run_tac(search, root, text)
    step = await gym.run_tac(search, root, "assert forall|k: int| 0 <= k < count implies filed(k) by {} nowhere();")
    assert not step.closed
    assert "cannot find function" in step.rejected["nowhere();"]
    [inner] = step.subgoals
    assert (await gym.run_tac(search, inner.fingerprint.digest, "file(k + 1);")).rejected == {
        "file(k + 1);": "precondition"
    }
    assert (await gym.run_tac(search, inner, "file(k);")).closed
    assert step.closed
    assert verifies(write(tmp_path, {"proved.rs": (await gym.submit(search)).texts[tmp_path / "chain.rs"]}))


async def test_equal_goals_share_one_proof(tmp_path):
    gym = await Gym.open(
        write(tmp_path, {"chain.rs": in_verus(CHAIN.replace("filed(n),\n{", "filed(n) && n > 0,\n{"))})
    )
    search = await gym.init_search("all_filed", Budget(runs=2))
    text = "".join(f"assert forall|{k}: int| 0 <= {k} < count implies filed({k}) by {{}}" for k in "jk")
    first, second = (await gym.run_tac(search, next(search.places()), text, check=False)).subgoals
    assert second.vertex.twin is first.vertex
    await gym.run_tac(search, second, "file(k);")
    assert first.vertex.is_open
    assert (await gym.run_tac(search, first, [search.closed[first.fingerprint.digest].at(first)])).closed
    await gym.run_tac(search, next(search.places()), "decompose")
    assert (search.clock.expired, search.clock.spent.verus_runs) == (True, 2)


def test_the_documented_client_works_from_another_process(tmp_path):
    path = write(tmp_path, {"chain.rs": in_verus(CHAIN.replace("count", "total") + FILL)})
    with subprocess.Popen([COMMAND, "gym", path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def ask(line=None, **request):
            print(line or json.dumps(request), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        assert json.loads(server.stdout.readline())["functions"] == ["all_filed", "fill"]
        assert ask(call="init_search", function="fill")["solved"]
        [root] = ask(call="init_search", function="all_filed")["goals"]
        assert root["claims"] == ["forall|n: int| 0 <= n < total ==> filed(n)"]
        assert all(
            "error" in answer for answer in (ask("{"), ask(call="submit", search=1), ask(call="submit", search=7))
        )
        [inner] = ask(call="run_tac", search=1, goal=root["fingerprint"], tactic="decompose")["subgoals"]
        assert ask(call="run_tac", search=1, goal=inner, tactic="lemmas")["solved"]
        assert ask(call="submit", search=1)["trusted"] == ["file"]
        server.stdin.close()
        assert server.wait() == 0
    write(tmp_path, {"chain.rs": in_verus(CHAIN)})
    [example] = re.findall(r"```python\n(.*?)```", (TESTS.parent / "docs/gym.md").read_text(), re.S)
    command = [COMMAND.removesuffix("verus-agent") + "python", "-c", example]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert printed.startswith(root["fingerprint"])
    assert "file(n);" in printed


async def test_a_value_and_a_prior_steer_the_search(tmp_path):
    class Guide:
        def __init__(self):
            self.valued = []

        async def values(self, goals):
            self.valued += goals
            return [1.0] * len(goals)

        async def priors(self, goal, moves):
            return [0 if move.premise == "file" else move.prior for move in moves]

    guide, crate = Guide(), load(write(tmp_path, {"chain.rs": in_verus(CHAIN)}))
    report = await prove_crate(Runner(VERUS, crate, Jobs(1)), Settings(value=guide, prior=guide, max_runs=1))
    assert report.functions[0].status is not Status.PROVED
    assert {goal.depth for goal in guide.valued} >= {0, 1}


def test_the_same_seed_and_work_give_the_same_proof(tmp_path):
    options = ["--diff", "-j1", "--seed=3", "--max-runs=4", "--max-units=5000000"]
    runs = [
        cli("prove", PROGRAMS / "lemmas.rs", *options, "--traces", tmp_path / n, env={"PYTHONHASHSEED": n})
        for n in "12"
    ]
    assert runs[0].stdout == runs[1].stdout
    assert "7 functions proved" in runs[0].stderr
    work = [[(s.verus_runs, s.checks, s.units) for s in Trace.load(path).searches] for path in tmp_path.glob("*/*.gz")]
    assert work[0] == work[1]
