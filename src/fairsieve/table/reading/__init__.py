"""Finding the files of each source, and reading them in batches."""
