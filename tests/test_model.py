"""The language model, tiny and randomly initialised. A test that takes a device also runs on any GPU."""

# ruff: noqa: E402

import json
import math
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from support import COMMAND, FILL, in_verus, write

os.environ["HF_HUB_OFFLINE"] = "1"
peft = pytest.importorskip("peft", reason="needs the `model` extra")

import random_models
import torch
from safetensors.torch import load_file

import verus_agent
from verus_agent.cli.commands.learning import train as train_command
from verus_agent.models import checkpoints
from verus_agent.models.batching import Batcher, epoch
from verus_agent.models.devices import Device, Team
from verus_agent.models.evaluation import auc
from verus_agent.models.learner import Learner
from verus_agent.models.model import ProofModel
from verus_agent.models.network import Network, value
from verus_agent.models.packing import Row
from verus_agent.models.prompts import Ask, Prompt
from verus_agent.models.recipe import Manifest, Recipe
from verus_agent.models.sampling import Sampler
from verus_agent.models.storage import load_base
from verus_agent.models.training import Training
from verus_agent.verus_adapter.errors import ToolError

torch.set_num_threads(1)
CPU = Device(torch.device("cpu"), torch.float32)
GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
SETTINGS = {"batch_size": 6, "learning_rate": 0.01, "rank": 4, "prompt_tokens": 160, "held_out": 0.2}
EXAMPLES = random_models.examples()
PROMPTS = [example.prompt for example in EXAMPLES if example.answer][::16]
GOALS = [example.prompt for example in EXAMPLES if not example.answer]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=GPU)])
def device(request):
    return CPU if request.param == "cpu" else Device.choose("fp32")


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return Recipe(random_models.saved("tiny", CPU, tmp_path_factory.mktemp("base")), **SETTINGS)


@pytest.fixture(scope="module")
def trained(recipe, tmp_path_factory):
    training = Training(EXAMPLES, recipe, out := tmp_path_factory.mktemp("trained"), CPU)
    assert training.run(12)
    return training, out


def untrained(shape, device):
    network = Network(random_models.language_model(shape, device), device)
    torch.nn.init.normal_(network.head.weight, std=network.head.in_features**-0.5)
    return ProofModel(network, random_models.tokenizer(), Recipe(shape, prompt_tokens=200))


@torch.no_grad()
def plainly(language, head, prompt, answer=()):
    """An answer's log-probability and a prompt's value, by one unbatched call of the model."""
    tokens = torch.tensor([prompt + answer], device=language.device)
    output = language(tokens, output_hidden_states=True)
    chances = output.logits[0, len(prompt) - 1 : -1].float().log_softmax(-1).gather(1, tokens[0, len(prompt) :, None])
    hidden = output.hidden_states[-1][0, len(prompt) - 1].float()
    return chances.sum().item(), value(head(torch.nn.functional.layer_norm(hidden, hidden.shape))).item()


def weights(folder):
    return load_file(folder / "adapter_model.safetensors") | load_file(folder / "value_head.safetensors")


@pytest.mark.parametrize(("shape", "shares"), [("tiny", True), ("absolute", True), ("sliding", False)])
def test_batched_samples_values_and_losses_equal_the_plain_models(device, shape, shares):
    model = untrained(shape, device)
    network, plain = model.network, (model.network.language, model.network.head)
    assert network.takes_masks == shares
    expected = [plainly(*plain, model.encoder.prompt(goal))[1] for goal in GOALS]
    assert model.values(GOALS * 2) == pytest.approx(expected * 2, abs=1e-4) and max(expected) - min(expected) > 0.01

    batch = [model.encoder.example(example) for example in (*EXAMPLES[::25], *EXAMPLES[:9])]
    expected = [-plainly(*plain, example.prompt, example.answer)[0] for example in batch]
    assert network.measure(Batcher.on(device), batch)[:, 0].tolist() == pytest.approx(expected, rel=1e-4)
    assert 0 in expected

    def often_ends(_, __, logits):  # so that answers, and whole prompts, finish at different times
        logits[..., model.encoder.end] += 6

    network.language.get_output_embeddings().register_forward_hook(often_ends)
    prompts = list(map(model.encoder.prompt, PROMPTS))
    drawn = Sampler(network, model.encoder.end, 4, 10, 0.8, torch.Generator(device.place).manual_seed(0)).draw(prompts)
    assert len({max(len(tokens) for tokens, _ in answers) for answers in drawn}) > 1
    for prompt, answers in zip(prompts, drawn, strict=True):
        expected = [plainly(*plain, prompt, tokens)[0] for tokens, _ in answers]
        assert len(answers) == 4 and [score for _, score in answers] == pytest.approx(expected, abs=2e-3)


