"""The layer for learned guidance. It may import the agent; the agent never imports it."""
