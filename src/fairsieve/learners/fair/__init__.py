"""Fairness criteria as constraints, and the learners that train under one."""
