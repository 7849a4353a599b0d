"""`verus-agent curriculum report`."""

from pathlib import Path

import trio

from verus_agent.cli.messages import plural, say, shown, table
from verus_agent.cli.runtime import VERIFIED
from verus_agent.curriculum.export import export
from verus_agent.models.recipe import require_extra
from verus_agent.verus_adapter.crate import absolute


async def run(folder: Path) -> int:
    require_extra("the report", "curriculum")
    from verus_agent.curriculum.report import report

    rows, picture = report(folder := absolute(folder))
    say("\n".join([*table(rows), f"drew {shown(picture)}"]))
    for path, count in (await trio.to_thread.run_sync(export, folder, abandon_on_cancel=True)).items():
        say(f"wrote {plural(count, 'row')} to {shown(path)}")
    return VERIFIED
