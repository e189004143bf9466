import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from perfcamp.learners.errors import mean_error
from perfcamp.learners.models import create, from_data
from perfcamp.learners.models.gaussian import learner as gaussian
from perfcamp.learners.models.gaussian.process import Process


def system(rows, seed, noise=0.02):
    rng = np.random.default_rng(seed)
    options = np.column_stack([rng.integers(2, size=(rows, 5)), rng.integers(1, 9, rows)])
    times = (1 + options[:, 5]) * (1 + 3 * options[:, 0]) * (1 + options[:, 1] * options[:, 2])
    return options, times * rng.lognormal(0, noise, rows)


def some_process(noise_slopes=0):
    rng = np.random.default_rng(0)
    return Process(
        rng.random((12, 3)), rng.normal(size=12), rng.normal(size=5 + noise_slopes), rng.uniform(1, 2, 12)
    )


def test_the_gradient_is_that_of_the_likelihood():
    process = some_process(noise_slopes=2)
    numeric = approx_fprime(
        process.logs, lambda logs: replace(process, logs=logs).negative_log_likelihood()[0]
    )
    assert process.negative_log_likelihood()[1] == pytest.approx(numeric, abs=1e-4)


def test_leaving_a_row_out_is_as_fitting_without_it():
    process = some_process()
    rest = Process(process.inputs[1:], process.targets[1:], process.logs, process.noisiness[1:])
    assert np.array(process.left_out())[:, 0] == pytest.approx(
        np.ravel(rest.predict(process.inputs[:1], True))
    )


def test_it_beats_the_tree_and_its_interval_holds_about_nine_in_ten():
    options, times = system(2000, seed=1)
    model, tree = (create(name).fit(*system(120, seed=0)) for name in ("auto", "decart"))
    assert mean_error(times, model.predict(options)) < 0.03 < mean_error(times, tree.predict(options))
    low, high = model.predict_interval(options)
    assert 0.82 < ((low <= times) & (times <= high)).mean() < 0.96
    assert tree.predict_interval(options) is None


def test_a_few_wild_measurements_do_little_harm():
    options, times = system(120, seed=0)
    times[:3] *= 2
    others, truth = system(500, seed=1, noise=0)
    assert mean_error(truth, create("auto").fit(options, times).predict(others)) < 0.03


def test_many_rows_are_shared_among_several_processes(monkeypatch):
    monkeypatch.setattr(gaussian, "MAX_ROWS", 150)
    data = json.loads(json.dumps(create("auto").fit(*system(600, seed=0)).to_data()))
    assert len(data["state"]["committees"]) >= 4
    others, truth = system(500, seed=1, noise=0)
    assert mean_error(truth, from_data(data).predict(others)) < 0.02


def test_the_blend_also_learns_costs_that_add_up():
    rng = np.random.default_rng(0)
    options = rng.integers(2, size=(1000, 8))
    times = 20 + options @ rng.uniform(1, 30, 8)
    blend, plain = (create(name).fit(options[:25], times[:25]) for name in ("auto", "gp"))
    assert mean_error(times, blend.predict(options)) < mean_error(times, plain.predict(options)) / 2


@pytest.mark.parametrize(("rows", "learned"), [(30, False), (250, True)])
def test_a_rare_slow_region_is_never_drawn_too_wide(rows, learned):
    def cliffed(count, seed):
        options, times = system(count, seed)
        slow = options[:, 1:5].all(axis=1)
        return options, times * np.where(slow, 200, 1)

    model = create("auto").fit(*cliffed(rows, seed=0))
    model = from_data(json.loads(json.dumps(model.to_data())))
    others, truth = cliffed(2000, seed=1)
    assert (model.predict(others) / truth).max() < 3
    assert (mean_error(truth, model.predict(others)) < 0.03) is learned
    assert (model.gross_errors_ <= 1) if learned else model.gross_errors_


@pytest.mark.parametrize(
    "effect",
    [lambda n: 5 + n, lambda n: 2 + 600 / n, lambda n: 1.3 + np.sin(n / 8)],
    ids=["line", "reciprocal", "wave"],
)
def test_a_number_with_many_values_has_a_smooth_effect(effect):
    rng = np.random.default_rng(0)
    options = np.column_stack([rng.integers(1, 100, 560), rng.integers(2, size=(560, 2))])
    times = effect(options[:, 0]) * (1 + options[:, 1])
    assert mean_error(times, create().fit(options[:60], times[:60]).predict(options)) < 0.02


def test_scattered_slow_rows_count_as_gross_errors():
    options, times = system(100, seed=0)
    assert create(validate=False).fit(options, times).gross_errors_ == 0
    times[:4] *= 3
    assert create(validate=False).fit(options, times).gross_errors_ == pytest.approx(4 * 2 / 3, rel=0.1)
