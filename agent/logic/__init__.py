"""Spec expressions as values: building, simplifying, typing and translating them."""
