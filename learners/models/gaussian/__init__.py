"""Gaussian processes: the default learner, and what active sampling and search steer by."""
