"""Knows search, not Verus's command line: tactics, selection and shrinking."""
