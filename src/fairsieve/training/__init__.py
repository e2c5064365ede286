"""The stages of a run, from the split of the rows to the choice of a learner."""
