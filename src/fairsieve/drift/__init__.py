"""What a model remembers of its training rows, and how new rows differ from that."""
