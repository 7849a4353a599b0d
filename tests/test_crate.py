import os
import sys

import pytest
import trio
from support import load, write

from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.gate import Accepted
from verus_agent.verus_adapter.locate import Located, locate
from verus_agent.verus_adapter.process import execute
from verus_agent.verus_adapter.toolchain import find_verus
from verus_agent.verus_adapter.writeback import write as write_back

MODULES = {
    "src/lib.rs": 'mod a; mod b { mod c; } #[path = "../far/d.rs"] mod d; verus! { mod e; } #[cfg(no)] mod gone;',
    "src/a.rs": 'mod f; const T: &str = include_str!("text.txt");',
    "src/a/f.rs": "fn deep() {}",
    "src/b/c.rs": "",
    "far/d.rs": "mod g;",
    "far/g.rs": "",
    "src/e/mod.rs": "",
    "src/text.txt": "",
    "src/unused.rs": "",
}


def test_modules_are_found_as_rustc_finds_them(tmp_path):
    crate = load(write(tmp_path, MODULES))
    assert {"::".join(s.module): str(s.path.relative_to(tmp_path)) for s in crate.sources.values()} == {
        "": "src/lib.rs",
        "a": "src/a.rs",
        "a::f": "src/a/f.rs",
        "b::c": "src/b/c.rs",
        "d": "far/d.rs",
        "d::g": "far/g.rs",
        "e": "src/e/mod.rs",
    }
    assert list(crate.included) == [tmp_path / "src/text.txt"]
    assert [target.name for target in crate.targets] == ["a::f::deep"]


async def test_a_module_file_stands_for_its_crate(tmp_path):
    root = write(tmp_path, MODULES)
    assert await locate(tmp_path) == [Located(root)]
    assert await locate(tmp_path / "src/a/f.rs") == [Located(root, only=tmp_path / "src/a/f.rs")]
    assert await locate(tmp_path / "src/unused.rs") == [Located(tmp_path / "src/unused.rs")]


@pytest.mark.parametrize("flag", ["--no-verify", "--verify-module=a", "--no-lifetime", "--export"])
async def test_no_flag_weakens_the_gate(tmp_path, flag):
    with pytest.raises(ToolError, match=flag):
        await Located(write(tmp_path, {"a.rs": ""})).open(None, [flag])


def test_verus_is_found_by_flag_then_variable_then_path(tmp_path, monkeypatch):
    for name in ("flag", "variable", "path"):
        write(tmp_path, {f"{name}/verus": ""}).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setenv("VERUS", str(tmp_path / "variable/verus"))
    assert find_verus(str(tmp_path / "flag")).program.parent.name == "flag"
    assert find_verus().program.parent.name == "variable"
    monkeypatch.delenv("VERUS")
    assert find_verus().program.parent.name == "path"
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ToolError, match="Download it from"):
        find_verus()


async def test_a_timeout_kills_grandchildren(tmp_path):
    fifo = tmp_path / "alive"
    os.mkfifo(fifo)
    script = f"import subprocess; subprocess.run(['sleep', '600'], stdout=open({str(fifo)!r}, 'w'))"
    async with trio.open_nursery() as nursery:
        nursery.start_soon(execute, [sys.executable, "-c", script])
        reader = await trio.open_file(fifo)
        nursery.cancel_scope.cancel()
    async with reader:
        assert await reader.read() == ""  # ends only once every writer has gone


def accepted(path):
    return Accepted({path: b"new"}, True, {}, ())


def test_writing_keeps_links_and_modes(tmp_path):
    real, link = write(tmp_path, {"real.rs": "old"}), tmp_path / "link.rs"
    real.chmod(0o640)
    link.symlink_to(real)
    write_back(load(link), accepted(link))
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o640)


def test_an_edit_during_the_search_is_never_lost(tmp_path):
    root = write(tmp_path, {"lib.rs": "mod a;", "a.rs": "old"})
    crate = load(root)
    (tmp_path / "a.rs").write_text("theirs")
    with pytest.raises(ToolError, match=r"a\.rs changed during the search"):
        write_back(crate, accepted(root))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "lib.rs": "mod a;",
        "a.rs": "theirs",
    }


def test_a_read_only_file_is_left_alone(tmp_path):
    root = write(tmp_path, {"lib.rs": "old"})
    root.chmod(0o444)
    with pytest.raises(ToolError, match="read-only"):
        write_back(load(root), accepted(root))
    assert root.read_text() == "old"
