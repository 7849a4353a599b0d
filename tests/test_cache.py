"""The cache: it spares work, and never changes a verdict."""

import os
import time

import pytest
from support import FILL, FILLED, cli, in_verus, load, write

import verus_agent
from verus_agent.agent.memory import Memory
from verus_agent.verus_adapter.budget import Jobs
from verus_agent.verus_adapter.cache import Cache, digest
from verus_agent.verus_adapter.edits import Edit, Piece
from verus_agent.verus_adapter.inputs import Inputs
from verus_agent.verus_adapter.runner import Runner
from verus_agent.verus_adapter.syntax.source import Span
from verus_agent.verus_adapter.toolchain import Verus


def state_of(folder, files, shipped=("verus", "z3", "verus-root"), change=lambda inputs: None):
    """As if Verus had verified these files. Nothing runs."""
    write(folder / "release", dict.fromkeys(shipped, ""))
    for program in (folder / "release").iterdir():
        program.chmod(0o755)
    crate = load(write(folder / "crate", files))
    time.sleep(0.01)
    inputs = Inputs(heard=True)
    change(inputs)
    return inputs.state(Verus(folder / "release/verus"), crate, [])


FILES = {"lib.rs": 'mod a; const T: &str = include_str!("t.txt");', "a.rs": "", "t.txt": ""}


@pytest.mark.parametrize(
    "name", ["crate/a.rs", "crate/t.txt", "crate/a/mod.rs", "Cargo.toml", "release/z3", "release/verus"]
)
def test_a_state_ends_with_any_of_its_files(tmp_path, name):
    state = state_of(tmp_path, FILES)
    assert state.holds()
    write(tmp_path, {name: " "})
    assert not state.holds()


@pytest.mark.parametrize("name", ["VERUS_Z3_PATH", "RUSTFLAGS", "CARGO_BUILD_TARGET", "READ_BY_THE_CRATE"])
def test_a_state_ends_with_any_of_its_variables(tmp_path, monkeypatch, name):
    state = state_of(tmp_path, FILES, change=lambda inputs: inputs.variables.add("READ_BY_THE_CRATE"))
    monkeypatch.setenv("UNRELATED", "1")
    write(tmp_path, {"crate/a.rs": ""})
    assert state.holds()
    monkeypatch.setenv(name, "1")
    assert not state.holds()


def test_what_cannot_be_known_is_not_kept(tmp_path):
    def edit_meanwhile(inputs):
        time.sleep(0.02)
        inputs.read([write(tmp_path, {"table.txt": "new"})])

    assert state_of(tmp_path / "wrapper", FILES, shipped=["verus"]) is None
    assert state_of(tmp_path / "edited", FILES, change=edit_meanwhile) is None
    assert state_of(tmp_path / "gone", FILES, change=lambda inputs: inputs.read([tmp_path / "absent"])) is None
    assert state_of(tmp_path / "silent", FILES, change=lambda inputs: setattr(inputs, "heard", False)) is None


@pytest.mark.verus
def test_a_verified_state_covers_all_that_the_compiler_read(tmp_path, monkeypatch):
    """Verus's second pass sees no ghost code, and so lists neither of these."""
    table = write(tmp_path, {"far away/table.rs": "1u8"})
    items = f"""
        spec fn limit() -> u8 {{ include!("{table}") }}
        spec fn mode() -> Option<&'static str> {{ option_env!("MODE") }}
        proof fn later() {{ admit(); }}
        proof fn both() ensures limit() == 1, mode() is Some {{}}
    """
    file = write(tmp_path, {"crate/lib.rs": in_verus(items)})
    monkeypatch.setenv("MODE", "a secret")

    def run(**options):
        [crate] = verus_agent.prove(file, skip=["both"], **options).crates
        return crate.status, crate.cached, len(crate.placeholders)

    assert [run(), run(), run(no_cache=True)] == [("verified", False, 1), ("verified", True, 1), ("verified", False, 1)]
    assert not any(b"a secret" in path.read_bytes() for _, _, path in Cache().entries())
    assert [run(flags=["-L", str(tmp_path)])[1] for _ in range(2)] == [False, False]
    monkeypatch.delenv("MODE")
    assert run()[:2] == ("unproved", False)
    monkeypatch.setenv("MODE", "a secret")
    assert run()[:2] == ("verified", True)
    table.write_text("2u8")
    assert run()[:2] == ("unproved", False)


@pytest.mark.verus
def test_a_lost_proof_comes_back_through_the_gate(tmp_path):
    def run(text):
        file = write(tmp_path, {"lib.rs": in_verus(text)})
        [crate] = verus_agent.prove(file, no_library=True).crates
        return [(function.status, function.cached) for function in crate.functions], file.read_text()

    other = FILL.replace("fn fill", "fn other")
    assert run(FILL) == ([("proved", False)], in_verus(FILLED))
    assert verus_agent.prove(tmp_path / "lib.rs").crates[0].cached
    assert run(other + FILL) == (
        [("proved", False), ("proved", True)],
        in_verus(FILLED.replace("fill", "other") + FILLED),
    )
    for _, _, path in Cache().entries():
        path.write_text(path.read_text().replace("i <= n", "i <= n && { assume(false); true }"))
    assert run(FILL) == ([("proved", False)], in_verus(FILLED))


def memory_of(folder, text):
    crate = load(write(folder, {"lib.rs": in_verus(text)}))
    return Memory(Cache(), Runner(Verus(folder / "verus"), crate, Jobs(1)), ()), crate.targets[-1]


def test_a_failure_is_remembered_until_its_inputs_change(tmp_path):
    text = "spec fn s() -> int { 1 }\nfn g() ensures true { a(); }\nfn f() { b(); }"
    memory, target = memory_of(tmp_path, text)
    memory.keep_failure(target)
    changes = {"a();": True, "b();": False, "true": False, "1": False}
    for old, remembered in changes.items():
        memory, target = memory_of(tmp_path, text.replace(old, "other()"))
        assert memory.has_failed(target) is remembered


def test_a_remembered_proof_follows_its_function_and_removes_nothing(tmp_path):
    memory, target = memory_of(tmp_path, "fn f() { /* why */ }")
    start, inside = target.function.start, target.function.tokens[-1].start + 1
    memory.keep(
        target, [Edit.insert(target.source, at, Piece(text)) for at, text in [(start, "fn h() {}"), (inside, "P")]]
    )
    memory, moved = memory_of(tmp_path, "// ab\nfn f() { /* why */ }")
    assert [(edit.span.start, edit.pieces[0].text) for edit in memory.proof(moved)] == [
        (start + 6, "fn h() {}"),
        (inside + 6, "P"),
    ]
    memory.keep(moved, [Edit(Span(moved.source.path, inside + 6, inside + 16), (Piece("P"),))])
    assert memory.proof(moved) == []


def test_the_size_is_bounded_and_the_command_clears_only_results():
    cache = Cache(most_bytes=3 * 4096)
    for number in range(5):
        cache.put("proof", digest(number), number)
        os.utime(cache.folder / f"proof-{digest(number)}.json", (number, number))
    assert cache.get("proof", digest(0), int) == 0
    assert cache.get("proof", digest(0), str) is None
    cache.trim()
    assert [cache.get("proof", digest(number), int) for number in range(5)] == [0, None, None, 3, 4]
    assert cache.folder.stat().st_mode & 0o777 == 0o700
    kept = write(cache.folder.parent, {"releases-1/verus": ""})
    assert "3 entries" in cli("cache", "info").stdout
    assert cli("cache", "clear").returncode == 0
    assert (list(cache.entries()), kept.exists()) == ([], True)
