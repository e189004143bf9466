"""Choosing what to measure next from what has been measured."""
