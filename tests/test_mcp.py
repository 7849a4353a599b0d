import json
import os
import signal
import subprocess

import pytest
from mcp import Client, StdioServerParameters
from support import COMMAND, FILL, FILLED, cli, in_verus, write
from test_since import commit

from verus_agent.cli.mcp_tools import Audit, Context, Lemmas, Prove
from verus_agent.verus_adapter.confinement import Folder
from verus_agent.verus_adapter.errors import ToolError

SECRET = in_verus("pub proof fn secret() ensures true { }")
PACKAGE = '[package]\nname = "a"\nversion = "0.1.0"\n[package.metadata.verus]\nverify = true\n'


@pytest.mark.verus
async def test_the_official_client_proves_audits_and_searches(tmp_path):
    root = tmp_path / "project/src/lib.rs"
    commit(tmp_path, {"project/src/lib.rs": in_verus(FILL), "outside.rs": SECRET})
    write(tmp_path, {"outside.rs": SECRET.replace("true", "false")})
    server = StdioServerParameters(command=COMMAND, args=["mcp", "project"], cwd=tmp_path, env=dict(os.environ))
    async with Client(server) as client:
        progress = []

        async def note(_step, _total, message):
            progress.append(message)

        async def call(name, **arguments):
            result = await client.call_tool(name, {"seconds": 600} | arguments, progress_callback=note)
            return result.is_error, result.content[0].text

        tools = (await client.list_tools()).tools
        assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
            "prove": False,
            "shrink": False,
            "lemmas": True,
            "audit": True,
        }
        assert tools[2].input_schema["required"] == ["query"]

        failed, text = await call("prove", path="src/lib.rs", functions=["fill"], flags=["--rlimit", "20"])
        assert (failed, text.splitlines()[0], root.read_text()) == (
            False,
            "proved: fill  src/lib.rs:5:1",
            in_verus(FILLED),
        )
        assert "+++ b/src/lib.rs" in text
        assert "everything verifies" in text
        assert progress

        failed, text = await call("audit")
        assert (failed, text.splitlines()[-1].partition(":")[0], "secret" in text) == (False, "accepted", False)
        failed, text = await call("lemmas", query="lemma_mul_is_commutative", limit=1)
        assert (failed, text.splitlines()[0]) == (False, "vstd::arithmetic::mul::lemma_mul_is_commutative")

        for name, arguments, message in [
            ("prove", {"path": "../outside.rs"}, "leads outside"),
            ("prove", {"verus": "/bin/true"}, "unknown field `verus`"),
            ("prove", {"functions": ["absent"]}, "no function named `absent`"),
            ("audit", {"seconds": 0.001}, "did not end in 0.001 s"),
            ("shell", {}, "there is no tool"),
        ]:
            failed, text = await call(name, **arguments)
            assert (failed, message in text) == (True, True), text


def test_the_server_ends_on_a_signal_while_it_waits_for_input(tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([COMMAND, "mcp"], cwd=tmp_path, text=True, **pipes) as server:
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
            file=server.stdin,
            flush=True,
        )
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "verus-agent"
        server.terminate()
        assert (server.wait(60), server.stderr.read()) == (128 + signal.SIGTERM, "")
    assert "too wide to serve" in cli("mcp", cwd=tmp_path, env={"HOME": str(tmp_path)}).stderr


def context(folder):
    return Context(Folder(folder), "no Verus may run", 1, (), print, 0)


