"""Cargo's manners. Every test that builds vstd is here, since each process that runs one builds it anew."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from support import EXAMPLES, FILL, FILLED, VERUS, cli, in_verus, write

import verus_agent
from verus_agent.cli.call import Call
from verus_agent.cli.request import Request
from verus_agent.verus_adapter.cache import Cache
from verus_agent.verus_adapter.cargo import CargoOptions
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.flags import not_plain
from verus_agent.verus_adapter.locate import locate
from verus_agent.verus_adapter.verified import State

pytestmark = pytest.mark.xdist_group("cargo")
needs_cargo = pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")


def package(name, more="", verify="true"):
    return (
        f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\nmetadata.verus.verify = {verify}\n{more}\n'
    )


def workspace(folder, shared="", own=""):
    """It has no dependencies, so nothing is fetched or built."""
    tool = '[[bin]]\nname = "tool"\npath = "tool.rs"\nrequired-features = ["inner"]'
    files = {
        "Cargo.toml": f'[workspace]\nmembers = ["*-*"]\nresolver = "2"\n[workspace.metadata.verus-agent]\n{shared}',
        "my-app/Cargo.toml": package("my-app", f'[features]\nouter = ["inner"]\ninner = []\n{tool}'),
        "my-base/Cargo.toml": package("my-base", f"[package.metadata.verus-agent]\n{own}"),
        "no-proofs/Cargo.toml": package("no-proofs", verify="false"),
    }
    write(folder, files | {f"{name}/src/lib.rs": "" for name in ("my-app", "my-base", "no-proofs")})
    write(folder, {"my-app/tool.rs": ""})


@needs_cargo
@pytest.mark.parametrize(
    ("start", "options", "expected"),
    [
        (".", {}, ["my-app", "my-base"]),
        ("my-base", {}, ["my-base"]),
        ("my-base", {"workspace": True, "exclude": ("*-base",)}, ["my-app"]),
        (".", {"packages": ("my-base",)}, ["my-base"]),
        (".", {"features": ("outer",)}, ["my-app outer", "my-app outer", "my-base"]),
        ("my-app", {"features": ("my-app/inner, outer",)}, ["my-app inner outer"] * 2),
        ("my-app", {"all_features": True}, ["my-app"] * 2),
        (".", {"packages": ("absent",)}, "there is no package `absent`"),
        (".", {"packages": ("no-proofs",)}, "lacks `verify = true`"),
        ("my-base", {"features": ("outer",)}, "there is no feature `outer` in my-base"),
    ],
)
async def test_packages_and_features_are_chosen_as_cargo_does(tmp_path, start, options, expected):
    workspace(tmp_path)
    if isinstance(expected, str):
        with pytest.raises(ToolError, match=expected):
            await locate(tmp_path / start, CargoOptions(**options))
    else:
        targets = [found.cargo_target for found in await locate(tmp_path / start, CargoOptions(**options))]
        assert sorted(" ".join([target.package, *target.options.features]) for target in targets) == expected


@needs_cargo
async def test_the_request_overrides_the_package_which_overrides_the_workspace(tmp_path):
    shared = 'timeout = 7\nflags = ["--rlimit", "20", "--cfg=a"]\nfeatures = ["inner"]'
    workspace(tmp_path, shared, 'timeout = 9\nskip = ["hard", "slow::*"]')
    write(tmp_path, {"my-base/src/lib.rs": "fn hard() {} fn diehard() {} mod slow { fn a() {} }"})
    app, _, base = sorted(await locate(tmp_path), key=lambda found: found.root)
    plain, given = Call(Request(tmp_path)), Call(Request(tmp_path, max_runs=3, flags=["--rlimit=5", "--cfg", "b"]))
    assert [plain.settings(app).timeout, plain.settings(base).timeout, given.settings(base).timeout] == [7, 9, None]
    assert given.flags(base) == ("--cfg=a", "--rlimit=5", "--cfg", "b")
    assert (app.cargo_target.options.features, base.cargo_target.options.features) == (("inner",), ())
    assert [target.name for target in base.read().targets if plain.settings(base).wants(target)] == ["diehard"]
    assert Call(Request(tmp_path, functions=["hard"])).settings(base).wants(base.read().targets[0])


@needs_cargo
@pytest.mark.parametrize(
    ("own", "message"),
    [
        ('verus = "./mine"', "unknown field `verus`"),
        ('flags = ["-C", "linker=./mine"]', "may not give the Verus flag `-C`"),
        ("timeout = 0", r"> 0.* at `\$.timeout`"),
        ('features = ["absent"]', "the feature `absent`, which does not exist"),
    ],
)
async def test_bad_settings_are_refused(tmp_path, own, message):
    workspace(tmp_path, own=own)
    with pytest.raises(ToolError, match=message):
        await locate(tmp_path)


@pytest.mark.parametrize(
    "flags", ["--extern m=./m.so", "@more", "-V cvc5", "--cfg @more", "--smt-option trace_file_name=x", "--rlimit"]
)
def test_no_plain_flag_names_a_file_or_a_program(flags):
    plain = ["--rlimit", "20", '--cfg=feature="a"', "-V", "spinoff-all", "--smt-option", "smt.random_seed=7"]
    assert (not_plain(plain), bool(not_plain([*plain, *flags.split()]))) == (None, True)


@pytest.mark.cargo
def test_the_example_crate(tmp_path, cargo_env):
    crate = shutil.copytree(EXAMPLES / "ledger", tmp_path / "ledger", ignore=shutil.ignore_patterns("target"))
    finished = cli("prove", crate, env=cargo_env)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    proved = {path: path.read_bytes() for path in crate.glob("src/*.rs")}
    for command in ([VERUS.cargo_verus, "focus"], ["cargo", "build"]):
        built = subprocess.run(command, cwd=crate, env=os.environ | cargo_env, capture_output=True, text=True)
        assert built.returncode == 0, built.stderr
    assert cli("prove", crate, env=cargo_env).returncode == 0
    assert proved == {path: path.read_bytes() for path in proved}


@pytest.mark.cargo
def test_a_workspace_is_proved_member_by_member(tmp_path, cargo_env):
    manifest = (EXAMPLES / "ledger/Cargo.toml").read_text().replace("[workspace]", "")
    app = FILL.replace("    cells\n}", "    base::fill(1);\n    cells\n}") + "\nfn main() {\n}"
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["app", "base"]\nresolver = "2"\n',
        "app/Cargo.toml": manifest.replace("ledger", "app").replace("vstd =", 'base.path = "../base"\nvstd ='),
        "app/src/main.rs": in_verus(app),
        "base/Cargo.toml": manifest.replace("ledger", "base"),
        "base/src/lib.rs": in_verus(FILL.replace("fn ", "pub fn ")),
    }
    write(tmp_path, files)
    preview = cli("prove", "--diff", ".", cwd=tmp_path, env=cargo_env)
    assert (preview.returncode, preview.stdout.count("+++ ")) == (1, 2), preview.stderr
    assert cli("prove", tmp_path, env=cargo_env).returncode == 0
    assert (tmp_path / "base/src/lib.rs").read_text() == in_verus(FILLED.replace("fn ", "pub fn "))
    assert "decreases n - i" in (tmp_path / "app/src/main.rs").read_text()


BUILD = """fn main() {
    println!("cargo::rerun-if-changed=limit.txt");
    println!("cargo::rerun-if-env-changed=BROKEN");
    let limit = std::env::var("BROKEN").unwrap_or(std::fs::read_to_string("limit.txt").unwrap());
    let text = format!("verus! {{ spec fn limit() -> int {{ {limit} }} }}");
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/limit.rs", text).unwrap();
}
"""


@pytest.mark.cargo
def test_features_build_scripts_and_path_dependencies_reach_verus_and_the_cache(tmp_path, cargo_env, monkeypatch):
    manifest = (EXAMPLES / "ledger/Cargo.toml").read_text()
    claims = (
        'proof fn sum() ensures limit() + base::one() == 2 {}\n#[cfg(feature = "odd")] proof fn odd() ensures false {}'
    )
    files = {
        "user/Cargo.toml": manifest.replace("ledger", "user").replace("vstd =", 'base.path = "../base"\nvstd =')
        + '[features]\nodd = []\n[package.metadata.verus-agent]\nskip = ["sum", "odd"]\nflags = ["--rlimit", "5"]\n',
        "user/build.rs": BUILD,
        "user/limit.txt": "1",
        "user/src/lib.rs": 'include!(concat!(env!("OUT_DIR"), "/limit.rs"));\n' + in_verus(claims),
        "base/Cargo.toml": manifest.replace("ledger", "base"),
        "base/src/lib.rs": in_verus("pub open spec fn one() -> int { 1 }"),
    }
    write(tmp_path, files)
    monkeypatch.setenv(*next(iter(cargo_env.items())))
    monkeypatch.chdir(tmp_path / "user/src")

    def run(**options):
        [crate] = verus_agent.prove(**options).crates
        return crate.status, crate.cached

    assert [run(), run()] == [("verified", False), ("verified", True)]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["cargo", "verus-agent", "-F", "odd", "--frozen", "--output-format=concise"]
    odd = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert (odd.returncode, "not attempted for `odd`" in odd.stdout) == (1, True), odd.stderr
    [[state]] = [msgspec.json.decode(path.read_bytes(), type=list[State]) for _, _, path in Cache().entries()]
    with monkeypatch.context() as patch:
        patch.setenv("BROKEN", "2")
        assert not state.holds()
    assert state.holds()
    assert {str(tmp_path / name) for name in files} <= {*state.files, *state.sources}
    write(tmp_path, {"base/src/lib.rs": in_verus("pub open spec fn one() -> int { 2 }")})
    assert run() == ("unproved", False)
    write(tmp_path, {"user/limit.txt": "0", "user/build.rs": BUILD.replace("cargo::rerun", "no directive")})
    assert [run(), run()] == [("verified", False)] * 2
