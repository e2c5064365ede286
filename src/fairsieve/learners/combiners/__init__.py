"""The ways to share each cell of rows among the members of a pool."""