def layout(tmp_path, files):
    """`OUT` stands for a folder beside the served one. A text that begins with `->` makes a link."""
    write(tmp_path, {"out/lib.rs": SECRET, "out/Cargo.toml": "secret", "served/.keep": ""})
    for name, text in files.items():
        path = write(tmp_path / "served", {name: text.replace("OUT", str(tmp_path / "out"))})
        if text.startswith("->"):
            path.unlink()
            path.symlink_to(text[2:])
    return tmp_path / "served"


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("../out/lib.rs", {}),
        ("OUT/lib.rs", {}),
        ("a.rs", {"a.rs": "->../out/lib.rs"}),
        ("link/lib.rs", {"link": "->../out"}),
        ("lib.rs", {"lib.rs": "mod a;", "a.rs": "->../out/lib.rs"}),
        ("lib.rs", {"lib.rs": '#[path = "../out/lib.rs"] mod a;'}),
        ("lib.rs", {"lib.rs": '#[path = "OUT/lib.rs"] mod a;'}),
        ("lib.rs", {"lib.rs": 'fn f() { #[cfg_attr(all(), path = "../absent.rs")] mod a; }'}),
        ("lib.rs", {"lib.rs": r'#[path = "\x2e./out/lib.rs"] mod a;'}),
        ("lib.rs", {"lib.rs": "macro_rules! m { ($p:literal) => { #[path = $p] mod a; } }"}),
        ("lib.rs", {"lib.rs": 'const A: &str = include_str!("OUT/lib.rs");'}),
        ("lib.rs", {"lib.rs": 'include!(concat!(env!("HOME"), "/lib.rs"));'}),
        ("lib.rs", {"lib.rs": "use std::include_str as text;"}),
        ("lib.rs", {"lib.rs": 'include!("a.in");', "a.in": 'include!("OUT/lib.rs");'}),
        ("mod.rs", {"mod.rs": "", "../lib.rs": "mod served;"}),
        (".", {"Cargo.toml": "->../out/Cargo.toml"}),
        (".", {"Cargo.toml": PACKAGE + '[lib]\npath = "../out/lib.rs"'}),
        (".", {"Cargo.toml": '[workspace]\nmembers = ["../o*"]'}),
        (".", {"Cargo.toml": '[dependencies]\nb.path = "b"', "b/Cargo.toml": '[patch.x]\nc.path = "OUT"'}),
        pytest.param(
            ".",
            {"Cargo.toml": PACKAGE, "src/lib.rs": "", "../Cargo.toml": '[workspace]\nmembers = ["served"]'},
            marks=pytest.mark.verus,
        ),
    ],
)
async def test_nothing_outside_the_folder_is_reached(tmp_path, path, files):
    folder, path = layout(tmp_path, files), path.replace("OUT", str(tmp_path / "out"))
    for tool in (Prove(path=path), Lemmas(query="secret", path=path)):
        with pytest.raises(ToolError, match=r"outside .*served, the folder that this server was given"):
            await tool.run(context(folder))


async def test_an_audit_stays_in_the_folder_too(tmp_path):
    commit(tmp_path, {"served/lib.rs": in_verus(""), "out/lib.rs": SECRET})
    for files in ({"lib.rs": '#[path = "../out/lib.rs"] mod a;' + in_verus("")}, {"lib.rs": "->../out/lib.rs"}):
        with pytest.raises(ToolError, match="leads outside"):
            await Audit().run(context(layout(tmp_path, files)))


@pytest.mark.parametrize(
    "flags", [["--import", "a=b"], ["@arguments"], ["--extern=a=b"], ["-Clinker=x"], ["--cfg", "@a"], ["--no-verify"]]
)
async def test_no_flag_names_a_file(tmp_path, flags):
    for tool in (Prove, Audit):
        with pytest.raises(ToolError, match="is not allowed here"):
            await tool(flags=flags).run(context(tmp_path))


async def test_ordinary_paths_inside_the_folder_are_served(tmp_path):
    text = """
        #[path = "../shared/a.rs"] mod a;
        mod b;
        const TEXT: &str = include_str!("../README");
        include!(concat!(env!("OUT_DIR"), "/made.rs"));
        fn f(include: bool) { let path = "/etc"; }
    """
    write(tmp_path, {"src/lib.rs": text, "shared/a.rs": "", "README": 'the path "'})
    (tmp_path / "src/b.rs").symlink_to("../shared/a.rs")
    folder = Folder(tmp_path)
    assert [found.root for found in await folder.crates(folder.path("shared/../src"))] == [tmp_path / "src/lib.rs"]
