import math
from dataclasses import replace

import numpy as np
import pytest

from perfcamp.learners.stopping.allocation import RunCosts, allocate
from perfcamp.learners.stopping.audit import Audit
from perfcamp.learners.stopping.expectation import best_constant, expected_error
from perfcamp.learners.stopping.forecast import smoothed
from perfcamp.learners.timings.typical import RunNoise


def audit(errors, draws=None, remaining=math.inf, expected=0.0, gross_errors=0):
    return Audit(
        list(errors),
        range(10, 10 + len(errors)),
        draws or len(errors) + 10,
        remaining,
        expected,
        gross_errors,
    )


@pytest.mark.parametrize(("target", "draws"), [(0.1, 29), (0.05, 59)])
def test_even_a_perfect_model_must_rule_out_an_unseen_region(target, draws):
    assert audit([0] * 12, draws).bound <= target < audit([0] * 12, draws - 1).bound
    assert audit([0] * 12, 22).still_needed(target, 100) == draws - 22


def test_too_few_errors_give_no_bound():
    assert audit([0.01] * 11, 500).bound is None


@pytest.mark.parametrize("count", [12, 40, 400])
@pytest.mark.parametrize("shape", ["exponential", "log-normal", "rare"])
def test_the_bound_is_above_the_mean_nineteen_times_in_twenty(shape, count):
    rng = np.random.default_rng(0)
    errors = {
        "exponential": rng.exponential(0.1, (400, count)),
        "log-normal": 0.1 * rng.lognormal(-0.5, 1, (400, count)),
        "rare": rng.random((400, count)) < 0.1,
    }[shape]
    assert np.mean([audit(one, count, gross_errors=(one == 1).sum()).bound < 0.1 for one in errors]) <= 0.05


def test_what_else_is_known_raises_the_bound():
    errors = [0.01, 0.03] * 10
    plain = audit(errors, 100).bound
    assert audit(errors, 100, expected=0.2).bound == 0.2
    assert audit(errors, 100, gross_errors=2).bound > plain + 0.02
    assert audit(errors, 100, remaining=2).bound > plain


def test_the_forecast_follows_the_learning_curve():
    sizes = np.arange(10, 100)
    falling = Audit(2 * sizes**-0.7, sizes, 100, math.inf, 0.08, 0)
    assert 0 < falling.forecast(0.07, 100, 0) < falling.forecast(0.04, 100, 0) < 1000
    assert falling.forecast(0.04, 100, floor=0.05) is None


def test_a_good_model_is_audited_and_a_poor_one_taught():
    assert audit([0.01] * 8, 25, expected=0.01).active_share(0.1) == 0
    assert audit([0.3] * 8, 25, expected=0.3).active_share(0.1) > 0.5


def test_the_expected_error_is_that_of_values_spread_as_the_intervals_say():
    ones = np.ones(3)
    simulated = np.abs(1 / np.random.default_rng(0).lognormal(0, 0.2, 10**5) - 1).mean()
    assert expected_error(ones, ones * np.exp(-0.329), ones * np.exp(0.329), ones) == pytest.approx(
        simulated, rel=0.03
    )


def test_the_best_constant_has_the_least_relative_error():
    assert best_constant([1, 1, 10, 10, 10])[:2] == pytest.approx((1, 0.54))


def noisy_audit(rng, error, deviation, runs, count=24):
    """Of a model whose true mean error is `error`."""
    measured = rng.lognormal(0, deviation, (2 * count, runs)).tolist()
    noise = RunNoise.of(measured)
    values = np.array([noise.typical(some) for some in measured])
    predicted = 1 + rng.normal(0, error * math.sqrt(math.pi / 2), len(values))
    shown = np.array([noise.own_error(some) for some in measured]) / values
    pooled = [0.8 * deviation / math.sqrt(runs)] * len(values)
    found = audit(np.abs(predicted / values - 1), 200, expected=error / 2)
    return replace(found, shown_noise=shown.tolist(), pooled_noise=pooled)


@pytest.mark.parametrize(("deviation", "runs"), [(0.1, 1), (0.1, 2), (0.2, 2), (0.2, 5)])
def test_with_the_noise_taken_out_the_bound_still_holds_nineteen_times_in_twenty(deviation, runs):
    rng = np.random.default_rng(0)
    assert np.mean([noisy_audit(rng, 0.1, deviation, runs).bound < 0.1 for _ in range(300)]) <= 0.05


def test_an_error_that_noise_hides_is_not_called_zero_once_every_configuration_is_measured():
    found = replace(audit([0.1] * 24, remaining=0), shown_noise=[0.12] * 24)
    assert found.estimate == pytest.approx(0.12)


def test_noise_far_above_the_target_is_overcome_by_repeats():
    bounds = [noisy_audit(np.random.default_rng(0), 0.02, 0.25, runs).bound for runs in (1, 12)]
    assert bounds[1] < 0.1 < 0.2 < bounds[0]


def planned(error, deviation, costs=(1,) * 48):
    found = noisy_audit(np.random.default_rng(0), error, deviation, 1)
    return allocate(found, 0.8 * deviation, [1] * 48, RunCosts(costs), 0.1, 60, math.inf)


def test_only_a_good_model_on_a_noisy_machine_gets_repeats_and_only_where_they_count():
    assert set(planned(0.03, 0.01).runs) == set(planned(0.4, 0.15).runs) == {1}
    runs = planned(0.03, 0.15).runs
    assert (set(runs[:24]), min(runs[-12:]) > 1) == ({1}, True)


def test_slow_configurations_get_fewer_repeats():
    runs = planned(0.03, 0.2, (0.25, 9) * 24).runs
    assert runs[-2] > 2 * runs[-1]


def test_a_far_forecast_does_not_swing_in_and_out_of_sight():
    shown, last = [], 900.0
    for raw in (math.inf, 900, math.inf, 700, math.inf, 1500):
        shown.append(last := smoothed(raw, last, 100))
    assert max(shown) < math.inf
    assert smoothed(3000, math.inf, 100) == math.inf
    assert smoothed(40, math.inf, 100) == 40
    assert smoothed(math.inf, 4000, 100) == math.inf
