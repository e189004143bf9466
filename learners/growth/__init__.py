"""Predicting beyond the measured range of a number."""
