"""Work on the proofs that a crate already has: repairing and shrinking them."""
