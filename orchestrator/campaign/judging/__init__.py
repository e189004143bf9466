"""Fitting a campaign's model, and finding out how good it is."""
