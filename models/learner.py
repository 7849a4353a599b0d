"""One step of training on both objectives, and the state that a checkpoint keeps."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from verus_agent.models.batching import Batcher
from verus_agent.models.devices import Team
from verus_agent.models.encoding import Encoded
from verus_agent.models.network import Network
from verus_agent.models.packing import Row
from verus_agent.verus_adapter.errors import ToolError


class Learner:
    def __init__(self, network: Network, team: Team, examples: Sequence[Encoded], batch_size: int) -> None:
        self._network, self._team, self._parameters = network, team, network.trained()
        self._batcher = Batcher.on(network.device)
        self._optimizer = torch.optim.AdamW(self._parameters.values(), weight_decay=0, fused=True)
        # Each loss is divided by what an average batch has of it. A batch's own counts would give an objective
        # as much weight for one example as for all, and batches of like length are often of one kind.
        share = min(batch_size / len(examples), 1)
        self._tokens = share * sum(len(example.answer) for example in examples) or 1
        self._goals = share * sum(example.bucket is not None for example in examples) or 1

    def _gradient(self, batch: list[Row]) -> Tensor:
        """With the loss last. It adds to nothing, so a batch that fails half-way can be tried again in parts."""
        steps, sizes, _ = self._network.losses(batch)
        loss = steps.sum() / self._tokens + sizes.sum() / self._goals
        parts = torch.autograd.grad(loss, list(self._parameters.values()), materialize_grads=True)
        return torch.cat([part.flatten() for part in (*parts, loss.detach())])

    def step(self, batch: Sequence[Encoded], learning_rate: float) -> float:
        """Gives the loss. Every process is given the whole batch, and takes its share."""
        sizes = [parameter.numel() for parameter in self._parameters.values()]
        total = torch.zeros(sum(sizes) + 1, device=self._network.device.place)
        self._network.train()
        for _, gradient in self._batcher.packed(self._gradient, batch[self._team.share(batch)], self._network.widest):
            total += gradient
        self._network.eval()
        gradient, loss = self._team.sum(total)[:-1], total[-1].item()
        if not (norm := gradient.norm()).isfinite():
            raise ToolError("training diverged; start again with a lower --learning-rate")
        for parameter, part in zip(self._parameters.values(), (gradient / norm.clamp(min=1)).split(sizes), strict=True):
            parameter.grad = part.view_as(parameter)
        self._optimizer.param_groups[0]["lr"] = learning_rate
        self._optimizer.step()
        return loss

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}/{key}": tensor.detach()
            for name, parameter in self._parameters.items()
            for key, tensor in {"value": parameter, **self._optimizer.state.get(parameter, {})}.items()
        }

    def restore(self, state: Mapping[str, Tensor], *, with_optimizer: bool = True) -> None:
        for label, tensor in state.items():
            name, _, key = label.rpartition("/")
            parameter = self._parameters[name]
            if key == "value":
                parameter.data.copy_(tensor)
            elif with_optimizer:
                self._optimizer.state[parameter][key] = tensor.to(parameter.device, copy=True)
