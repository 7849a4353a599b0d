"""The model card."""

import json
from pathlib import Path

import msgspec

from verus_agent.models.recipe import Manifest


def card(manifest: Manifest) -> str:
    base = manifest.recipe.base
    on_hub = not Path(base).is_absolute()  # the hub refuses a card whose base is a folder
    name = base if on_hub else Path(base).name
    examples = "".join(f"| {kind} | {count} |\n" for kind, count in manifest.examples.items())
    settings = msgspec.structs.asdict(manifest.recipe) | {"base": name, "steps": manifest.steps}
    recipe = "".join(f"| `{key}` | {value} |\n" for key, value in settings.items() if value is not None)
    metrics = "".join(f"| {' | '.join(row)} |\n" for row in manifest.table())
    measured = f"On {manifest.held_out} examples from tasks that it never saw:\n\n| | Before | After |\n|---|---|---|\n"
    origin = f"base_model: {json.dumps(base)}\n" * on_hub
    return f"""---
{origin}library_name: peft
pipeline_tag: text-generation
tags: [lora, verus, verus-agent]
---

# A Verus proof adapter for {name}

A LoRA adapter, written by `verus-agent train`, that proposes proof steps and loop clauses. Its proposals are
guesses until Verus has checked them. It may repeat the code that it was trained on. The base model has its own licence.

`peft.AutoPeftModelForCausalLM.from_pretrained` loads the adapter, and the tokenizer is the base model's. It expects
the prompts of `verus_agent.models.prompts`, in format {manifest.format}. `value_head.safetensors` is a linear layer
from the last token's final hidden state, normalised to mean 0 and variance 1, to 11 proof-size buckets: 0 is unproved
and 10 the shortest.

## Training

| Examples | Count |
|---|---|
{examples}
| Setting | Value |
|---|---|
{recipe}
## Evaluation

{measured + metrics if metrics else "No task was held out."}
"""
