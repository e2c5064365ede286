"""The pool of predictors, and the learners that combine them."""
