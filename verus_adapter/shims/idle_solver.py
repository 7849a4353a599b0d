"""Lets Verus log its queries without solving them. A run that used this has no verdict."""

import sys

if __name__ == "__main__":
    for line in sys.stdin.buffer:
        if line.startswith(b"(check-sat"):
            print("unsat")
        elif line.startswith(b"(get-info :all-statistics"):
            print("(:rlimit-count 0)")
        elif line.startswith(b"(get-unsat-core"):
            print("()")
        elif line.startswith(b"(echo"):
            print(line.split(b'"')[1].decode(), flush=True)
