import numpy as np
import pytest

from perfcamp.learners.stopping.refitting import worth_refitting
from perfcamp.learners.timings.floor import floor_of


@pytest.mark.parametrize("options", [1, 7, 13, 39])
def test_each_of_the_first_ten_rounds_is_validated(options):
    assert all(worth_refitting(n * options, (n + 1) * options, decides=True) for n in range(10))


@pytest.mark.parametrize("repeats", [2, 3, 4, 9])
@pytest.mark.parametrize("rows", [100, 4000])
def test_noise_is_the_error_of_a_median(repeats, rows):
    runs = np.random.default_rng(0).normal(1, 0.05, (4000, repeats))
    floors = [floor_of(some.tolist(), repeats).floor for some in np.split(runs, 4000 // rows)]
    assert np.mean(floors) == pytest.approx(np.abs(np.median(runs, axis=1) - 1).mean(), rel=0.06)


def test_single_runs_say_nothing_of_noise():
    assert floor_of([[1.0], [2.0]], 1) is None
