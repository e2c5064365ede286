"""The learners as scikit-learn estimators, for the Python API."""
