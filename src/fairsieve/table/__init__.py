"""The schema that sources agree on, the table of rows, its splits, and encoding."""
