"""verus-agent as users get it. benchmarks/installs.py does the same with fresh environments, and from a git URL."""

import os
import subprocess
import sys
import sysconfig
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder
from support import TESTS, cli, write


@pytest.mark.verus
def test_the_wheel_alone_proves_an_example(tmp_path):
    built = next(WheelBuilder(str(TESTS.parent)).build(directory=str(tmp_path), versions=["standard"]))
    with zipfile.ZipFile(built) as wheel:
        wheel.extractall(tmp_path / "site")
        assert {name.partition("/")[0].partition("-")[0] for name in wheel.namelist()} == {"verus_agent"}
        assert "verus_agent/cli/page.css" in wheel.namelist()
    # Without `site`, the link from the environment to the checkout is not followed.
    path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")])
    command = [sys.executable, "-S", "-c", "from verus_agent.cli.main import main; main()", "doctor"]
    finished = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert [line.partition(":")[0] for line in finished.stdout.splitlines()] == ["ok"] * 6
    assert "ok: proved an example" in finished.stdout


@pytest.mark.verus
def test_doctor_names_the_broken_link(tmp_path):
    write(tmp_path, {"Cargo.toml": '[dependencies]\nvstd = "=0.0.0-2026-05-31-0205"', "file": ""})
    write(tmp_path, {"z3": "#!/bin/sh\necho 'Z3 version 1.0.0 - 64 bit'"}).chmod(0o755)
    broken = {"CARGO": "absent", "XDG_CACHE_HOME": str(tmp_path / "file"), "VERUS_Z3_PATH": str(tmp_path / "z3")}
    finished = cli("doctor", cwd=tmp_path, env=broken)
    assert finished.returncode == 2
    for message in (
        "warning: cargo crates need cargo",
        "warning: the vstd of the crate here was made for Verus 0.2026.05.31.5dd6d83",
        "warning: nothing can be cached",
        "error: Verus stopped without a result",
    ):
        assert message in finished.stdout
    finished = cli("doctor", "--verus", "nowhere")
    assert (finished.returncode, finished.stdout.splitlines()[-1]) == (
        2,
        "error: --verus names nowhere, which is not a program",
    )
