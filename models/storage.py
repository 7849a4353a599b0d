"""Reads base models, and reads and writes trained ones. Weights are safetensors, and no model's code is ever run."""

import contextlib
import json
import multiprocessing
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec
from peft import LoraConfig, PeftModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerBase
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING
from transformers.utils import logging
from transformers.utils.peft_utils import find_adapter_config_file

from verus_agent.models.card import card
from verus_agent.models.devices import Device
from verus_agent.models.network import Network
from verus_agent.models.recipe import MANIFEST, Manifest, leads
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.temporary import temporary_folder

_HEAD, _ADAPTER, _ADAPTER_CONFIG = "value_head.safetensors", "adapter_model.safetensors", "adapter_config.json"


@contextlib.contextmanager
def failing_as(what: str) -> Iterator[None]:
    """The libraries say what is wrong with a model's files in several kinds of exception."""
    try:
        yield
    except (OSError, ValueError, KeyError, ImportError, RuntimeError, SafetensorError) as error:
        is_code = "trust_remote_code" in str(error)
        raise ToolError(f"{what}: {'it needs its own code, which is never run' if is_code else error}") from None


def load_base(name: str, device: Device) -> tuple[Network, PreTrainedTokenizerBase]:
    """`name` is a folder, or a model on the hub."""
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"  # or the hub would be asked to convert pickles for us
    if not os.isatty(2) or not leads() or multiprocessing.parent_process():
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    with failing_as(f"cannot load the model {name}"):
        if name.startswith(("/", ".")) and not Path(name).is_dir():
            raise ValueError("there is no such folder")
        if find_adapter_config_file(name):  # transformers would load it as well, from whatever format
            raise ValueError("it is an adapter; name the model that it adapts")
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if ".safetensors" not in (getattr(config, "transformers_weights", None) or ".safetensors"):
            raise ValueError("its weights are not safetensors")
        if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
            raise ValueError(f"`{config.model_type}` is not a causal language model")
        fuses = getattr(MODEL_FOR_CAUSAL_LM_MAPPING[type(config)], "_supports_sdpa", False)
        language = AutoModelForCausalLM.from_pretrained(
            name,
            trust_remote_code=False,
            use_safetensors=True,
            dtype=device.dtype,
            # Left open, the configuration could name a kernel to download and run.
            attn_implementation="sdpa" if fuses else "eager",
        )
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if tokenizer.eos_token_id is None or not tokenizer.encode("x", add_special_tokens=False):
            raise ValueError("it has no tokenizer with a token for the end of a text")
        return Network(language.to(device.place), device), tokenizer


def load_trained(folder: Path, device: Device) -> tuple[Network, PreTrainedTokenizerBase, Manifest]:
    """With the adapter merged into the weights, where it costs no time."""
    manifest = Manifest.read(folder)
    with failing_as(f"cannot load the model in {folder}"):
        if not (folder / _ADAPTER).is_file():  # peft would turn to a pickle
            raise ValueError(f"it has no {_ADAPTER}")
        saved = json.loads((folder / _ADAPTER_CONFIG).read_bytes())
        # Other keys can name modules to import.
        config = LoraConfig(task_type="CAUSAL_LM", **{key: saved[key] for key in ("r", "lora_alpha", "target_modules")})
        network, tokenizer = load_base(saved["base_model_name_or_path"], device)
        adapted = PeftModel.from_pretrained(network.language, folder, config=config, torch_device=str(device.place))
        network.language = adapted.merge_and_unload()
        network.head.load_state_dict(load_file(folder / _HEAD))
    return network.eval(), tokenizer, manifest


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Each file written there replaces its namesake in one step. The manifest goes last, since it marks a model."""
    with failing_as(f"cannot write to {folder}"), temporary_folder(folder) as staging:
        yield staging
        for path in sorted(staging.iterdir(), key=lambda path: path.name == MANIFEST):
            with path.open("rb") as file:
                os.fsync(file.fileno())
            path.replace(folder / path.name)


def save(network: Network, manifest: Manifest, folder: Path) -> None:
    """The head has a file of its own, since servers refuse an adapter with whole modules in it."""
    with staged(folder) as staging:
        network.language.save_pretrained(str(staging), safe_serialization=True, save_embedding_layers=False)
        save_file(network.head.state_dict(), staging / _HEAD)
        (staging / "README.md").write_text(card(manifest), encoding="utf-8")
        for weights in (_ADAPTER, _HEAD):  # safetensors would let only their owner read them
            shutil.copymode(staging / "README.md", staging / weights)
        (staging / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
