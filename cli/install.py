"""`verus-agent install`."""

import os
import shutil
from pathlib import Path

from verus_agent.cli.messages import header, say
from verus_agent.verus_adapter.install import install
from verus_agent.verus_adapter.releases import release_around
from verus_agent.verus_adapter.toolchain import PINNED_VERSION, installed


async def run(version: str | None, offline: bool) -> int:
    wanted = version.removeprefix("release/") if version else release_around(Path.cwd(), installed()) or PINNED_VERSION
    verus = await install(wanted, offline, lambda text: say(text, err=True))
    say(header("installed", f"Verus {wanted}") + f"  {verus.program}")
    if other := os.environ.get("VERUS") or shutil.which("verus"):
        say(header("note", f"verus-agent uses {other} unless you pass --verus {wanted}"), err=True)
    return 0
