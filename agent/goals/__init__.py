"""Goals, and the search through the AND-OR graph of their moves."""
