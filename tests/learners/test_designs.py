import random
from collections import Counter
from dataclasses import replace
from itertools import combinations, islice

import numpy as np
import pytest

from perfcamp.inventory.spaces.options import NumberRange
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Space
from perfcamp.learners.sampling import designs
from perfcamp.learners.sampling.names import SamplingWarning
from perfcamp.learners.sampling.plan import sample
from tests.spaces import SWITCH, brute_force, option, space


def points(design, *constraints, axes=2, values=9):
    made = space(*constraints, **{f"x{n}": NumberRange(0, 1, values) for n in range(axes)})
    return [made.key(one) for one in sample(made, "all", design)]


def test_central_composite_is_the_papers_figure():
    star, corners = {(0, 4), (8, 4), (4, 0), (4, 8)}, {(1, 1), (1, 7), (7, 1), (7, 7)}
    assert set(points("central-composite")) == {(4, 4)} | star | corners


def test_the_small_plackett_burman_seed_is_the_papers():
    with pytest.warns(SamplingWarning, match="only 4 numeric options"):
        rows = points("plackett-burman:9,3", axes=8, values=3)
    assert rows[:2] == [(0, 1, 2, 2, 0, 2, 1, 1), (1, 0, 1, 2, 2, 0, 2, 1)]
    assert rows[-1] == (0,) * 8


@pytest.mark.parametrize(("runs", "levels", "axes"), [(9, 3, 4), (49, 7, 8), (125, 5, 31)])
def test_any_two_plackett_burman_columns_hold_every_pair_of_levels_equally_often(runs, levels, axes):
    for pair in combinations(zip(*designs.plackett_burman(axes, runs, levels), strict=True), 2):
        assert list(Counter(zip(*pair, strict=True)).values()) == [runs // levels**2] * levels**2


def test_box_behnken_is_the_centre_and_the_middles_of_the_edges():
    rows = points("box-behnken", axes=3)
    assert Counter(tuple(sorted(abs(value - 4) for value in row)) for row in rows) == {
        (0, 0, 0): 1,
        (0, 4, 4): 12,
    }


def test_a_latin_hypercube_has_one_point_in_each_stratum():
    for column in zip(*points("latin-hypercube:10", axes=3, values=100), strict=True):
        assert sorted(value // 10 for value in column) == list(range(10))


def test_one_at_a_time_starts_from_the_defaults():
    made = Space([replace(option("x", (1, 2, 3)), default=1), option("y", (10, 20, 30))])
    rows = [made.key(one) for one in sample(made, "all", "one-at-a-time")]
    assert rows == [(1, 20), (2, 20), (3, 20), (1, 10), (1, 30)]


def test_an_invalid_point_moves_to_the_nearest_one_that_no_other_needs():
    assert set(points("box-behnken", "x0 + x1 > 0 and x1 != 1")) == {(4, 4), (0, 8), (8, 0), (8, 8), (1, 0)}
    rows = points("box-behnken", "x0 + x1 > 0", values=3)
    assert len(rows) == 5
    assert (1, 1) in rows


def test_a_point_moves_to_the_boundary_in_a_space_too_large_to_list():
    rows = points("box-behnken", "x0 >= 1000", values=10**6 + 1)
    assert {(1000, 0), (1000, 10**6)} < set(rows)


def test_a_design_leaves_out_inactive_numbers():
    made = space(a=SWITCH, n=(1, 2, 3), when={"n": "a"})
    assert {made.key(one) for one in sample(made, "option-wise", "plackett-burman:9,3")} == brute_force(made)


@pytest.mark.parametrize("values", [9, 10**6])
@pytest.mark.parametrize("second_order", [False, True])
def test_d_optimal_beats_the_best_of_many_random_designs(values, second_order):
    made = space("x >= y", **dict.fromkeys("xyz", NumberRange(0, 1, values)))
    population = Population(made)

    def determinant(configurations):
        rows = np.array([made.key(one) for one in configurations]) / values
        products = [rows[:, i] * rows[:, j] for i in range(3) for j in range(i + 1)] if second_order else []
        terms = np.column_stack([np.ones(len(rows)), rows, *products])
        return np.linalg.det(terms.T @ terms)

    rivals = [determinant(islice(population.fresh(random.Random(seed)), 20)) for seed in range(100)]
    assert determinant(sample(made, "all", "d-optimal:20")) > max(rivals)
