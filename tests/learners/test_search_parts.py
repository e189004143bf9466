"""What a search chooses by: fronts and their volume, surrogates, and changes from a configuration."""

import itertools
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.learners.models.censored import mean_above
from perfcamp.learners.sampling.plan import sample as draw_sample
from perfcamp.learners.search.acquisition import Acquisition
from perfcamp.learners.search.changes import changes, jumps, mixed, reversions, variation
from perfcamp.learners.search.encoding import Encoder
from perfcamp.learners.search.improvement import NonDominatedRegion, pareto_front
from perfcamp.learners.search.spreading import far_apart
from perfcamp.learners.search.surrogate import Costs, Surrogate, Variant
from tests.support import write

SPACE = """
constraints = ["a => n > 2"]
[options]
a = [false, true]
b = [false, true]
n = { min = 1, max = 40 }
c = { values = ["x", "y", "z"], when = "b" }
"""
POINTS = st.integers(2, 4).flatmap(
    lambda width: st.lists(st.tuples(*[st.integers(0, 3)] * width), min_size=1, max_size=8)
)


def is_covered(point, others):
    return any(all(np.less_equal(other, point)) for other in others)


@given(POINTS)
@settings(derandomize=True, deadline=None)
def test_the_front_is_what_nothing_beats(points):
    front = [points[row] for row in pareto_front(np.array(points))]
    assert front == sorted(one for one in set(points) if not is_covered(one, set(points) - {one}))


@given(POINTS)
@settings(derandomize=True, deadline=None)
def test_a_sure_candidate_improves_by_the_cells_that_only_it_covers(points):
    new, *known = points
    cells = list(itertools.product(range(4), repeat=len(new)))
    region = NonDominatedRegion.beyond(
        np.array([*known, [4] * len(new)], dtype=float), np.full(len(new), 4.0)
    )
    gain = np.exp(region.log_improvements(np.array([new], dtype=float), np.full((1, len(new)), 1e-9)))
    assert gain == pytest.approx(
        [sum(is_covered(one, [new]) > is_covered(one, known) for one in cells)], abs=1e-5
    )


def test_the_mean_above_a_bound_is_that_of_draws():
    draws = np.random.default_rng(0).normal(1, 2, 400_000)
    found = mean_above(np.ones(3), np.full(3, 2), np.array([-9, 2, 99]))
    assert found == pytest.approx([1, draws[draws > 2].mean(), 99], rel=0.01)


def fitted(measured, values, goal="min", variant=None, stopped=()):
    """`stopped` are the bounds of the last of the measured."""
    encoder = Encoder(pd.DataFrame({"n": np.arange(1.0, 101)}))
    known, everything = (
        encoder(pd.DataFrame({"n": np.array(some, dtype=float)})) for some in (measured, range(1, 101))
    )
    costs = Costs.of_metric(np.array(values), np.zeros(len(values)), np.array(stopped), goal, ())
    return (
        Surrogate(known, costs, encoder.priors, variant or Variant(), np.random.default_rng(0)),
        known,
        everything,
    )


@pytest.mark.parametrize("turn", range(6))
@pytest.mark.parametrize(("goal", "near"), [("min", range(36, 46)), ("max", range(92, 101))])
def test_every_style_goes_towards_its_goal(turn, goal, near):
    measured = np.arange(1, 100, 9)
    surrogate, known, everything = fitted(measured, 500.0 + (measured - 41) ** 2, goal, Variant.of_turn(turn))
    assert 1 + Acquisition([surrogate], [], known).scores(everything).argmax() in near


def test_a_batch_is_spread_out():
    surrogate, known, everything = fitted([1, 50, 100], [3.0, 2, 3], variant=Variant(inflation=2))
    picks = Acquisition([surrogate], [], known).batch(everything, np.zeros(100), 4)
    assert len(set(picks)) == 4
    assert np.ptp(picks) > 20


def test_a_stopped_run_teaches_that_its_neighbours_are_slow():
    surrogate, _, everything = fitted([10, 20, 30, 40, 70, 80, 90], [1.3, 1.2, 1.1, 1], stopped=[2, 2, 2])
    assert np.exp(surrogate.predict(everything)[0][[74, 84]]).min() > 1.9


def test_powers_of_two_can_be_learned():
    measured = [4, 16, 32, 12, 20, 40, 56, 72, 90]
    surrogate, _, everything = fitted(measured, [1.0] * 3 + [2] * 6)
    assert np.exp(surrogate.predict(everything)[0][[62, 63, 64]]) == pytest.approx([2, 1, 2], rel=0.2)


def test_changed_configurations_are_valid():
    space, rng = load_space(write("c.toml", SPACE)), random.Random(0)
    sample = draw_sample(space, n=30)
    for base, other in itertools.pairwise(sample):
        singles = list(filter(None, (mixed(space, base, other, [name]) for name in changes(base, other))))
        losses = [rng.gauss(0, 1) for _ in singles]
        undone = list(reversions(space, other, base, changes(other, base)))
        found = [variation(space, base, other, 0.5, rng), *singles, *undone]
        assert all(map(space.holds, [*found, *jumps(space, base, singles, losses, sample, rng)]))


def test_jumps_keep_what_matters_and_change_much_else():
    space = load_space(write("c.toml", "[options]\n" + "".join(f"s{n} = [false, true]\n" for n in range(60))))
    leader, donors = dict.fromkeys(space.options, False), draw_sample(space, n=50)
    singles = [leader | {name: True} for name in leader]
    found = list(jumps(space, leader, singles, [0.01] * 59 + [5], donors, random.Random(0)))
    assert not any(one["s59"] for one in found)
    assert np.median([sum(one.values()) for one in found]) > 10


def test_a_first_round_lies_far_apart():
    space = load_space(write("c.toml", "[options]\nn = { min = 0, max = 100 }"))
    pool = [{"n": n} for n in range(1, 101)]
    assert [one["n"] for one in far_apart(space, pool, [(0,)], 3)] == [100, 50, 25]
