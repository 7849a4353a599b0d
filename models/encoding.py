"""Prompts and answers as tokens."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from verus_agent.models.examples import Example
from verus_agent.models.prompts import Prompt, lines

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

type Tokens = tuple[int, ...]
_REMEMBERED = 1 << 16  # lines; the goals of a search have most of theirs in common


@dataclass(frozen=True)
class Encoded:
    prompt: Tokens
    answer: Tokens = ()
    bucket: int | None = None

    def __len__(self) -> int:
        return len(self.prompt) + len(self.answer)


class Encoder:
    """Adds no token to the vocabulary. Text that spells a special token stays text."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, budget: int) -> None:
        self._tokenizer, self._budget = tokenizer, budget
        self.end: int = tokenizer.eos_token_id
        self._start = tuple(token for token in tokenizer.encode("x")[:1] if token == tokenizer.bos_token_id)
        self._text = lru_cache(_REMEMBERED)(self._encode)

    def _encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False))

    def prompt(self, prompt: Prompt) -> Tokens:
        """Line by line, so that the budget is met exactly."""
        kept = lines(prompt, self._budget - len(self._start), lambda line: len(self._text(line)))
        return (*self._start, *(token for line in kept for token in self._text(line)))

    def answer(self, text: str) -> Tokens:
        return (*self._text(text), self.end)

    def example(self, example: Example) -> Encoded:
        return Encoded(
            self.prompt(example.prompt), self.answer(example.answer) if example.answer else (), example.bucket
        )

    def decode(self, tokens: Tokens) -> str:
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=True, clean_up_tokenization_spaces=False))
