"""The device and its precision, and the processes that train together."""

import contextlib
import os
from collections.abc import Iterator, Sized
from dataclasses import dataclass

import torch
from torch import distributed

from verus_agent.verus_adapter.errors import ToolError


@dataclass(frozen=True)
class Device:
    place: torch.device
    dtype: torch.dtype  # of the base model's weights and of the arithmetic; what is trained stays in fp32

    @classmethod
    def choose(cls, precision: str = "auto") -> Device:
        """CUDA when present, and there bf16 if the card has it."""
        place, is_half = torch.device("cpu"), precision == "bf16"
        if torch.cuda.is_available():
            place = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            if place.index >= torch.cuda.device_count():
                raise ToolError(f"more processes than the {torch.cuda.device_count()} CUDA devices; start fewer")
            is_half |= precision == "auto" and torch.cuda.is_bf16_supported(including_emulation=False)
            # cuDNN plans anew for each shape, and ours seldom repeat. The other fused kernels need no plan.
            torch.backends.cuda.enable_cudnn_sdp(False)
        return cls(place, torch.bfloat16 if is_half else torch.float32)

    @property
    def is_gpu(self) -> bool:
        return self.place.type == "cuda"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.place.type, torch.bfloat16, enabled=self.dtype is torch.bfloat16)

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.place) if self.is_gpu else "the CPU"
        return f"{name} in {'bf16' if self.dtype is torch.bfloat16 else 'fp32'}"


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    def share(self, items: Sized) -> slice:
        """This process's."""
        return slice(len(items) * self.rank // self.size, len(items) * (self.rank + 1) // self.size)

    def sum(self, tensor: torch.Tensor) -> torch.Tensor:
        """In place, over all the processes. Each must make the same calls."""
        if self.size > 1:
            distributed.all_reduce(tensor)
        return tensor


@contextlib.contextmanager
def joined(device: Device) -> Iterator[Team]:
    """With the other processes that `torchrun` or `accelerate launch` started, if any."""
    if device.is_gpu:
        torch.cuda.set_device(device.place)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team()
        return
    distributed.init_process_group("nccl" if device.is_gpu else "gloo")
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
