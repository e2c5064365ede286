"""What a changed column looks like, and the summaries of columns that show it."""
