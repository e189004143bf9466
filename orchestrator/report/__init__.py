"""One HTML page on a campaign or a model."""
