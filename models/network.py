"""A causal language model with a value head, and the passes that both objectives share."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn
from torch.nn import functional
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer

from verus_agent.models.batching import Batcher
from verus_agent.models.devices import Device
from verus_agent.models.encoding import Encoded
from verus_agent.models.packing import Row
from verus_agent.models.prompts import BUCKETS

_ROW = 1024  # tokens; a longer row shares more, but attention costs its square


class Network(nn.Module):
    def __init__(self, language: Any, device: Device) -> None:  # noqa: ANN401 - any causal model, adapted or not
        super().__init__()
        self.language, self.device = language, device
        self.head = nn.Linear(language.get_output_embeddings().weight.shape[1], BUCKETS, device=device.place)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        config = language.config.get_text_config()
        self.window: int = getattr(config, "max_position_embeddings", None) or 1 << 30
        # Whether a mask and positions of ours decide all that a token sees: no sliding window, recurrence or ALiBi.
        self.takes_masks: bool = (
            language.is_backend_compatible()
            and not getattr(language, "_is_stateful", False)
            and all(type(layer) is DynamicLayer for layer in DynamicCache(config=config).layers)
        )
        self.widest = min(_ROW, self.window) * self.takes_masks  # of a row that holds several examples
        self.eval()

    def adapt(self, rank: int, seed: int, *, checkpointing: bool) -> None:
        """Freezes the model, and adds a LoRA adapter to each linear layer but the last."""
        torch.manual_seed(seed)
        config = LoraConfig(task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules="all-linear")
        self.language = get_peft_model(self.language, config)
        self.checkpoint(checkpointing)
        self.eval()

    def checkpoint(self, on: bool) -> None:
        """Whether the backward pass computes each layer's activations again, rather than keep them."""
        model = self.language
        name = "activation" if hasattr(model, "activation_checkpointing_enable") else "gradient"  # by version
        if not on:
            getattr(model, f"{name}_checkpointing_disable")()
        elif model.supports_gradient_checkpointing:
            getattr(model, f"{name}_checkpointing_enable")({"use_reentrant": False})

    def caching(self, cache: DynamicCache) -> dict[str, object]:
        """The inputs that make a pass read and extend the cache, whose name differs between versions."""
        name = "cache" if "cache" in inspect.signature(self.language.forward).parameters else "past_key_values"
        return {name: cache, "use_cache": True}

    def trained(self) -> dict[str, nn.Parameter]:
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    def tensor(self, rows: Sequence[Sequence[int]], *, left: bool = False) -> Tensor:
        """Padded with zeros."""
        width = max(map(len, rows))
        padded = [[*[0] * (width - len(r)), *r] if left else [*r, *[0] * (width - len(r))] for r in rows]
        return torch.tensor(padded, dtype=torch.long).to(self.device.place)

    def mask(self, sees: Tensor) -> Tensor:
        """For attention, from booleans by row, query and key."""
        bias = torch.zeros(sees.shape, dtype=self.device.dtype, device=sees.device)
        return bias.masked_fill_(~sees, torch.finfo(bias.dtype).min)[:, None]

    def read(self, predicts: Tensor, judges: Tensor, **inputs: object) -> tuple[Tensor, Tensor]:
        """Logits of the next token at `predicts`, and of the bucket at `judges`: places among all the rows' tokens.

        The vocabulary's logits at every place would be most of the memory. A hook narrows the output layer's input,
        so that whatever the model does after that layer, such as capping, still happens.
        """
        judged: list[Tensor] = []

        def narrow(_: nn.Module, arguments: tuple[Tensor, ...]) -> Tensor:
            hidden = arguments[0].flatten(0, 1)
            judged.append(hidden[judges])
            return hidden[predicts][None]

        with self.language.get_output_embeddings().register_forward_pre_hook(narrow):
            logits = self.language(**inputs).logits[0].float()
        with torch.autocast(self.device.place.type, enabled=False):
            # Models differ widely in the scale of their last layer, and one learning rate must suit all.
            return logits, self.head(functional.layer_norm(judged[0].float(), judged[0].shape[-1:]))

    def losses(self, batch: Sequence[Row]) -> tuple[Tensor, Tensor, Tensor]:
        """For each example of each row: the loss summed over its answer, the loss on its bucket, and its value."""
        tokens, inputs = self.tensor([row.tokens for row in batch]), {}
        width = tokens.shape[1]
        if any(row.branches for row in batch):  # or else the padding follows all that is read, and needs no mask
            order, ends = torch.arange(width, device=tokens.device), self.tensor([row.ends for row in batch])
            sees = (order <= order[:, None]) & (order[:, None] < ends[:, None])
            inputs = {"attention_mask": self.mask(sees), "position_ids": self.tensor([row.depths for row in batch])}
        placed = [(e, [n * width + at for at in places]) for n, row in enumerate(batch) for e, places in row.examples]
        answered = [(n, places[k], token) for n, (e, places) in enumerate(placed) for k, token in enumerate(e.answer)]
        owners, predicts, wanted = torch.tensor(answered, dtype=torch.long).view(-1, 3).to(tokens.device).T
        judged = [(places[0], -1 if e.bucket is None else e.bucket) for e, places in placed]
        judges, buckets = self.tensor(judged).T
        with self.device.autocast():
            logits, sizes = self.read(predicts, judges, input_ids=tokens, use_cache=False, **inputs)
        by_token = functional.cross_entropy(logits, wanted, reduction="none")
        by_example = sizes.new_zeros(len(placed)).index_add(0, owners, by_token)
        return by_example, functional.cross_entropy(sizes, buckets, reduction="none", ignore_index=-1), value(sizes)

    @torch.inference_mode()
    def measure(self, batcher: Batcher, examples: Sequence[Encoded]) -> Tensor:
        """The three `losses` of each example."""
        table = torch.zeros(len(examples), 3, device=self.device.place)
        for places, losses in batcher.packed(self.losses, examples, self.widest):
            table[places] = torch.stack(losses, 1)
        return table


def value(logits: Tensor) -> Tensor:
    """The expected bucket, scaled to [0, 1]."""
    return logits.softmax(-1) @ torch.linspace(0, 1, BUCKETS, device=logits.device)
