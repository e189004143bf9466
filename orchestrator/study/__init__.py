"""Studies: learners and sampling strategies, compared on a population whose values are all known."""
