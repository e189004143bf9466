"""From raw runs to measurements: how many to make, which are outliers, and how fast a host was."""
