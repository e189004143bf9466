"""How large rounds and choices are. A campaign needs this before it loads any numerical library."""

FIRST_ROUND = 10
CANDIDATES = 400  # drawn uniformly, for active sampling to choose among
MAX_LEVELS = 2000  # of a choice, that a learner takes


def round_size(rows: int) -> int:
    """Grows with the sample, so that the time spent learning stays in proportion to it."""
    return max(4, rows // (8 if rows < 100 else 5))
