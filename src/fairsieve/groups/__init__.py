"""Groups of rows, as plain data."""
