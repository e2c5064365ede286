"""The default filter. docs/screening.md explains the method."""
