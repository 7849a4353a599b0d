"""Writes Verus proofs, and checks them with Verus."""
