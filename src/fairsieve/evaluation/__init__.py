"""Losses, and the figures of predictions. It never takes a model."""
