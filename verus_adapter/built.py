"""What cargo's build of a crate's dependencies rested on: all that would make cargo build them again."""

import os
import re
import time
from pathlib import Path

import msgspec

from verus_agent.verus_adapter.crate import Invocation
from verus_agent.verus_adapter.inputs import Inputs, read_dep_info

_VERUS_MACROS = re.compile(r"(verus_)?(builtin|state_machines)_macros")
_DIRECTIVE = re.compile(r"^cargo::?rerun-if-(changed|env-changed)=(.*?)\s*$", re.MULTILINE)
_CONFIGS = ("config", "config.toml")


class _Target(msgspec.Struct):
    name: str = ""
    kind: list[str] = []


class _Message(msgspec.Struct):
    reason: str
    package_id: str = ""
    manifest_path: str = ""
    target: _Target = msgspec.field(default_factory=_Target)
    filenames: list[str] = []
    out_dir: str = ""

    @property
    def is_local(self) -> bool:
        """Cargo takes a package from a registry or from git never to change."""
        return "path+file:" in self.package_id

    @property
    def printed(self) -> Path:
        """A build script's output. Cargo 1.100 keeps it in `run`; the older toolchains that Verus pins do not."""
        run = Path(self.out_dir).with_name("run")
        return run / "stdout" if run.is_dir() else run.with_name("output")


def note_build(inputs: Inputs, output: str, manifest: Path, workspace: Path, invocation: Invocation) -> None:
    """`output` is cargo's, as JSON messages."""
    try:
        messages = [msgspec.json.decode(line, type=_Message) for line in output.split("\n") if line.startswith("{")]
        _note(inputs, messages, manifest, workspace, invocation)
    except (OSError, ValueError, KeyError, msgspec.DecodeError) as error:
        inputs.unknown = str(error)


def _note(inputs: Inputs, messages: list[_Message], manifest: Path, workspace: Path, invocation: Invocation) -> None:
    now = time.time_ns()
    artifacts = [message for message in messages if message.reason == "compiler-artifact"]
    scripts = [message for message in messages if message.reason == "build-script-executed"]
    packages = {artifact.package_id: Path(artifact.manifest_path).parent for artifact in artifacts if artifact.is_local}
    _require_only(artifacts, invocation)
    # The build itself may have written these, so they need not be older than its start.
    inputs.read([workspace / "Cargo.lock"], by=now)
    exports = (Path(name).with_suffix(".vir") for artifact in artifacts for name in artifact.filenames)
    inputs.read(filter(Path.exists, exports), by=now)
    for script in scripts:
        inputs.variables.update(name for kind, name in _directives(script) if kind == "env-changed")
        if script.is_local:
            inputs.read([script.printed, *Path(script.out_dir).rglob("*")], by=now)
            inputs.read(_watched(script, packages[script.package_id]))
    for artifact in artifacts:
        files, variables = read_dep_info(_dep_info(artifact).read_text())
        inputs.variables.update(variables)
        inputs.read(workspace / file for file in files if artifact.is_local)
    for package in {manifest.parent, *packages.values()}:
        inputs.may_read([package / "build.rs", *(folder / "Cargo.toml" for folder in (package, *package.parents))])
    homes = [folder / ".cargo" for folder in manifest.parents]
    homes.append(Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo"))
    configs = [home / name for home in homes for name in _CONFIGS]
    if any(config.is_file() and b"include" in config.read_bytes() for config in configs):
        raise ValueError("cargo's configuration may include other files")
    inputs.may_read(configs)
    inputs.may_read(folder / f"rust-toolchain{suffix}" for folder in manifest.parents for suffix in ("", ".toml"))


def _require_only(artifacts: list[_Message], invocation: Invocation) -> None:
    """Raises if the compiler reads something that cargo does not track."""
    for target in (artifact.target for artifact in artifacts):
        if "proc-macro" in target.kind and not _VERUS_MACROS.fullmatch(target.name):
            raise ValueError(f"the macros of {target.name} may read anything")
    made, arguments = {name for artifact in artifacts for name in artifact.filenames}, iter(invocation.arguments)
    for argument in arguments:
        if argument == "--extern":
            known = next(arguments, "").partition("=")[2] in made
        elif argument == "-L":
            known = next(arguments, "").startswith(("dependency=", "native="))
        else:
            known = not argument.startswith(("--extern", "-L", "--import", "--sysroot", "@", "-Z"))
        if not known:
            raise ValueError(f"the compiler's flag {argument} names a file that cargo did not build")


def _dep_info(artifact: _Message) -> Path:
    file = Path(artifact.filenames[0])
    if "custom-build" in artifact.target.kind:
        [found] = file.parent.glob("*.d")
        return found
    return file.with_name(file.stem.removeprefix("lib") + ".d")


def _directives(script: _Message) -> list[tuple[str, str]]:
    return _DIRECTIVE.findall(script.printed.read_text(errors="replace"))


def _watched(script: _Message, package: Path) -> list[Path]:
    """A folder stands for all that is in it."""
    if not (directives := _directives(script)):
        raise ValueError(f"the build script of {package} does not say what it reads")
    named = [package / name for kind, name in directives if kind == "changed"]
    found = [path for top in named for path in (top, *top.rglob("*"))]
    if any(path.is_symlink() and path.is_dir() for path in found):
        raise ValueError(f"the build script of {package} reads a linked folder")
    return found
