"""Slices of high loss that nobody declared."""
