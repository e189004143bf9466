"""The mathematics: sampling, models, validation and stop rules."""
