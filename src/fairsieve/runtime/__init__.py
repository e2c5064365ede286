"""Where a job meets the world: the output folder, MLflow, and the commands that need no flow."""
