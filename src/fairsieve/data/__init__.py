"""Tables: reading them, agreeing on their schema, splitting and encoding them."""
