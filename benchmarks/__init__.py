"""Benchmarks. Each module is a command that prints its figures and writes them into the docs."""
