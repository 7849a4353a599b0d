"""Knows Verus, not search: syntax, crates, edits, runs, checkers and the gate."""
