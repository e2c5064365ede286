"""Results for people: summaries, tables and charts."""
