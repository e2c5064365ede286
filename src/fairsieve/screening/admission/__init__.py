"""From the sources as they were read to the table of rows: the schema's vote, and validation."""
