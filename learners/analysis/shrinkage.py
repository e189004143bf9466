"""Drawing a noisy measurement towards what the model predicts, so that one lucky run makes no winner."""

from perfcamp.learners.models.learner import INTERVAL_Z
from perfcamp.learners.timings.typical import DEVIATIONS_PER_ERROR


def blend(
    measured: float, deviation: float, prediction: tuple[float, float | None, float | None], error: float
) -> float:
    """The mean of a measurement and a prediction, each weighted by its precision.

    `deviation` is the measurement's, as a share of it. The prediction comes with the ends of its interval.
    Without those, the model's mean relative `error` stands in.
    """
    predicted, low, high = prediction
    if low is None or high is None:
        spread = DEVIATIONS_PER_ERROR * error * abs(predicted)
    else:
        spread = (high - low) / (2 * INTERVAL_Z)
    noise = deviation * abs(measured)
    weight = noise**2 / (noise**2 + spread**2) if noise and spread >= 0 else 0.0
    return measured + weight * (predicted - measured)
