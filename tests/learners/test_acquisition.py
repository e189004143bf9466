"""Regions, active choice, coverage and neighbours."""

import itertools
import random

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.inventory.spaces.regions import Regions
from perfcamp.learners.acquisition.active import most_informative
from perfcamp.learners.acquisition.coverage import as_good_as_uniform
from perfcamp.learners.acquisition.failing import failing_regions
from perfcamp.learners.acquisition.neighbours import neighbours
from perfcamp.learners.regions import find_regions, inside
from perfcamp.learners.sampling.plan import sample as draw_sample
from tests.support import write

SPACE = """
constraints = ["a => n > 2"]
[options]
a = [false, true]
"odd name" = ["it's", "y", "z"]
n = { min = 1, max = 20 }
w = { values = [0.1, 0.2, 0.3], when = "a" }
b = { on = "-b", when = "n > 5" }
"""


def test_a_conjunction_is_found_and_scattered_marks_are_not():
    rng, spurious = np.random.default_rng(0), 0
    features = rng.integers(2, size=(120, 12)).astype(float)
    marked = (features[:, 3] == 1) & (features[:, 7] == 0) & (features[:, 9] == 1)
    (region,) = find_regions(features, marked, 0.05)
    assert sorted(region) == [(3, True, 1), (7, False, 0), (9, True, 1)]
    assert (inside(region, features) == marked).all()
    for _ in range(60):
        spurious += bool(find_regions(features, rng.permutation(marked), 0.05))
    assert spurious <= 4


@settings(max_examples=25)
@given(
    st.sampled_from(
        [
            "not a",
            "`odd name` == 'it''s' and n < 12",
            "w > 0.15",
            "not active(w) or w < 0.15",
            "not b and n > 3",
            "n < 4 or n > 16",
        ]
    ),
    st.integers(0, 99),
)
def test_failing_regions_hold_most_failures_and_nothing_that_worked(condition, seed):
    space = load_space(write("c.toml", SPACE))
    fails, sample = Regions(space, [condition]).holding, draw_sample(space, n=150, seed=seed)
    failed, working = [one for one in sample if fails(one)], [one for one in sample if not fails(one)]
    found = Regions(space, failing_regions(space, [*map(space.key, working)], [*map(space.key, failed)]))
    assert not any(map(found.holding, working))
    assert sum(bool(found.holding(one)) for one in failed) >= 0.8 * len(failed)


def test_active_choice_goes_where_nothing_is_known_and_not_where_a_job_is_out():
    measured, candidates = np.linspace(0, 3, 15), np.linspace(0.05, 10, 60)
    values, rng = [np.exp(np.sin(2 * measured))], np.random.default_rng(0)
    picked = candidates[most_informative(pd.DataFrame([*measured, *candidates]), values, 0, 3, rng)]
    assert picked.min() > 3
    assert np.diff(np.sort(picked)).min() > 0.7
    again = most_informative(pd.DataFrame([*measured, picked[0], *candidates]), values, 1, 1, rng)
    assert abs(candidates[again[0]] - picked[0]) > 0.7


def test_a_sample_of_corners_is_worth_few_uniform_draws():
    rng = np.random.default_rng(0)
    pool, corners = rng.integers(100, size=(800, 6)), 99 * np.array(list(itertools.product([0, 1], repeat=6)))
    assert (
        as_good_as_uniform(
            pd.DataFrame([*corners // 99 * rng.integers(98, 100, corners.shape) * [1, 1, 1, 0, 0, 0], *pool]),
            64,
            rng,
        )
        < 0.4
    )
    assert as_good_as_uniform(pd.DataFrame([*rng.integers(100, size=(64, 6)), *pool]), 64, rng) > 0.8


def test_neighbours_are_valid():
    space = load_space(write("c.toml", SPACE))
    sample = draw_sample(space, n=200)
    found = list(neighbours(space, sample[:3], sample, random.Random(0)))
    assert len({space.key(one) for one in found}) > 30
    assert all(map(space.holds, found))
