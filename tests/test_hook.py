"""The hook, under real git and real pre-commit."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import FILL, FILLED, TESTS, WRONG, cli, in_verus, write

from verus_agent.cli.changed_crates import crates_of

verus = pytest.mark.verus
PADDING = "".join(f"// line {number}\n" for number in range(8))


def git(*arguments, cwd, check=True):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
    return subprocess.run(command, cwd=cwd, check=check, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def commit(folder):
    return git("commit", "-m", "change", cwd=folder, check=False)


def checkout(folder, files):
    write(folder, files)
    for command in (["init"], ["add", "."], ["commit", "-m", "start"]):
        git(*command, cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def own_git(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def project(tmp_path):
    """Takes our hooks from a git URL. Only their language differs, since installing them would need a registry."""
    name = ".pre-commit-hooks.yaml"
    hooks = checkout(tmp_path / "hooks", {name: (TESTS.parent / name).read_text()})
    ids = [{"id": id, "language": "system"} for id in ("verus-agent", "verus-agent-check")]
    repo = {"repo": hooks.as_uri(), "rev": git("rev-parse", "HEAD", cwd=hooks).stdout.strip(), "hooks": ids}
    folder = checkout(tmp_path / "my project", {".pre-commit-config.yaml": json.dumps({"repos": [repo]})})
    subprocess.run(["pre-commit", "install"], cwd=folder, check=True, capture_output=True)
    return folder


@verus
def test_a_commit_is_stopped_with_the_proof_filled_in_and_unstaged_work_is_kept(project):
    file = write(project, {"src/a.rs": in_verus(FILL) + PADDING, "src/lib.rs": "mod a;\n"})
    git("add", ".", cwd=project)
    file.write_text(in_verus(FILL) + PADDING + "// unstaged\n")
    stopped = commit(project)
    assert (stopped.returncode, "proved `a::fill`" in stopped.stdout) == (1, True), stopped.stdout
    assert file.read_text() == in_verus(FILLED) + PADDING + "// unstaged\n"
    assert git("show", ":src/a.rs", cwd=project).stdout == in_verus(FILL) + PADDING

    # Unstaged work in the loop itself: pre-commit rolls the proof back, and the cache has it.
    conflicting = in_verus(FILL.replace("i < n {", "i < n { // unstaged")) + PADDING
    file.write_text(conflicting)
    stopped = commit(project)
    assert (stopped.returncode, "Rolling back" in stopped.stdout, file.read_text()) == (1, True, conflicting)
    file.write_text(in_verus(FILL) + PADDING)
    assert "(from the cache)" in cli("prove", file).stdout
    git("add", ".", cwd=project)
    assert commit(project).returncode == 0
    assert git("show", "HEAD:src/a.rs", cwd=project).stdout == in_verus(FILLED) + PADDING


@verus
def test_only_the_check_blocks_for_what_is_unproved_and_a_failure_is_remembered(tmp_path):
    text = "proof fn wrong(x: bool) ensures x {}\n" + FILL
    folder = checkout(tmp_path / "project", {"lib.rs": in_verus(text)})
    first, second = (cli("hook", "run", "--skip=fill", "--seconds=300", "lib.rs", cwd=folder) for _ in range(2))
    assert (first.returncode, second.returncode, (folder / "lib.rs").read_text()) == (0, 0, in_verus(text))
    assert "lib.rs:5:33: warning: postcondition not satisfied (no proof found for `wrong`)" in first.stdout
    assert "(not attempted for `fill`)" in first.stdout
    assert "(no proof found by an earlier search for `wrong`)" in second.stdout
    checked = cli("hook", "run", "--check", "lib.rs", cwd=folder)
    assert (checked.returncode, "lib.rs does not verify" in checked.stdout) == (1, True)


@verus
def test_the_plain_hook_checks_what_is_staged_and_is_quick_when_that_verified(tmp_path):
    folder = checkout(tmp_path / "project", {"README": ""})
    assert cli("hook", "install", "--check", cwd=folder).returncode == 0
    file = write(folder, {"a.rs": in_verus(WRONG), "lib.rs": "mod a;\n"})
    git("add", ".", cwd=folder)
    file.write_text(in_verus(FILLED))
    assert cli("hook", "run", "--check", "a.rs", cwd=folder).returncode == 0
    stopped = commit(folder)
    assert (stopped.returncode, "lib.rs does not verify as it is staged" in stopped.stdout) == (1, True)
    assert "cells.len() == n + 1" in stopped.stdout
    git("add", ".", cwd=folder)
    quick = cli("hook", "run", "--staged", cwd=folder, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in quick.stderr.splitlines()}
    assert (quick.returncode, "click" in imported, imported & {"trio", "tree_sitter"}) == (0, True, set())
    assert commit(folder).returncode == 0


def test_installing_never_overwrites_another_hook(tmp_path):
    folder = checkout(tmp_path / "project", {"README": ""})
    hook = write(folder, {".git/hooks/pre-commit": "#!/bin/sh\nmake lint\n"})
    for action in ("install", "uninstall"):
        assert (cli("hook", action, cwd=folder).returncode, hook.read_text()) == (2, "#!/bin/sh\nmake lint\n")
    hook.unlink()
    assert cli("hook", "install", "--no-such", cwd=folder).returncode == 2
    assert [cli("hook", action, cwd=folder).returncode for action in ("install", "install", "uninstall")] == [0, 0, 0]
    git("config", "core.hooksPath", str(tmp_path / "shared"), cwd=folder)
    assert (cli("hook", "install", cwd=folder).returncode, hook.exists()) == (2, False)


def test_without_verus_the_hook_warns_and_the_check_fails_and_neither_downloads(tmp_path):
    write(tmp_path, {"lib.rs": in_verus(FILL)})
    env = {"PATH": str(tmp_path), "VERUS": ""}
    for options, status in (((), 0), (("--check",), 2)):
        finished = cli("hook", "run", *options, "lib.rs", cwd=tmp_path, env=env)
        assert (finished.returncode, "may not download it" in finished.stdout) == (status, True)
    refused = cli("hook", "run", "--flag=-Clinker=./mine", "lib.rs", cwd=tmp_path, env=env)
    assert (refused.returncode, "may not give the Verus flag" in refused.stderr) == (2, True)


async def test_files_are_mapped_to_every_verus_crate_that_holds_them(tmp_path):
    files = {
        "two/lib.rs": "mod both; mod own;",
        "two/main.rs": "mod both;",
        "two/both.rs": in_verus(""),
        "two/own.rs": "",
        "plain/lib.rs": "fn f() {}",
        "odd/top.rs": "mod part;",
        "odd/part.rs": in_verus(""),
    }
    write(tmp_path, files)

    async def roots(*names, given=()):
        crates, _ = await crates_of([tmp_path / name for name in names], [tmp_path / name for name in given])
        return sorted(str(crate.root.relative_to(tmp_path)) for crate in crates)

    assert await roots("two/own.rs", "plain/lib.rs", "deleted.rs") == ["two/lib.rs"]
    assert await roots("two/both.rs") == ["two/lib.rs", "two/main.rs"]
    assert (
        await roots("odd/part.rs", "odd/top.rs") == await roots("odd/part.rs", given=["odd/top.rs"]) == ["odd/top.rs"]
    )
    assert (await crates_of([tmp_path / "two/own.rs"], []))[1] == {tmp_path / "two/both.rs"}
