"""Wiring and presentation."""
