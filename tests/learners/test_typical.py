"""A value and its noise from runs at different times, and what follows from them."""

import math
import random
import statistics

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcamp.learners.analysis.shrinkage import blend
from perfcamp.learners.models import create
from perfcamp.learners.timings.typical import RunNoise


def repeated(run, count=400, runs=3):
    rng = random.Random(0)
    return [[run(rng) for _ in range(runs)] for _ in range(count)]


def two_speeds(rng):
    return rng.choice((1, 1.4)) * rng.lognormvariate(0, 0.03)


@pytest.mark.parametrize("wild", [0, 0.03])
def test_the_noise_is_a_single_runs_mean_error_whatever_a_few_wild_runs_do(wild):
    runs = repeated(lambda rng: rng.lognormvariate(0, 0.05) * (3 if rng.random() < wild else 1))
    assert RunNoise.of(runs).error == pytest.approx(0.05 * math.sqrt(2 / math.pi), rel=0.12)


def test_with_two_speeds_the_typical_value_is_steadier_than_the_median():
    runs = repeated(two_speeds, runs=5)
    typical, median = (np.log(list(map(one, runs))).std() for one in (RunNoise.of(runs).typical, np.median))
    assert typical < 0.65 * median


def test_a_wild_run_is_left_out_once_a_third_run_has_decided():
    noise = RunNoise.of(repeated(lambda rng: rng.lognormvariate(0, 0.01)))
    assert (noise.is_split([1, 2]), noise.is_split([1, 1.02])) == (True, False)
    assert noise.typical([1, 2, 1.02]) == pytest.approx(1.01, abs=0.001)


def test_the_error_that_runs_show_of_their_own_mean_is_right_on_average():
    runs = repeated(lambda rng: rng.lognormvariate(0, 0.1), 2000, 2)
    noise = RunNoise.of(runs)
    actual = statistics.fmean(abs(noise.typical(some) - 1) for some in runs)
    assert statistics.fmean(map(noise.own_error, runs)) == pytest.approx(actual, rel=0.06)
    assert noise.own_error([1.0]) == 0


@given(st.lists(st.lists(st.integers(-5, 10**6), min_size=1, max_size=6), min_size=1, max_size=8))
def test_a_typical_value_lies_among_its_runs_even_with_zeros_and_negatives(configurations):
    noise = RunNoise.of(configurations)
    for runs in configurations:
        assert min(runs) - 1e-6 <= noise.typical(runs) <= max(runs) + 1e-6
        assert 0 <= noise.deviation(runs) < math.inf


def test_a_gaussian_process_leans_on_the_values_that_are_sure():
    rng, frame = np.random.default_rng(0), pd.DataFrame({"n": range(60)})
    truth, deviations = np.exp(np.sin(frame.n / 6)), np.tile([0.01, 0.4], 30)
    values = truth * np.exp(rng.normal(0, deviations))
    told, untold = create("gp").fit_uncertain(frame, values, deviations), create("gp").fit(frame, values)
    errors = [np.abs(one.predict(frame) / truth - 1).mean() for one in (told, untold)]
    assert errors[0] < 0.6 * errors[1]


def test_a_measurement_is_drawn_to_the_prediction_as_far_as_it_is_noisy():
    prediction = (10, 9.5, 10.5)
    exact, sure, unsure = (blend(8, deviation, prediction, 0.03) for deviation in (0, 0.01, 0.2))
    assert exact == 8 < sure < 8.2 < 9.8 < unsure < 10
