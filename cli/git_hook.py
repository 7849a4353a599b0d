"""`verus-agent hook install` and `uninstall`."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from verus_agent.cli.git import Refusal, git_path
from verus_agent.verus_adapter.temporary import temporary_folder

_HEAD = "#!/bin/sh\n# Written by `verus-agent hook install`, format 1. `verus-agent hook uninstall` removes it.\nexec "
_MAIN = "from verus_agent.cli.main import main; main(prog_name='verus-agent')"


def _hook() -> Path:
    folder = git_path("--git-path", "hooks")
    own = (git_path("--git-common-dir") / "hooks").resolve()
    if folder != own and not folder.is_relative_to(git_path("--show-toplevel")):
        raise Refusal(f"core.hooksPath is {folder}, which other repositories may share, so it is left alone")
    return folder / "pre-commit"


def _is_ours(hook: Path) -> bool:
    """One that its user has added to is theirs."""
    text = hook.read_bytes() if hook.is_file() and not hook.is_symlink() else b""
    return text.startswith(_HEAD.encode()) and text.count(b"\n") == _HEAD.count("\n") + 1


def install(options: Sequence[str]) -> Path:
    """Names this very Python, since an editor's git may have another PATH."""
    hook, words = _hook(), ["hook", "run", "--staged", *options]
    script = _HEAD + shlex.join([sys.executable, "-P", "-c", _MAIN, *words]) + "\n"
    try:
        if os.path.lexists(hook) and not _is_ours(hook):
            line = shlex.join(["verus-agent", *words])
            raise Refusal(f"{hook} is another hook, and is left as it is. Add this line to it:\n{line} || exit")
        hook.parent.mkdir(parents=True, exist_ok=True)
        with temporary_folder(hook.parent) as folder:
            (folder / "new").write_bytes(os.fsencode(script))
            (folder / "new").chmod(0o755)
            (folder / "new").replace(hook)
    except OSError as error:
        raise Refusal(f"cannot write {hook}: {error.strerror}") from None
    return hook


def uninstall() -> Path:
    hook = _hook()
    try:
        if not _is_ours(hook):
            raise Refusal(f"{hook} is not a hook that `verus-agent hook install` wrote")
        hook.unlink()
    except OSError as error:
        raise Refusal(f"cannot remove {hook}: {error.strerror}") from None
    return hook
