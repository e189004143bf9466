"""What a model says about a space, whatever its learner: the best configurations, and the options' effects."""
