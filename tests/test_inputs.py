"""Files as people save them, modules as people arrange them, and the limits on what is read."""

import os
import subprocess
import sys

import pytest
from support import FILL, FILLED, PROGRAMS, TESTS, cli, in_verus, load, source, write

from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.guard.alignment import check_text
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.syntax import limits
from verus_agent.verus_adapter.syntax.source import Source

SAVED = {
    "clean.rs": lambda text: text,
    "crlf.rs": lambda text: text.replace("\n", "\r\n"),
    "marked.rs": lambda text: "\ufeff" + text,
    "tabs.rs": lambda text: text.replace("    ", "\t"),
    "unended.rs": str.rstrip,
    "accents.rs": lambda text: text.replace("let mut i = 0;", "let mut i = 0; // Zähler ✓ 🦀").replace(
        "fn fill", "/* é */ fn fill"
    ),
    "untidy.rs": lambda text: text.replace("Vec::new();\n", "Vec::new();  \r\n") + "\n\n\x0c",
    "-a dash/and spaces.rs": lambda text: text,
    "größe/zähler.rs": lambda text: text,
    "../elsewhere/real.rs": lambda text: text,
}


@pytest.mark.verus
def test_each_way_to_save_a_file_gives_the_same_proof(tmp_path):
    crate, names = tmp_path / "-my crate", [*list(SAVED)[:-1], "link.rs"]
    root = "".join(f'#[path = "{name}"]\nmod m{number};\n' for number, name in enumerate(names))
    write(crate, {"lib.rs": root} | {name: save(in_verus(FILL)) for name, save in SAVED.items()})
    (crate / "link.rs").symlink_to("../elsewhere/real.rs")
    modes = dict(zip(SAVED, [0o600, 0o755, 0o664, 0o640, 0o666] * 2, strict=True))
    for name, mode in modes.items():
        (crate / name).chmod(mode)
    finished = cli("prove", "./-my crate", "--max-runs=9", "-j1", cwd=tmp_path)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    for name, save in SAVED.items():
        assert (crate / name).read_bytes() == save(in_verus(FILLED)).encode(), name
        assert (crate / name).stat().st_mode & 0o7777 == modes[name], name
    assert ((crate / "link.rs").is_symlink(), (crate / "lib.rs").read_text()) == (True, root)


def twins(on, off):
    return in_verus(f"#[cfg(fast)]{on}\n#[cfg(not(fast))]{off}")


ARRANGED = """
#[path = "../src/detour.rs"] mod detour;
#[cfg_attr(fast, path = "quick.rs")] mod chosen;
#[cfg_attr(fast, path = "quicker")] mod inline { mod inner; }
#[cfg(fast)] #[path = "on.rs"] mod either;
#[cfg(not(fast))] #[path = "off.rs"] mod either;
#[path = "shared.rs"] mod once;
#[path = "shared.rs"] mod again;
#[cfg(never)] mod missing;
#[cfg(never)] mod broken;
mod twins;
"""


@pytest.mark.verus
def test_path_and_cfg_choose_what_is_proved(tmp_path):
    both, fast, slow = (
        ["detour.rs", "shared.rs"],
        ["quick.rs", "quicker/inner.rs", "on.rs"],
        ["chosen.rs", "inline/inner.rs", "off.rs"],
    )
    files = {"lib.rs": ARRANGED, "broken.rs": b"macro_rules! m { \xff", "twins.rs": twins(FILL, FILL)}
    files |= dict.fromkeys(both + fast + slow, in_verus(FILL))
    root = write(tmp_path / "src", files)
    for flags, proved, twin in ([], slow, twins(FILL, FILLED)), (["--cfg", "fast"], fast, twins(FILLED, FILLED)):
        finished = cli("prove", root, "--max-runs=9", "-j1", "--no-cache", "--", *flags)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        files |= dict.fromkeys(both + proved, in_verus(FILLED)) | {"twins.rs": twin}
        for name, text in files.items():
            assert (root.parent / name).read_bytes() == (text if isinstance(text, bytes) else text.encode()), name


def test_a_file_that_two_declarations_share_has_the_submodules_of_both(tmp_path):
    root = '#[cfg(x)] #[path = "a.rs"] mod b; #[cfg(not(x))] mod a; #[path = "lib.rs"] #[cfg(no)] mod circle;'
    crate = load(write(tmp_path, {"lib.rs": root, "a.rs": "mod c;", "c.rs": "", "a/c.rs": ""}))
    assert {str(path.relative_to(tmp_path)) for path in crate.sources} == {"lib.rs", "a.rs", "c.rs", "a/c.rs"}


