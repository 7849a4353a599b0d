"""What one process costs, with all that it starts."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("verus-agent"))


@dataclass(frozen=True)
class Cost:
    succeeded: bool
    seconds: float
    megabytes: float
    cores: float  # that were busy, on average


def _resident_megabytes(root: int) -> float:
    """From Linux's /proc."""
    try:
        pages = int(Path(f"/proc/{root}/statm").read_text().split()[1])
        children = [
            pid for task in Path(f"/proc/{root}/task").iterdir() for pid in (task / "children").read_text().split()
        ]
    except OSError:
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20 + sum(_resident_megabytes(int(child)) for child in children)


def _busy_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(*command: str | Path, folder: Path | None = None, env: Mapping[str, str] = {}) -> Cost:
    """The cache and the schema library start empty, unless `env` names others. vstd's index is the machine's."""
    with tempfile.TemporaryDirectory() as stores:
        env = {**os.environ, "VERUS_AGENT_CACHE": f"{stores}/cache", "XDG_DATA_HOME": stores, **env}
        started, busy, peak = time.perf_counter(), _busy_seconds(), 0.0
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, _resident_megabytes(process.pid))
            time.sleep(0.002 if time.perf_counter() < started + 0.5 else 0.02)
        seconds = time.perf_counter() - started
    return Cost(process.returncode == 0, seconds, peak, (_busy_seconds() - busy) / seconds)
