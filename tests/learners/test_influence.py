import numpy as np
import pandas as pd
import pytest

from perfcamp.inventory.errors import InputError
from perfcamp.learners.models import create


def options(rows=150):
    rng = np.random.default_rng(0)
    smoother = rng.integers(3, size=rows)
    frame = pd.DataFrame({name: smoother == place for place, name in enumerate(["jacobi", "line", "zebra"])})
    return frame.assign(
        steps=rng.integers(1, 9, rows), cores=2 ** rng.integers(7, size=rows), idle=rng.random(rows)
    )


def terms(model):
    return {line.split(" * ", 1)[1] for line in model.describe().split("\n")[1:]}


def test_a_planted_formula_is_found_under_noise_without_the_idle_option():
    frame = options()
    values = (5 + 2 * frame.steps + 3 * frame.zebra * frame.steps + 20 / frame.cores).to_numpy()
    model = create("influence").fit(frame, values * np.random.default_rng(1).normal(1, 0.02, len(frame)))
    assert terms(model) == {"steps", "zebra * steps", "(1/cores)"}
    assert sorted(model.coefficients_) == pytest.approx([2, 3, 5, 20], rel=0.05)


def test_a_few_disturbed_runs_do_not_bend_the_formula():
    frame = options()
    values = (50 + 2 * frame.steps + 3 * frame.zebra).to_numpy() * np.random.default_rng(1).normal(
        1, 0.005, 150
    )
    values[::12] *= 1.7
    model = create("influence").fit(frame, values)
    assert terms(model) == {"steps", "zebra"}
    assert sorted(model.coefficients_) == pytest.approx([2, 3, 50], rel=0.05)


def test_a_long_product_does_not_stand_in_for_two_short_ones():
    star = [(4, 4)] * 5 + [(0, 4), (8, 4), (4, 0), (4, 8)] + [(2, 2), (2, 6), (6, 2), (6, 6)] * 4
    frame = pd.DataFrame(
        [(a, b, *one) for a, b in ((0, 0), (1, 0), (0, 1)) for one in star], columns=[*"abmn"]
    )
    values = 5 + (frame.m + frame.n) * (2 + 6 * frame.a + 6 * frame.b)
    model = create("influence").fit(frame, values * np.random.default_rng(1).normal(1, 0.05, len(frame)))
    assert terms(model) == {"m", "n", "a * m", "a * n", "b * m", "b * n"}


def test_an_alternative_group_gives_no_redundant_term():
    frame = options()
    model = create("influence").fit(frame, 2 * frame.jacobi + 5 * frame.line + 9 * frame.zebra)
    assert len(terms(model)) == 2
    assert terms(model) < {"jacobi", "line", "zebra"}


def test_pure_noise_gives_a_constant():
    assert not terms(create("influence").fit(options(), np.random.default_rng(1).normal(9, 0.2, 150)))


def test_a_value_for_which_the_formula_has_no_result_is_refused():
    frame = options()
    model = create("influence").fit(frame, 1 + 20 / frame.cores)
    with pytest.raises(InputError, match="no value at 0"):
        model.predict(frame.assign(cores=0))
