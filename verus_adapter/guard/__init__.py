"""Decides whether one text is another plus honest proof text, and nothing else."""
