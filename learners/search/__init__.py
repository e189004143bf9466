"""Bayesian optimization: which configuration to measure next, so as to find the best."""
