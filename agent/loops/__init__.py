"""What a function's text says about each of its loops."""
