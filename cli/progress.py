"""Live progress on stderr: a spinner on a terminal, and a line for each stage anywhere else."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from verus_agent.agent.report import Progress
from verus_agent.cli.messages import say

_MOST_ROWS = 8


@contextlib.contextmanager
def live_progress() -> Iterator[Callable[[Progress], None]]:
    if not sys.stderr.isatty():
        yield lambda event: say(event.doing, err=True) if event.doing and not event.function else None
        return
    from rich.console import Console, Group
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner, rows = Spinner("dots"), dict[str, str]()

    def update(event: Progress) -> None:
        if not (event.function or event.doing):  # a crate is done, and its results come next
            rows.clear()
            return live.stop()
        if not event.function:
            spinner.update(text=Text(event.doing))
        elif event.doing:
            rows[event.function] = event.doing
        else:
            rows.pop(event.function, None)
        shown = (Text(f"  {name}: {doing}", style="dim") for name, doing in list(rows.items())[:_MOST_ROWS])
        live.update(Group(spinner, *shown))
        return live.start(refresh=True)

    live = Live(spinner, console=Console(stderr=True), transient=True, redirect_stdout=False)
    with contextlib.ExitStack() as stack:
        stack.callback(live.stop)
        yield update
