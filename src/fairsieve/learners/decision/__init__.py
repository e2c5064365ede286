"""Decision rules: they turn probabilities into labels, and never alter a probability."""
