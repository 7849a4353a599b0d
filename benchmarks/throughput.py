"""Training tokens, sampled tokens and scored goals per second, beside a plain transformers loop.

It needs neither the network nor Verus: the prompts are from recorded traces, and the model is randomly initialised.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
import transformers

from verus_agent.agent.trace import Trace
from verus_agent.models.batching import epoch
from verus_agent.models.devices import Device, Team
from verus_agent.models.examples import Example
from verus_agent.models.learner import Learner
from verus_agent.models.model import ProofModel
from verus_agent.models.network import Network, value
from verus_agent.models.prompts import Ask, Prompt
from verus_agent.models.recipe import Recipe
from verus_agent.models.searched import searches

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import random_models

SAMPLES = 8
type Work = Callable[[], int]  # gives how many units it did


@dataclass(frozen=True)
class Size:
    goals: int
    prompts: int
    new_tokens: int
    batches: int
    batch_size: int
    repeats: int


FULL, SMALL = Size(512, 64, 32, 4, 16, 3), Size(16, 4, 16, 1, 4, 1)


def rates(work: Work, device: Device, repeats: int) -> list[float]:
    """On a GPU, after one run that is not counted."""
    found = []
    for _ in range(repeats + device.is_gpu):
        started, units = time.perf_counter(), work()
        if device.is_gpu:
            torch.cuda.synchronize()
        found.append(units / (time.perf_counter() - started))
    return found[-repeats:]


def goals(count: int) -> list[Prompt]:
    """Distinct goals, in the order in which the searches met them."""
    found = (search for path in sorted(random_models.TRACES.iterdir()) for search in searches(Trace.load(path)))
    prompts = (s.background.goal(s.target, g, Ask.PROOFSIZE) for s in found for g in s.record.goals if g.claims)
    return list(dict.fromkeys(prompts))[:count]


def scoring(model: ProofModel, prompts: Sequence[Prompt]) -> tuple[Work, Work]:
    network, encoded = model.network, list(map(model.encoder.prompt, prompts))

    @torch.inference_mode()
    def plain() -> int:
        for prompt in encoded:
            hidden = network.language.model(network.tensor([prompt]), use_cache=False).last_hidden_state[0, -1].float()
            value(network.head(torch.nn.functional.layer_norm(hidden, hidden.shape))).item()
        return len(encoded)

    return plain, lambda: len(model.values(prompts))


def sampling(model: ProofModel, prompts: Sequence[Prompt], size: Size) -> tuple[Work, Work]:
    """The plain loop draws a prompt's samples in one call. Each call takes as long, so a GPU times only some."""
    network, end = model.network, model.encoder.end
    encoded = list(map(model.encoder.prompt, prompts))[:: 16 if network.device.is_gpu else 1]
    settings = {"do_sample": True, "top_k": 0, "num_return_sequences": SAMPLES, "pad_token_id": end}

    def plain() -> int:
        count = 0
        for tokens in (network.tensor([prompt]) for prompt in encoded):
            mask = torch.ones_like(tokens)
            written = network.language.generate(tokens, attention_mask=mask, max_new_tokens=size.new_tokens, **settings)
            count += written[:, tokens.shape[1] :].numel()
        return count

    def ours() -> int:
        return sum(s.tokens for drawn in model.sample(prompts, SAMPLES, max_tokens=size.new_tokens) for s in drawn)

    return plain, ours


def training(model: ProofModel, steps: Sequence[Example], size: Size, *, checkpointing: bool) -> tuple[Work, Work]:
    """The plain loop accumulates one example at a time, and never recomputes activations."""
    network, examples = model.network, list(map(model.encoder.example, steps))
    places = epoch(list(map(len, examples)), [e.origin.function for e in steps], size.batch_size, "0")[: size.batches]
    batches = [[examples[place] for place in batch] for batch in places]
    tokens = sum(len(example) for batch in batches for example in batch)
    learner = Learner(network, Team(), examples, size.batch_size)
    optimizer = torch.optim.AdamW(network.trained().values(), 1e-5, fused=True)

    def plain() -> int:
        network.checkpoint(False)
        network.train()
        for batch in batches:
            optimizer.zero_grad()
            for example in batch:
                labels = network.tensor([[-100] * len(example.prompt) + [*example.answer]])
                with network.device.autocast():
                    inputs = network.tensor([example.prompt + example.answer])
                    network.language(input_ids=inputs, labels=labels, use_cache=False).loss.backward()
            optimizer.step()
        return tokens

    def ours() -> int:
        network.checkpoint(checkpointing)
        for batch in batches:
            learner.step(batch, 1e-5)
        return tokens

    return plain, ours


def measure(shape: str, device: Device, size: Size) -> None:
    def shown(found: list[float]) -> str:
        digits = int(found[0] < 100)
        spread = f" ({min(found):,.{digits}f} to {max(found):,.{digits}f})" * (len(found) > 1)
        return f"{statistics.median(found):,.{digits}f}{spread}"

    def row(name: str, work: tuple[Work, Work], plain: list[float] | None = None) -> list[float]:
        plain, ours = plain or rates(work[0], device, size.repeats), rates(work[1], device, size.repeats)
        ratio = statistics.median(ours) / statistics.median(plain)
        print(f"| {name} | {shown(plain)} | {shown(ours)} | {ratio:.1f} |", flush=True)
        return plain

    network = Network(random_models.language_model(shape, device), device)
    model, scored = ProofModel(network, random_models.tokenizer(), Recipe(shape)), goals(size.goals)
    steps = [example for example in random_models.examples() if example.answer]
    prompts = list(dict.fromkeys(example.prompt for example in steps))
    prompts = prompts[:: max(len(prompts) // size.prompts, 1)][: size.prompts]
    lengths = [statistics.mean(len(model.encoder.prompt(prompt)) for prompt in group) for group in (scored, prompts)]
    print(f"\n{shape}, {sum(p.numel() for p in network.language.parameters()):,} parameters, on {device}")
    print(f"{len(scored)} goals of {lengths[0]:.0f} tokens; {len(prompts)} prompts of {lengths[1]:.0f} tokens")
    print("| Per second | Plain loop | Batched | Ratio |\n|---|---|---|---|")
    model.values(scored[:1])
    plain = row("Scored goals", scoring(model, scored))
    numbers = ("".join(letters) for letters in itertools.product("abcdefghijklmnopqrstuvwxyz", repeat=2))
    strangers = [replace(p, declaration=f"{n} {p.declaration}") for n, p in zip(numbers, scored, strict=False)]
    row("Scored goals, no common start", scoring(model, strangers), plain)
    row("Sampled tokens", sampling(model, prompts, size))
    network.adapt(Recipe(shape).rank, 0, checkpointing=False)
    plain = row("Training tokens", training(model, steps, size, checkpointing=True))
    row("Training tokens, no checkpointing", training(model, steps, size, checkpointing=False), plain)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["smollm2-135m"], help=", ".join(random_models.SHAPES))
    parser.add_argument("--small", action="store_true", help="few enough prompts for a CPU")
    parser.add_argument("--precision", choices=["auto", "bf16", "fp32"], default="auto")
    arguments = parser.parse_args()
    print(f"torch {torch.__version__}, transformers {transformers.__version__}, {torch.get_num_threads()} threads")
    for shape in arguments.shapes:
        measure(shape, Device.choose(arguments.precision), SMALL if arguments.small else FULL)


if __name__ == "__main__":
    main()
