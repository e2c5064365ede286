"""Attacks on the user's own sources, and the harm that gets past each filter."""
