"""The commands that are no run of the pipeline."""
