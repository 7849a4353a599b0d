"""The layer for task generation and training loops, above the models."""
