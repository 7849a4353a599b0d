"""The small learned model: two towers over hashed cues. It trains with torch, and runs with numpy."""
