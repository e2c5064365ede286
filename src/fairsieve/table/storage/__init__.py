"""Where a run keeps its rows, and what later runs can use again."""
