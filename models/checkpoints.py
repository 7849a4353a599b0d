"""The folder of a training run, and the one file from which the run resumes."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock
import msgspec
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from verus_agent.models.learner import Learner
from verus_agent.models.recipe import Manifest, Recipe
from verus_agent.models.storage import failing_as, staged
from verus_agent.verus_adapter.errors import ToolError

CHECKPOINT = "checkpoint.safetensors"
_OURS = ".verus-agent-"  # the lock, and what a killed run left half-written


def resumable(folder: Path, recipe: Recipe) -> Manifest | None:
    """None for a new run. A folder that holds anything but this run is refused, so nothing is written over."""
    path = folder / CHECKPOINT
    with failing_as(f"cannot resume from {path}" if path.exists() else f"cannot use {folder}"):
        if not path.exists():
            if folder.exists() and any(not entry.name.startswith(_OURS) for entry in folder.iterdir()):
                raise ToolError(f"{folder} is not empty, and holds no checkpoint; choose another --out")
            return None
        with safe_open(path, "pt") as file:
            manifest = Manifest.parse((file.metadata() or {})["manifest"], path)
    for key, was in msgspec.structs.asdict(manifest.recipe).items():
        if was != getattr(recipe, key):
            option = f"--{key.replace('_', '-')}"
            began = f"without {option}" if was is None else f"with {option} {was}"
            raise ToolError(f"the run in {folder} began {began}; keep to that, or choose another --out")
    return manifest


@contextlib.contextmanager
def held(folder: Path) -> Iterator[None]:
    """Keeps other runs out."""
    lock = filelock.FileLock(folder / f"{_OURS}lock", blocking=False)
    with failing_as(f"cannot write to {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise ToolError(f"another run is training in {folder}") from None
    try:
        yield
    finally:
        lock.release()


def save(learner: Learner, manifest: Manifest, folder: Path) -> None:
    with staged(folder) as staging:
        save_file(learner.state(), staging / CHECKPOINT, {"manifest": msgspec.json.encode(manifest).decode()})


def restore(learner: Learner, folder: Path, *, with_optimizer: bool = True) -> None:
    with failing_as(f"cannot resume from {folder / CHECKPOINT}"):
        learner.restore(load_file(folder / CHECKPOINT), with_optimizer=with_optimizer)
