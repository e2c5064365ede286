"""Parsers, which turn a table's cells into typed columns.

A saved model carries this package, so it imports nothing that opens files.
"""