def test_samples_follow_the_distribution_and_the_seed_and_read_each_prompt_once(device):
    model, passes = untrained("tiny", device), []
    embedding = model.network.language.get_input_embeddings()
    embedding.register_forward_pre_hook(lambda _, inputs: passes.append(inputs[0].numel()))
    [many] = model.sample(PROMPTS[:1], 4000, max_tokens=1)
    share = sum(sample == many[0] for sample in many) / len(many)
    assert share == pytest.approx(math.exp(many[0].log_probability), abs=0.012) and share > 0.012
    passes.clear()
    first = model.sample(PROMPTS[:1], 5, max_tokens=3)
    assert passes == [len(model.encoder.prompt(PROMPTS[0])), 5, 5]
    assert first == model.sample(PROMPTS[:1], 5, max_tokens=3) != model.sample(PROMPTS[:1], 5, max_tokens=3, seed=1)
    assert len({sample.text for sample in model.sample(PROMPTS[:1], 3, temperature=0, max_tokens=4)[0]}) == 1
    passes.clear()
    model.values(GOALS)
    assert sum(passes) < 0.9 * sum(len(model.encoder.prompt(goal)) for goal in set(GOALS))


def test_a_goal_beyond_the_window_is_passed_over_and_special_tokens_stay_text():
    model, long = untrained("absolute", CPU), Prompt(Ask.DECOMPOSE, ('s == "<|end|>"',) * 200)
    assert model.encoder.end not in model.encoder.prompt(long)
    assert [len(drawn) for drawn in model.sample([long, PROMPTS[0]], 2, max_tokens=2)] == [0, 2]
    assert (model.values([long]), model.values([]), model.sample([], 2)) == ([0.5], [], [])


def test_training_learns_and_the_adapter_loads_with_plain_peft(trained):
    training, out = trained
    manifest = Manifest.read(out)
    assert manifest.after.step_loss < manifest.before.step_loss and manifest.after.size_loss < manifest.before.size_loss
    assert {path.suffix for path in out.glob("[!.]*")} == {".json", ".safetensors", ".md"}
    assert (out / "adapter_model.safetensors").stat().st_mode == (out / "README.md").stat().st_mode
    assert not json.loads((out / "adapter_config.json").read_text())["modules_to_save"]
    assert f"{manifest.after.step_loss:.3f}" in (out / "README.md").read_text()
    plain, ours = peft.AutoPeftModelForCausalLM.from_pretrained(out), ProofModel.load(out, CPU)
    example = ours.encoder.example(next(example for example in EXAMPLES if example.answer))
    score, worth = plainly(plain, training.network.head, example.prompt, example.answer)
    for network in (training.network, ours.network):
        loss, _, valued = network.losses([Row.of(example)])
        assert (-loss.item(), valued.item()) == pytest.approx((score, worth), rel=1e-4)
    with plain.disable_adapter():
        assert plainly(plain, training.network.head, example.prompt, example.answer)[0] != pytest.approx(score, abs=1)


