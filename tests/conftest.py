import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from support import VERUS

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    for item in items:
        if VERUS is None and (item.get_closest_marker("verus") or item.get_closest_marker("cargo")):
            item.add_marker(pytest.mark.skip(reason="needs Verus"))


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    if VERUS is None:
        terminalreporter.section("VERUS IS MISSING", sep="!", red=True, bold=True)
        terminalreporter.line(f"{len(skipped)} tests against real Verus were SKIPPED. Put `verus` on PATH to run them.")
    for report in skipped if VERUS else ():
        terminalreporter.line(f"SKIPPED {report.nodeid}: {report.longrepr[2]}", yellow=True)


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    """Shared by the tests of one process, for the index of vstd's lemmas. No test may download Verus."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("VERUS_AGENT_MIRROR", "unusable")
        for name in ("VERUS_AGENT_CACHE", "GITHUB_WORKSPACE"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def own_stores(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("VERUS_AGENT_CACHE", str(tmp_path_factory.mktemp("results")))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
    monkeypatch.delenv("VERUS_AGENT_LIBRARY", raising=False)


@pytest.fixture
def z3():
    """The real Z3 of the z3-solver package, which is the version that Verus ships."""
    return shutil.which("z3", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))


@pytest.fixture(scope="session")
def cargo_env(tmp_path_factory):
    """One target folder, so that vstd is built once."""
    return {"CARGO_TARGET_DIR": str(tmp_path_factory.mktemp("target"))}
