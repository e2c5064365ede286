"""Losses, risks and their intervals."""
