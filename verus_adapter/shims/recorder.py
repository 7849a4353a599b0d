"""Stands in for cargo, and then for cargo's compiler wrapper, to record how one crate would be verified.

It fails the build of that crate instead of running it, so cargo never takes the crate for verified.
"""

import json
import os
import sys


def main(arguments: list[str]) -> None:
    env = dict(os.environ)
    if "VERUS_AGENT_WRAPPER" not in env:
        if "RUSTC_WRAPPER" in env and arguments[:1] != ["metadata"]:
            env |= {"VERUS_AGENT_WRAPPER": env["RUSTC_WRAPPER"], "RUSTC_WRAPPER": sys.argv[0]}
        env["CARGO"] = env["VERUS_AGENT_CARGO"]
        os.execvpe(env["CARGO"], [env["CARGO"], *arguments], env)
    root = env["VERUS_AGENT_ROOT"]
    if any(os.path.realpath(argument) == root for argument in arguments if argument.endswith(".rs")):
        with open(env["VERUS_AGENT_RECORD"], "w") as record:  # noqa: PTH123 - pathlib is slow to import
            json.dump({"arguments": arguments, "cwd": os.getcwd(), "env": env}, record)  # noqa: PTH109
        sys.exit(1)
    os.execve(env["VERUS_AGENT_WRAPPER"], [env["VERUS_AGENT_WRAPPER"], *arguments], env)


if __name__ == "__main__":
    main(sys.argv[1:])
