"""Language models in the search. Endpoints are scripted servers on loopback."""

import contextlib
import difflib
import gzip
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, repeat

import pytest
import trio
from cheats import CHEATS
from support import FILL, VERUS, cases, cli, in_verus, load, target, verifies, write

import verus_agent
from verus_agent.agent.guidance import Spent, Suggestion
from verus_agent.agent.loops.written import written_clauses
from verus_agent.agent.prover import prove_crate
from verus_agent.agent.settings import Settings
from verus_agent.agent.tracing import clause_text, loops_of
from verus_agent.models.endpoint import KEY, Endpoint
from verus_agent.models.local import Pool
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.steps import Anchor

SECRET = "sk-never-shown"
# No tactic guesses the witness.
ROOT = """
uninterp spec fn opens(code: int) -> bool;

axiom fn cubes_open(n: int)
    requires n * n * n == 4913,
    ensures opens(0),
;

proof fn unlock()
    ensures opens(0),
{
}
"""


class Scripted:
    name = "model"

    def __init__(self, answer):
        self.answer, self.questions, self.spent = answer, [], Spent("model")

    async def suggest(self, question):
        self.questions.append(question)
        return [Suggestion(text) for text in self.answer(question)]


async def proved(tmp_path, text, adviser, **settings):
    runner = Runner(VERUS, load(write(tmp_path, {"lib.rs": text})), Jobs(2))
    return await prove_crate(runner, Settings(timeout=120, advisers=[adviser], **settings))


