"""Tools that watch a command from outside. Each gets a run of its own, since it would spoil a timing."""
