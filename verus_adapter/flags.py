"""What is known of the flags that users pass on to Verus."""

import re
from collections.abc import Iterator, Sequence

from verus_agent.verus_adapter.errors import ToolError

_PARTIAL = "would leave part of the crate unchecked"
_REFUSED = {
    **dict.fromkeys(("--no-verify", "--no-lifetime", "--no-erasure-check", "--verify-root"), _PARTIAL),
    **dict.fromkeys(("--verify-module", "--verify-only-module", "--verify-function"), _PARTIAL),
    **dict.fromkeys(("--export", "--out-dir", "-o", "--record"), "would write files from a scratch copy"),
    **dict.fromkeys(
        ("--log", "--log-all", "--log-dir", "--output-json", "--error-format", "--version", "--help"),
        "would change the output that verus-agent reads",
    ),
    "allow-inline-air": "is unsound",
    "-Vallow-inline-air": "is unsound",
}
# The flags that name no file and no program, each with the values that it may have.
_SWITCHES = ("--expand-errors", "--no-cheating", "--no-report-long-running", "--no-vstd", "--is-vstd", "--triggers")
_SINGLE = {
    **dict.fromkeys(("--rlimit", "--multiple-errors", "--num-threads", "--edition"), r"[0-9.]+"),
    **dict.fromkeys(("--triggers-mode", "--crate-type", "--crate-name"), r"\w[\w-]*"),
}
_REPEATABLE = {
    **dict.fromkeys(("-A", "-W", "-D", "--allow", "--warn", "--deny"), r"\w[\w:-]*"),
    "--cfg": r'\w+(="[\w .+-]*")?',
    "--smt-option": r"smt\.[\w.]+=[\w.]+",
    "-V": "spinoff-all|use-crate-name|no-bv-simplify|check-api-safety",
}
_VALUES = _SINGLE | _REPEATABLE


def require_whole_check(flags: Sequence[str]) -> None:
    for flag in flags:
        if reason := _REFUSED.get(flag.partition("=")[0]):
            raise ToolError(f"the Verus flag {flag} {reason}; leave it out")


def _options(flags: Sequence[str]) -> Iterator[tuple[str, list[str], bool]]:
    """Each option's name, its words, and whether it is plain."""
    rest = iter(flags)
    for flag in rest:
        name, equals, value = flag.partition("=")
        if name in _VALUES and not equals:
            value = next(rest, "")
        plain = bool(re.fullmatch(_VALUES[name], value)) if name in _VALUES else flag in _SWITCHES
        yield name, [flag, value] if name in _VALUES and not equals else [flag], plain


def not_plain(flags: Sequence[str]) -> str | None:
    """The first flag that may name a file or a program."""
    return next((" ".join(words) for _, words, plain in _options(flags) if not plain), None)


def require_plain(flags: Sequence[str], source: str) -> None:
    """For the flags that come with a repository."""
    if flag := not_plain(flags):
        raise ToolError(
            f"{source} may not give the Verus flag `{flag}`. A repository's settings take only flags that name "
            f"no file or program, with plain values: {', '.join([*_VALUES, *_SWITCHES])}"
        )


def merged(settings: Sequence[str], given: Sequence[str]) -> tuple[str, ...]:
    """Verus refuses most options if they come twice, and the command line's value wins."""
    taken = {name for name, _, _ in _options(given)}.difference(_REPEATABLE)
    return (*(word for name, words, _ in _options(settings) if name not in taken for word in words), *given)
