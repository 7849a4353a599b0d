"""The lemmas that a proof may call: finding them, and finding arguments for them."""
