"""Whether less or more of a metric is better. It needs no NumPy, so that `perfcamp status` stays quick."""


def cost_sign(goal: str) -> int:
    """The factor that turns a metric whose goal is "min" or "max" into a cost, of which less is better."""
    return -1 if goal == "max" else 1
