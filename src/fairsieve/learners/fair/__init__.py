"""Making a two-class score meet demographic parity or equal opportunity."""
