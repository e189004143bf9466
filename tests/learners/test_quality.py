import numpy as np
import pandas as pd
import pytest

from perfcamp.inventory.tables.measurements import read_measurements
from perfcamp.learners.frames import to_frame
from perfcamp.learners.quality import SampleQuality
from tests.support import shared


def test_equations_6_to_8_on_a_small_population():
    quality = SampleQuality(
        pd.DataFrame({"a": [1.0, 1, 0, 0], "c": list("xyyy")}), np.array([1.2, 0.9, 2, 3])
    )
    features = (2 - 1) ** 2 / 1 + (1 - 0.5) ** 2 / 0.5 + (1 - 1.5) ** 2 / 1.5
    values = (2 - 1) ** 2 / 1 + 0.5 + 0.5
    assert quality.distance(np.array([0, 1])) == pytest.approx((features + values) / 2)
    assert quality.distance(np.arange(4)) == 0


def test_random_samples_of_x264_are_as_far_as_the_equations_predict():
    table = read_measurements(shared("measurements/x264.csv"))
    values = np.array([one["PERF"] for one in table.values.values()])
    quality, rng = SampleQuality(to_frame(table.space, list(table.values)), values), np.random.default_rng(0)
    distances = [quality.distance(rng.permutation(len(values))[:16]) for _ in range(500)]
    assert np.mean(distances) == pytest.approx(132, rel=0.05)
