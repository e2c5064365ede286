"""Whether a new model may replace the champion, and what has changed since the last run."""