@contextlib.contextmanager
def server(*replies):
    """Gives the replies in turn, and then the last for ever. Yields its URL and the requests."""
    script, seen = chain(replies, repeat(replies[-1])), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.append((time.monotonic(), self.path, self.headers["Authorization"], body))
            status, headers, text = next(script)
            usage = {"prompt_tokens": 100, "completion_tokens": 10}
            answer = (
                json.dumps({"choices": [{"message": {"content": text}}], "usage": usage}) if status == 200 else text
            )
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as serving:
        threading.Thread(target=serving.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{serving.server_port}/v1", seen
        finally:
            serving.shutdown()


def test_an_answer_is_split_into_clauses():
    [loop] = loops_of(target(in_verus(FILL)).function)
    text = "let ghost n0 = n;\ninvariant\n  i <= n0 && cells.len() == i,\n so that (\ndecreases n - i, 0"
    steps = list(written_clauses(loop, Anchor(0, 0), text))
    assert list(map(clause_text, steps)) == ["invariant i <= n0", "invariant cells.len() == i", "decreases (n - i, 0)"]
    assert [len(step.needs) for step in steps] == [1, 0, 0]


@pytest.mark.verus
async def test_a_model_is_asked_only_where_the_tactics_stall(tmp_path):
    adviser = Scripted(lambda _: ["I would try this:\ncubes_open(17);\nassert(false);", "((("])
    report = await proved(tmp_path, in_verus(FILL + ROOT), adviser)
    assert {question.setting.target.name for question in adviser.questions} == {"unlock"}
    [text] = report.accepted.texts.values()
    assert b"{\n    cubes_open(17);\n}" in text
    assert verifies(write(tmp_path, {"proved.rs": text}))


@pytest.mark.verus
async def test_without_tactics_a_model_repairs_its_own_steps_and_clauses(tmp_path):
    def answer(question):
        if question.goal:
            return ["cubes_open(17);" if "cubes_open(16)" in question.rejected else "cubes_open(16);"]
        return ["invariant cells.len() == i" if question.rejected else "invariant i <= n\ninvariant cells.len() == 0"]

    adviser = Scripted(answer)
    report = await proved(tmp_path, in_verus(FILL + ROOT), adviser, tactics=False)
    assert report.verifies
    assert {question.diagnostic for question in adviser.questions} == {"", "precondition", "invariant at end of body"}


SIZES = """
proof fn fewer(a: Set<int>, b: Set<int>, c: Set<int>)
    ensures a.intersect(b).difference(c).len() <= a.len(),
{
}
"""


@pytest.mark.verus
async def test_a_misspelt_lemma_is_mended_and_nonsense_costs_no_run(tmp_path):
    answers = [
        "vstd::sets::lemma_len_intersection(a, b);",
        "lemma_len_diference(a.intersect(b), c);",
        "lemma_len_union(a);",
        "lemma_len_union(a, 3);",
        "assert(a.len() <= nobody);",
    ]
    report = await proved(tmp_path, in_verus(SIZES), Scripted(lambda _: answers), tactics=False, keep_trace=True)
    assert b"vstd::set_lib::lemma_len_difference(a.intersect(b), c);" in next(iter(report.accepted.texts.values()))
    assert report.trace.searches[0].verus_runs == 1


@pytest.mark.verus
async def test_a_model_that_cheats_gets_nothing_accepted(tmp_path):
    """Each cheat is offered whole, and as what it inserts."""
    texts = []
    for before, after, _ in (CHEATS[name] for name in cases("cheats.jsonl")):
        added = [line[2:] for line in difflib.ndiff(before.splitlines(), after.splitlines()) if line[0] == "+"]
        texts += [after, "\n".join(added)]
    texts += ["step(false);", "invariant { admit(); true }", "decreases n\ndecreases { assume(false); 0int }"]
    text = in_verus("use vstd::pervasive::assume as step;\n" + FILL.replace("== n,", "== n + 1,") + ROOT)
    adviser = Scripted(lambda _: texts)
    report = await proved(tmp_path, text, adviser, tactics=False, max_expansions=2)
    assert {bool(question.goal) for question in adviser.questions} == {True, False}
    assert report.accepted is None


async def test_concurrent_questions_share_a_batch_off_the_event_loop():
    batches, answers = [], {}

    def work(prompts):
        batches.append((prompts, threading.current_thread() is threading.main_thread()))
        return [prompt * 2 for prompt in prompts]

    async def ask(pool, prompts):
        answers[prompts] = await pool(prompts)

    async with trio.open_nursery() as nursery:
        pool = Pool(work)
        for prompts in ((1, 2), (3,), (4, 5)):
            nursery.start_soon(ask, pool, prompts)
    assert answers == {(1, 2): [2, 4], (3,): [6], (4, 5): [8, 10]}
    assert [(sorted(prompts), on_loop) for prompts, on_loop in batches] == [([1, 2, 3, 4, 5], False)]


@pytest.mark.verus
def test_an_endpoint_is_retried_and_counted_and_its_key_stays_secret(tmp_path):
    root = write(tmp_path, {"lock.rs": in_verus(ROOT)})
    answer = f'Like so:\n```rust\ncubes_open(17);\nreveal_strlit("{SECRET}");\n```'
    with server((429, {"Retry-After": "2"}, "slow down"), (200, {}, answer)) as (url, seen):
        options = "--endpoint", url, "--endpoint-model", "big", "--no-tactics", "--max-expansions", 1
        finished = cli("prove", root, *options, "--traces", tmp_path, "--output-format", "json", env={KEY: SECRET})
    assert finished.returncode == 0, finished.stderr
    (refused, *_), (retried, path, key, body) = seen
    assert retried - refused >= 2
    assert (path, key, body["model"]) == ("/v1/chat/completions", f"Bearer {SECRET}", "big")
    assert "Goal:\nopens(0)\n" in body["messages"][1]["content"]
    [spent] = json.loads(finished.stdout)["spent"]
    assert (spent["prompts"], spent["prompt_tokens"], spent["answer_tokens"]) == (1, 100, 10)
    [trace] = tmp_path.glob("*.json.gz")
    assert (
        SECRET
        not in finished.stdout + finished.stderr + root.read_text() + gzip.decompress(trace.read_bytes()).decode()
    )


@pytest.mark.verus
@pytest.mark.parametrize(
    ("tokens", "requests", "why"), [(100, 0, "budget of tokens is spent"), (50_000, 1, "answered 401: bad key ***")]
)
def test_an_endpoint_that_stops_leaves_the_tactics_running(tmp_path, monkeypatch, tokens, requests, why):
    monkeypatch.setenv(KEY, SECRET)
    root = write(tmp_path, {"lock.rs": in_verus(FILL + ROOT)})
    with server((401, {}, f"bad key {SECRET}")) as (url, seen):
        options = {"endpoint": url, "endpoint_model": "big", "endpoint_tokens": tokens, "max_expansions": 1}
        result = verus_agent.prove(root, max_runs=4, **options)
    assert [function.status for function in result.crates[0].functions] == ["proved", "failed"]
    assert len(seen) == requests
    assert why in result.spent[0].stopped


@pytest.mark.parametrize("url", ["http://example.invalid/v1", "ftp://localhost", "https://me:word@localhost"])
def test_a_key_goes_only_where_it_is_safe(monkeypatch, url):
    monkeypatch.setenv(KEY, SECRET)
    with pytest.raises(ToolError, match=r"unencrypted|must be an http"):
        Endpoint(url, "big", 1000)
