"""From addresses and bytes to typed frames, and back."""
