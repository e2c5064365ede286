"""New rows against what a model stored of the rows that made it."""
