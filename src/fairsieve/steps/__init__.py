"""The steps of the pipeline as plain functions. Flows and commands call the same ones."""
