"""Which crates and functions a request means."""

from collections.abc import Callable, Sequence
from pathlib import Path

from verus_agent.agent.gym import is_named
from verus_agent.agent.settings import identity
from verus_agent.cli.messages import shown
from verus_agent.cli.request import Request
from verus_agent.verus_adapter.crate import Target, absolute
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.locate import Located, nearest_manifest


def starting_path(request: Request) -> Path:
    """With no path, the package around the working folder, as for cargo."""
    if request.at:
        if not (file := Path(request.at[0])).is_file() or file.suffix != ".rs":
            raise ToolError(f"{file} is not a Rust file")
        return file
    return Path(request.path or nearest_manifest(Path.cwd()) or ".")


def require_functions(request: Request, crates: Sequence[Located]) -> None:
    if request.functions:
        targets = [target for found in crates for target in found.read().targets]
        for name in request.functions:
            if not any(is_named(target, name) for target in targets):
                raise ToolError(f"there is no function named `{name}`")


def chosen_functions(request: Request, located: Located) -> Callable[[Target], bool]:
    """A function that the request names is searched even if it is on a skip list."""
    if request.at:
        chosen = _function_at(located, absolute(Path(request.at[0])), request.at[1])
        return lambda target: bool(chosen and identity(target) == identity(chosen))
    skipped = () if request.functions else (*request.skip, *located.settings.skip)
    return lambda target: not any(_is_in(target, name) for name in skipped)


def _is_in(target: Target, name: str) -> bool:
    """`name` is the end of a function's path, or that of a module or type followed by `::*`."""
    if name.endswith("::*"):
        return "::" + name.removeprefix("crate::").removesuffix("*") in f"::{target.name}"
    return is_named(target, name)


def _function_at(located: Located, file: Path, line: int) -> Target | None:
    """None in a file that cannot be parsed, of which the compiler will say more."""
    crate = located.read()
    if (source := crate.sources[file]) not in crate.parsed:
        return None
    for function in source.functions:
        if source.position(function.start)[0] <= line <= source.position(function.end - 1)[0]:
            return Target(source, function)
    raise ToolError(f"there is no function at {shown(file)}:{line}")