def test_mixed_precision_trains_fp32_weights_on_a_bf16_model(recipe, trained, tmp_path):
    half = Device(CPU.place, torch.bfloat16)
    training = Training(EXAMPLES, recipe, tmp_path, half)
    assert training.run(2) and {weight.dtype for weight in weights(tmp_path).values()} == {torch.float32}
    assert training.manifest.before.step_loss == pytest.approx(trained[0].manifest.before.step_loss, rel=0.01)
    ours, exact = (ProofModel.load(trained[1], device) for device in (half, CPU))
    assert ours.network.language.dtype == torch.bfloat16 and len(ours.sample(PROMPTS[:2], 2, max_tokens=3)[1]) == 2
    assert ours.values(GOALS[:9]) == pytest.approx(exact.values(GOALS[:9]), abs=0.03)


def test_a_resumed_run_equals_an_uninterrupted_one(device, tmp_path):
    base = random_models.saved("absolute", CPU, tmp_path / "base")  # it has dropout
    recipe, done = Recipe(base, max_examples=15, **SETTINGS), []

    def run(name, **how):
        return Training(EXAMPLES, recipe, tmp_path / name, device).run(8, 2, **how)

    def crash(stepped):
        done.append(stepped.step)
        if len(done) == 3:
            raise InterruptedError

    assert run("whole")
    with pytest.raises(InterruptedError):
        run("parts", report=crash)
    assert not run("parts", report=crash, stopping=lambda: done[-1] == 5)
    assert run("parts", report=crash) and done == [1, 2, 3, 3, 4, 5, 6, 7, 8]
    noise = 1e-3 * device.is_gpu  # its kernels add in no fixed order
    torch.testing.assert_close(weights(tmp_path / "parts"), weights(tmp_path / "whole"), rtol=0, atol=noise)
    assert device.is_gpu or Manifest.read(tmp_path / "parts") == Manifest.read(tmp_path / "whole")


def test_nothing_is_written_over(recipe, trained, tmp_path):
    out = trained[1]
    before = {path: path.read_bytes() for path in out.iterdir()}
    (tmp_path / "README.md").write_text("mine")
    for message, examples, changes, folder, steps in [
        ("is not empty", EXAMPLES, {}, tmp_path, 12),
        ("cannot use", EXAMPLES, {}, tmp_path / "README.md", 12),
        ("with --batch-size 6", EXAMPLES, {"batch_size": 7}, out, 12),
        ("other data", EXAMPLES[:-9], {}, out, 12),
        ("already at step 12", EXAMPLES, {}, out, 11),
        ("every example is too long", EXAMPLES, {"prompt_tokens": 1}, tmp_path / "new", 1),
    ]:
        with pytest.raises(ToolError, match=message):
            Training(examples, msgspec.structs.replace(recipe, **changes), folder, CPU).run(steps)
    with checkpoints.held(out), pytest.raises(ToolError, match="another run"):
        Training(EXAMPLES, recipe, out, CPU).run(13)
    assert before == {path: path.read_bytes() for path in out.iterdir()}
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


