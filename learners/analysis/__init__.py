"""What a model says about a space: the best configurations, and the options' effects."""
