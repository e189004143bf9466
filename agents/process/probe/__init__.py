"""Recording the state of a run's cores while it runs: their speed, and the time that others take from it."""