# torchrun's store listens on every interface, so where the system allows it there is none but loopback.
LOOPBACK = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
os.execv(sys.argv[1], sys.argv[1:])
"""


def test_two_processes_under_torchrun_train_the_same_model_as_one(recipe, trained, tmp_path):
    alone = ["unshare", "-rn", sys.executable, "-c", LOOPBACK]
    is_allowed = shutil.which("unshare") and not subprocess.run([*alone, sys.executable, "-V"]).returncode
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    launch += ["--master-addr=127.0.0.1", f"--master-port={port}", "--local-addr=127.0.0.1"]
    options = [f"--{key.replace('_', '-')}={setting}" for key, setting in SETTINGS.items()]
    command = [COMMAND, "train", random_models.TRACES, "--base", recipe.base, "--out", tmp_path, "--steps=12", *options]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    finished = subprocess.run(
        [*alone * bool(is_allowed), *launch, *command], capture_output=True, text=True, env=env, timeout=300
    )
    assert (finished.returncode, finished.stdout.count("after 12 steps")) == (0, 1), finished.stderr
    torch.testing.assert_close(weights(tmp_path), weights(trained[1]), atol=1e-3, rtol=0)
    assert Manifest.read(tmp_path).table() == Manifest.read(trained[1]).table()


def test_examples_that_share_a_row_give_the_gradient_that_they_give_apart(device):
    def trained_on(widest):
        model, read = untrained("tiny", device), []
        model.network.adapt(4, 0, checkpointing=True)
        model.network.widest = widest
        model.network.language.get_input_embeddings().register_forward_pre_hook(lambda _, x: read.append(x[0].numel()))
        batch = [model.encoder.example(example) for example in EXAMPLES[:16]]
        Learner(model.network, Team(), batch, len(batch)).step(batch, 0)
        return torch.cat([parameter.grad.flatten() for parameter in model.network.trained().values()]), sum(read)

    (together, few), (apart, many) = trained_on(1024), trained_on(0)
    torch.testing.assert_close(together, apart, atol=1e-5, rtol=1e-3)
    assert few < many


def test_a_batch_that_runs_out_of_memory_is_split(device):
    def results(room):
        model, refused = untrained("tiny", device), []

        def take(tensor):
            if tensor.shape[0] * tensor.shape[1] > room:
                refused.append(torch.is_grad_enabled())
                torch.empty(1 << 60, dtype=torch.uint8, device=device.place)

        def late(_, inputs):  # in training, fail half-way through the backward pass
            inputs[0].register_hook(take) if inputs[0].requires_grad else take(inputs[0])

        model.network.language.model.layers[1].mlp.register_forward_pre_hook(late)
        values = model.values(GOALS[:20])
        greedy = [drawn[0].log_probability for drawn in model.sample(PROMPTS, 2, temperature=0, max_tokens=3)]
        model.network.adapt(4, 0, checkpointing=False)
        batch = [model.encoder.example(example) for example in EXAMPLES[::20]]
        loss = Learner(model.network, Team(), batch, len(batch)).step(batch, 0)
        gradient = torch.cat([parameter.grad.flatten() for parameter in model.network.trained().values()])
        return [*values, *greedy, loss, *gradient.tolist()], len(refused)

    (whole, none), (parts, some) = results(math.inf), results(400)
    assert none == 0 and some >= 3 and parts == pytest.approx(whole, abs=1e-4)
    with pytest.raises(ToolError, match="out of memory on one sequence"):
        results(10)
    with pytest.raises(RuntimeError, match="size"):
        Batcher(9).map(lambda _: torch.ones(2) @ torch.ones(3), ["a", "b"], len)


def test_no_code_and_no_pickle_of_a_model_is_loaded(recipe, trained, tmp_path):
    def variant(name, file="config.json", **changes):
        folder = Path(shutil.copytree(recipe.base, tmp_path / name))
        (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | changes))
        for code in ("own.py", "custom_generate/generate.py"):
            (folder / code).parent.mkdir(exist_ok=True)
            (folder / code).write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        return folder

    def pickled(folder, old, new):
        torch.save(load_file(folder / old), folder / new)
        (folder / old).unlink()
        return folder

    own = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    load_base(str(variant("optional", auto_map=own, attn_implementation="someone/kernel")), CPU)
    load_base(str(variant("tokenizer", "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.T", "own.T"]})), CPU)
    named = variant("named", transformers_weights="adapter_model.bin")
    for folder, message in [
        (variant("needed", model_type="own", auto_map=own), "needs its own code"),
        (pickled(variant("pickle"), "model.safetensors", "pytorch_model.bin"), "model.safetensors"),
        (pickled(named, "model.safetensors", "adapter_model.bin"), "not safetensors"),
        (trained[1], "it is an adapter"),
        (tmp_path / "absent", "no such folder"),
    ]:
        with pytest.raises(ToolError, match=message):
            load_base(str(folder), CPU)
    adapter = Path(shutil.copytree(trained[1], tmp_path / "adapter"))
    with pytest.raises(ToolError, match=r"no adapter_model\.safetensors"):
        ProofModel.load(pickled(adapter, "adapter_model.safetensors", "adapter_model.bin"), CPU)
    (adapter / "verus_agent.json").write_text('{"format": 2}')
    with pytest.raises(ToolError, match="later verus-agent"):
        ProofModel.load(adapter, CPU)
    assert not (tmp_path / "ran").exists()


def test_batches_metrics_and_defaults():
    lengths = [(n * 37) % 101 for n in range(203)]
    batches = epoch(lengths, range(203), 8, "0")
    assert sorted(place for batch in batches for place in batch) == list(range(203))
    assert batches != epoch(lengths, range(203), 8, "1")
    assert sum(len(batch) * max(lengths[place] for place in batch) for batch in batches) < 1.3 * sum(lengths)
    kin = [place % 50 for place in range(200)]
    assert {len({kin[place] for place in batch}) for batch in epoch(lengths[:200], kin, 8, "0")} == {2}
    assert (auc([3, 2, 2, 1], [True, True, False, False]), auc([1], [True])) == (0.875, None)
    defaults = train_command.make_context("train", ["data", "--base=b", "--out=o"]).params
    assert Recipe(**{key: defaults[key] for key in Recipe.__struct_fields__}) == Recipe("b")


@pytest.mark.parametrize("shape", [pytest.param("qwen2.5-coder-1.5b", marks=GPU)])
def test_a_model_of_the_real_size_trains_and_answers_in_bf16_within_tight_memory(shape, tmp_path):
    device = Device.choose()
    assert (device.is_gpu, device.dtype) == (True, torch.bfloat16)
    recipe = Recipe(random_models.saved(shape, device, tmp_path / "base"), batch_size=64, held_out=0.2)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(6e9 / torch.cuda.get_device_properties(device.place).total_memory)
    try:
        failures = torch.cuda.memory_stats()["num_ooms"]
        assert Training(EXAMPLES, recipe, tmp_path / "out", device).run(6)
        assert torch.cuda.memory_stats()["num_ooms"] > failures
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    manifest, model = Manifest.read(tmp_path / "out"), ProofModel.load(tmp_path / "out")
    assert manifest.after.step_loss < manifest.before.step_loss
    plain, prompts = (model.network.language, model.network.head), list(map(model.encoder.prompt, PROMPTS))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        values = model.values(GOALS)
        drawn = Sampler(model.network, model.encoder.end, 2, 8, 1, torch.Generator(device.place)).draw(prompts)
    kernels = {event.key for event in profile.key_averages() if "_scaled_dot_product" in event.key}
    assert kernels and not any("math" in kernel for kernel in kernels)
    assert values == pytest.approx([plainly(*plain, model.encoder.prompt(goal))[1] for goal in GOALS], abs=0.03)
    expected = [
        plainly(*plain, p, tokens)[0] for p, answers in zip(prompts, drawn, strict=True) for tokens, _ in answers
    ]
    assert [score for answers in drawn for _, score in answers] == pytest.approx(expected, rel=0.02)


@pytest.mark.verus
def test_prove_loads_a_model_when_the_tactics_stall_and_outlives_a_broken_one(trained, tmp_path):
    text = "uninterp spec fn opens() -> bool; proof fn unlock() ensures opens() {}"
    root, options = write(tmp_path, {"lock.rs": in_verus(FILL + text)}), {"max_runs": 4, "max_expansions": 1}
    broken = shutil.copytree(trained[1], tmp_path / "broken")
    (broken / "adapter_model.safetensors").write_bytes(b"cut short")
    result = verus_agent.prove(root, model=broken, **options)
    assert [function.status for function in result.crates[0].functions] == ["proved", "failed"]
    assert "cannot load the model" in result.spent[0].stopped
    [spent] = verus_agent.prove(root, model=trained[1], **options).spent
    assert spent.prompts and spent.answer_tokens and not spent.stopped
