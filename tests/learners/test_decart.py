import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from perfcamp.learners.errors import mean_error
from perfcamp.learners.models import create
from perfcamp.learners.models.growing import TreeBuilder, TreeParameters
from perfcamp.learners.models.tuning import GRID, TUNINGS
from perfcamp.learners.resampling import RESAMPLINGS, cross_validation
from tests.support import shared


def test_the_papers_worked_example():
    table = pd.read_csv(shared("measurements/x264-worked-example.csv")).to_numpy(dtype=float)
    tree = TreeBuilder(table[:, :-1], table[:, -1], seed=0).tree(TreeParameters(4, 2, 1e-6))
    assert tree.feature[0] == 13
    assert sorted(tree.value[tree.left < 0]) == pytest.approx(
        [255, 268, 402.5, 507.67, 570.67, 626], abs=0.01
    )


def test_each_setting_scores_as_a_tree_grown_for_it_alone():
    rng = np.random.default_rng(0)
    features = rng.permutation(70)[:, None] * 1.0  # one feature, so that no two splits tie
    values = 5 + np.sin(features[:, 0] / 9) + rng.normal(0, 0.1, 70)
    splits, settings = cross_validation(70, rng), GRID[::7]
    expected = []
    for minsplit, minbucket, cp in settings:
        predicted = np.zeros(70)
        for train, test in splits:
            tree = DecisionTreeRegressor(
                min_samples_split=max(minsplit, 2),
                min_samples_leaf=minbucket,
                ccp_alpha=cp * values[train].var(),
            )
            predicted[test] = tree.fit(features[train], values[train]).predict(features[test])
        expected.append(mean_error(values, predicted))
    assert TreeBuilder(features, values, seed=0).validation_errors(settings, splits) == pytest.approx(
        expected
    )


def steps(rows):
    features = np.random.default_rng(0).integers(2, size=(rows, 4))
    return features, 10.0 + 30 * features[:, 0] + 20 * features[:, 0] * features[:, 1]


@pytest.mark.parametrize("resampling", RESAMPLINGS)
@pytest.mark.parametrize("tuning", TUNINGS)
def test_every_resampling_and_tuning_finds_an_exact_tree(resampling, tuning):
    model = create("decart", resampling=resampling, tuning=tuning).fit(*steps(60))
    assert model.validation_error_ == pytest.approx(0, abs=1e-9)
    assert sorted(model.tree_.value[model.tree_.left < 0]) == [10, 40, 60]


@pytest.mark.parametrize("name", RESAMPLINGS)
@pytest.mark.parametrize("rows", [2, 9, 50])
def test_no_row_is_validated_on_after_being_trained_on(name, rows):
    for train, test in RESAMPLINGS[name](rows, np.random.default_rng(0)):
        assert min(len(train), len(test)) > 0
        assert sorted([*set(train), *test]) == list(range(rows))


def test_bayesian_search_does_better_than_random_search():
    def score(settings):
        return np.array([abs(one.minsplit - 17) + abs(np.log10(one.cp) + 4) for one in settings])

    def best(tuning):
        return np.mean(
            [min(TUNINGS[tuning](score, 15, np.random.default_rng(n)).values()) for n in range(10)]
        )

    assert best("bayesian") < best("random") / 2


@pytest.mark.parametrize(("rows", "expected"), [(12, (4, 2)), (45, (10, 5)), (100, (20, 10)), (155, (16, 8))])
def test_plain_cart_follows_the_papers_rules(rows, expected):
    assert create("cart").fit(*steps(rows)).setting_ == (*expected, 0.001)


def test_a_tree_prints_its_conditions():
    frame = pd.DataFrame({"mode": ["a", "b", "b"] * 9, "size": [1, 1, 4] * 9})
    assert create("decart").fit(frame, [1, 2, 9] * 9).describe().split("\n")[:2] == [
        "all: 4 (n = 27)",
        "  size <= 2.5: 1.5 (n = 18)",
    ]
