"""Looks for a small input on which a contract is false."""
