"""The generator's families. Each draws a true contract of a given depth and complexity, with its proof."""
