"""Dask's own command line, in a process that can use no address but loopback."""

import sys

from dask.cli import run_cli


def confine(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        assert arguments[1][0] == "127.0.0.1", arguments


if __name__ == "__main__":
    sys.addaudithook(confine)
    run_cli()
