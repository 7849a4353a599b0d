"""An OpenAI-compatible server as an adviser. The key goes into one header, and is cut out of all that comes back."""

import contextlib
import email.utils
import os
import re
import time
from collections.abc import Sequence

import httpx2
import msgspec
import trio

from verus_agent.agent.guidance import Question, Spent, Suggestion
from verus_agent.models.asking import prompt_of
from verus_agent.models.prompts import lines
from verus_agent.verus_adapter.errors import ToolError

KEY = "VERUS_AGENT_API_KEY"
_PROMPT_BYTES, _ANSWER_TOKENS, _TEMPLATE_TOKENS = 12_000, 1024, 64
_TRIES, _LONGEST_WAIT, _PATIENCE, _AT_ONCE = 4, 120, 300, 4
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_RULES = "You write proofs for Verus, the Rust verifier. Never assume or admit anything. Answer with code alone. "
_STEPS = (
    "Give proof statements that help to show the goal, one a line: assertions, lemma calls, `assert forall`, "
    "`reveal`, `if`. Each is checked on its own and wrong ones cost nothing, so give several. An assertion that "
    "Verus cannot prove becomes a new goal."
)
_CLAUSES = (
    "Give clauses for the marked loop, one a line, each after its keyword: `invariant`, `invariant_except_break`, "
    "`ensures` or `decreases`. The body knows nothing but these. Each is checked on its own and wrong ones cost "
    "nothing, so give many. A line `let ghost NAME = VALUE;` names a value from before the loop."
)


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message


class _Usage(msgspec.Struct):
    prompt_tokens: int
    completion_tokens: int


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class _Refused(Exception):
    pass


class Endpoint:
    name = "endpoint"

    def __init__(self, url: str, model: str, tokens: int) -> None:
        """`tokens` bounds prompts and answers together, over all requests."""
        try:
            base = httpx2.URL(url)
        except httpx2.InvalidURL:
            base = httpx2.URL()
        if base.scheme not in ("http", "https") or not base.host or base.userinfo:
            raise ToolError(f"--endpoint must be an http or https URL without a password; put a key in {KEY}")
        self._key = os.environ.get(KEY, "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise ToolError(f"{KEY} holds a character that no key has")
        if self._key and base.scheme == "http" and base.host not in _LOOPBACK:
            raise ToolError(f"{KEY} would go to {base.host} unencrypted; use https")
        self._url = base.copy_with(path=base.path.rstrip("/") + "/chat/completions")
        self._model, self._left, self._limiter = model, tokens, trio.Semaphore(_AT_ONCE)
        self.spent = Spent(self.name)

    async def suggest(self, question: Question) -> Sequence[Suggestion]:
        system = _RULES + (_STEPS if question.goal else _CLAUSES)
        user = "".join(lines(prompt_of(question), _PROMPT_BYTES, len))
        # Until the server has counted, each byte is taken for a token, so that the budget cannot be overrun.
        most = _Usage(len((system + user).encode()) + _TEMPLATE_TOKENS, _ANSWER_TOKENS)
        async with self._limiter:
            if self.spent.stopped:
                return []
            if most.prompt_tokens + most.completion_tokens > self._left:
                self.spent.stopped = "its budget of tokens is spent; see --endpoint-tokens"
                return []
            self._left -= most.prompt_tokens + most.completion_tokens
            try:
                completion = await self._complete(system, user)
            except _Refused as refusal:
                self.spent.stopped = self._without_key(str(refusal))
                return []
        used = completion.usage or most
        self._left += most.prompt_tokens + most.completion_tokens - used.prompt_tokens - used.completion_tokens
        self.spent.prompts += 1
        self.spent.prompt_tokens += used.prompt_tokens
        self.spent.answer_tokens += used.completion_tokens
        texts = (self._without_key(choice.message.content or "") for choice in completion.choices)
        return [
            Suggestion(code) for text in texts for code in re.findall(r"```\w*\n(.*?)(?:```|\Z)", text, re.S) or [text]
        ]

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "***") if self._key else text

    async def _complete(self, system: str, user: str) -> _Completion:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        body = {"model": self._model, "messages": messages, "max_tokens": _ANSWER_TOKENS}
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        # A proxy would read what is meant for this machine.
        async with httpx2.AsyncClient(timeout=_PATIENCE, trust_env=self._url.host not in _LOOPBACK) as client:
            for attempt in range(_TRIES):
                try:
                    response = await client.post(self._url, json=body, headers=headers)
                except httpx2.HTTPError as error:
                    why, wait = f"cannot reach {self._url.host}: {str(error) or type(error).__name__}", 2.0**attempt
                else:
                    if response.is_success:
                        return _decoded(response.content)
                    said = "".join(filter(str.isprintable, self._without_key(response.text)))[:300]
                    why, wait = f"the server answered {response.status_code}: {said}", _wait(response, 2.0**attempt)
                if wait > _LONGEST_WAIT or attempt == _TRIES - 1:
                    break
                await trio.sleep(wait)
        raise _Refused(why)


def _decoded(content: bytes) -> _Completion:
    try:
        return msgspec.json.decode(content, type=_Completion)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _Refused(f"its answer is no chat completion: {error}") from None


def _wait(response: httpx2.Response, usual: float) -> float:
    """Before the next try. `Retry-After` is a number of seconds, or a date."""
    if response.status_code not in (408, 429) and not response.is_server_error:
        return float("inf")
    said = response.headers.get("Retry-After", "")
    with contextlib.suppress(ValueError):
        is_number = said.isdecimal()
        return int(said) if is_number else max(email.utils.parsedate_to_datetime(said).timestamp() - time.time(), 0)
    return usual
