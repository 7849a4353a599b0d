"""Randomly initialised models and a locally trained tokenizer, for the tests and the throughput benchmark."""

from functools import cache
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from verus_agent.models import corpus
from verus_agent.models.prompts import lines

TRACES = Path(__file__).parent / "recorded" / "traces"
VOCABULARY = 768


def _shape(kind, vocabulary, hidden, inner, layers, heads, key_heads, **more):
    sizes = {"vocab_size": vocabulary, "hidden_size": hidden, "intermediate_size": inner, "num_hidden_layers": layers}
    heads = {"num_attention_heads": heads, "num_key_value_heads": key_heads}
    return {"model_type": kind, "tie_word_embeddings": True, "max_position_embeddings": 8192, **sizes, **heads, **more}


SHAPES = {
    "qwen2.5-coder-1.5b": _shape("qwen2", 151_936, 1536, 8960, 28, 12, 2),
    "smollm2-135m": _shape("llama", 49_152, 576, 1536, 30, 9, 3),
    # Wide initial weights make a tiny model's output depend on all its input, so that a wrong mask shows.
    "tiny": _shape("llama", VOCABULARY, 32, 64, 2, 4, 2, initializer_range=0.2),
    "sliding": _shape("mistral", VOCABULARY, 32, 64, 2, 4, 2, initializer_range=0.2, head_dim=8, sliding_window=16),
    "absolute": {
        "model_type": "gpt2",
        "vocab_size": VOCABULARY,
        "n_embd": 32,
        "n_layer": 2,
        "n_head": 4,
        "initializer_range": 0.2,
    },
}


@cache
def examples():
    return corpus.read([TRACES])


@cache
def tokenizer():
    built = Tokenizer(models.BPE())
    built.pre_tokenizer, built.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY, special_tokens=["<|end|>"], initial_alphabet=alphabet, show_progress=False
    )
    built.train_from_iterator(("".join(lines(e.prompt, 10_000, len)) + e.answer for e in examples()), trainer)
    return PreTrainedTokenizerFast(tokenizer_object=built, eos_token="<|end|>")


def language_model(shape, device):
    torch.manual_seed(0)
    config = AutoConfig.for_model(**SHAPES[shape], bos_token_id=None, eos_token_id=0, pad_token_id=None)
    with device.place:
        return AutoModelForCausalLM.from_config(config, dtype=device.dtype, attn_implementation="sdpa").eval()


def saved(shape, device, folder):
    language_model(shape, device).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return str(folder)
