"""Why a row got its score: each column's additive share in it."""
