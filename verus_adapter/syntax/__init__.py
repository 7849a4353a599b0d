"""Reads and prints Verus source."""
