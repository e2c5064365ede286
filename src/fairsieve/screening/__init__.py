"""Which sources can be trusted: distances, filters and their verdicts."""
