import json
from dataclasses import replace

import numpy as np
import pytest
from learners.models.process import Process
from scipy.optimize import approx_fprime

import learners
from learners.errors import mean_error
from learners.models import gaussian
from learners.models.learner import Learner


def system(rows, seed, noise=0.02):
    rng = np.random.default_rng(seed)
    options = np.column_stack([rng.integers(2, size=(rows, 5)), rng.integers(1, 9, rows)])
    times = (1 + options[:, 5]) * (1 + 3 * options[:, 0]) * (1 + options[:, 1] * options[:, 2])
    return options, times * rng.lognormal(0, noise, rows)


def some_process():
    rng = np.random.default_rng(0)
    return Process(rng.random((12, 3)), rng.normal(size=12), rng.normal(size=5), rng.uniform(1, 2, 12))


def test_the_gradient_is_that_of_the_likelihood():
    process = some_process()
    numeric = approx_fprime(process.logs, lambda logs: replace(process, logs=logs).surprise()[0])
    assert process.surprise()[1] == pytest.approx(numeric, abs=1e-4)


def test_leaving_a_row_out_is_as_fitting_without_it():
    process = some_process()
    rest = Process(process.inputs[1:], process.targets[1:], process.logs, process.noisiness[1:])
    assert np.array(process.left_out())[:, 0] == pytest.approx(
        np.ravel(rest.predict(process.inputs[:1], True))
    )


def test_it_beats_the_tree_and_its_interval_holds_about_nine_in_ten():
    options, times = system(2000, seed=1)
    model, tree = (learners.create(name).fit(*system(120, seed=0)) for name in ("gp", "decart"))
    assert mean_error(times, model.predict(options)) < 0.03 < mean_error(times, tree.predict(options))
    low, high = model.predict_interval(options)
    assert 0.82 < ((low <= times) & (times <= high)).mean() < 0.96
    assert tree.predict_interval(options) is None


def test_a_few_wild_measurements_do_little_harm():
    options, times = system(120, seed=0)
    times[:3] *= 2
    others, truth = system(500, seed=1, noise=0)
    assert mean_error(truth, learners.create("gp").fit(options, times).predict(others)) < 0.03


def test_many_rows_are_shared_among_several_processes(monkeypatch):
    monkeypatch.setattr(gaussian, "MAX_ROWS", 150)
    data = json.loads(json.dumps(learners.create("gp").fit(*system(600, seed=0)).to_data()))
    assert len(data["state"]["processes"]) >= 4
    others, truth = system(500, seed=1, noise=0)
    assert mean_error(truth, Learner.from_data(data).predict(others)) < 0.02
