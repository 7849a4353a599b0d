"""Small programs that Verus and cargo run in place of their usual ones. They use the standard library only."""

import sys
from pathlib import Path


def install(name: str, folder: Path) -> Path:
    """Makes one of them executable from `folder`.

    A shell cannot launch them: dash drops the variables of cargo-verus, whose names start with a space.
    The link keeps spaces in the interpreter's path out of the `#!` line.
    """
    interpreter, script = folder / f"{name}-python", folder / name
    interpreter.symlink_to(Path(sys.executable).resolve())
    script.write_text(f"#!{_command(interpreter)} -IS\n" + Path(__file__).with_name(f"{name}.py").read_text())
    script.chmod(0o700)
    return script


def _command(program: Path) -> str:
    """The kernel ends a program's name at the first space, so `env` must unquote one that has any."""
    if " " not in str(program):
        return str(program)
    escapes = str.maketrans({" ": r"\_", **{char: "\\" + char for char in '\\"$'}})
    return f'/usr/bin/env -S "{str(program).translate(escapes)}"'
