"""From raw runs to measurements: how many to make, which are wild, and how fast a host was."""
