"""The figures of predictions that some other model made."""
