"""The schema library: closed sub-proofs, generalised into lemmas, stored, and offered to later goals."""
