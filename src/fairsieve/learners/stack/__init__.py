"""The default base: boosted trees and additive models, weighed by how they do out of fold."""