def test_no_other_file_is_taken_for_one_beyond_a_link(tmp_path):
    write(tmp_path, {"far/src/lib.rs": '#[path = "../x.rs"] mod x;', "far/x.rs": "", "x.rs": ""})
    (tmp_path / "link").symlink_to("far/src")
    with pytest.raises(ToolError, match="leaves a linked folder"):
        load(tmp_path / "link/lib.rs")


def test_a_disabled_file_that_does_not_parse_still_reserves_its_words():
    old, broken = source(in_verus("")), Source(PROGRAMS / "broken.rs", b"fn taken( { macro_rules")

    def add(name):
        new = source(in_verus(f"proof fn {name}() {{}}"))
        return check_text({old.path: old, broken.path: broken}, {new.path: new})

    assert len(add("free")) == 1
    with pytest.raises(Violation, match="new meaning: `taken`"):
        add("taken")


def nested(depth):
    return "const A: u8 =\n" + "(" * depth + ")" * depth + ";"


def test_what_is_beyond_a_limit_is_refused_before_verus_runs(tmp_path):
    write(tmp_path, {"deep.rs": nested(100_000), "large.rs": "", "verus": "#!/bin/sh\ntouch ran"})
    (tmp_path / "verus").chmod(0o755)
    os.truncate(tmp_path / "large.rs", limits.FILE_BYTES + 1)
    for name, message in [
        ("deep.rs", "deep.rs:2:129: brackets nest more than 128 deep"),
        ("large.rs", "large.rs has 8,388,609 bytes, and the limit is 8 MiB"),
    ]:
        finished = cli("prove", name, "--verus", tmp_path / "verus", cwd=tmp_path)
        assert (finished.returncode, message in finished.stderr) == (2, True), finished.stderr
    assert not (tmp_path / "ran").exists()


def test_the_limits_are_where_they_are_said_to_be(tmp_path):
    assert load(write(tmp_path, {"a.rs": nested(limits.BRACKETS)})).parsed
    assert load(write(tmp_path, {"a.rs": "fn f() {}".ljust(limits.FILE_BYTES)})).targets
    write(tmp_path, {f"{n}.rs": f'#[path = "{n + 1}.rs"] mod m;' for n in range(limits.MODULE_FILES + 2)})
    assert len(load(tmp_path / "1.rs").sources) == limits.MODULE_FILES + 1
    write(tmp_path, {"a.rs": nested(limits.BRACKETS + 1), "b.rs": 'const B: &[u8] = include_bytes!("b");', "b": ""})
    os.truncate(tmp_path / "b", limits.INCLUDED_BYTES + 1)
    os.mkfifo(tmp_path / "pipe.rs")
    refusals = {
        "a.rs": "brackets nest",
        "0.rs": "module files nest",
        "b.rs": "256 MiB",
        "pipe.rs": "not a regular file",
    }
    for name, message in refusals.items():
        with pytest.raises(ToolError, match=message):
            load(tmp_path / name)


@pytest.mark.parametrize("link", ["a + ", "!", "a ==> ", "if a {} else "])
def test_a_function_with_too_deep_an_expression_says_so(link):
    shallow, deep = (source(f"fn f() {{ {link * count} {{ a }} }}").functions[0] for count in (100, 1001))
    assert (shallow.unreadable, deep.unreadable) == ("", "an expression nests more than 1000 deep")


def test_what_fuzzing_found():
    assert source("fn f() { a[] }").functions[0].unreadable.startswith("expected one index")
    assert source("fn f() decreases ..").functions[0].signature.specs[0][0].kind == "range"
    old, new = source(in_verus("")), source(in_verus("use"))
    with pytest.raises(Violation):
        check_text({old.path: old}, {new.path: new})


@pytest.mark.skipif(not (TESTS.parent / "benchmarks").is_dir(), reason="needs the benchmarks folder")
def test_a_little_fuzzing():
    command = [sys.executable, TESTS.parent / "benchmarks/fuzz.py", PROGRAMS, "--cases=400"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, "accepted by the guard" in finished.stdout) == (0, True), finished.stdout
