"""What holds for every learner."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from perfcamp.learners.models import create, from_data
from perfcamp.learners.models.features import UnseenLevelWarning

NAMES = ["decart", "cart", "influence", "gp", "auto"]
each_learner = pytest.mark.parametrize("name", NAMES)


def mixed(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "fast": rng.random(rows) < 0.5,
            "mode": rng.choice(["a", "b", "c"], rows),
            "tolerance": rng.choice([1e-12, 1e-10, np.nan], rows),
            "constant": 1,
        }
    )
    return frame, 10 + 2 * frame.fast + 4 * (frame["mode"] == "b") + 8 * (frame.tolerance == 1e-12)


@each_learner
def test_switches_choices_tiny_numbers_and_gaps_are_learned_and_survive_json(name):
    model = create(name, seed=1).fit(*mixed(300))
    restored = from_data(json.loads(json.dumps(model.to_data())))
    others, expected = mixed(50, seed=1)
    assert restored.predict(others[others.columns[::-1]]) == pytest.approx(model.predict(others), rel=1e-9)
    assert restored.describe() == model.describe()
    assert model.predict(others) == pytest.approx(
        expected, rel={"cart": 0.1, "gp": 1e-3, "auto": 1e-3}.get(name, 1e-6)
    )


@each_learner
def test_the_validation_error_is_not_the_training_error(name):
    rng = np.random.default_rng(0)
    assert create(name).fit(rng.random((60, 4)), rng.uniform(1, 3, 60)).validation_error_ > 0.2


@each_learner
@pytest.mark.parametrize("values", [[3.0], [3.0, 3.0], [0.0, 0.0, 0.0], [-1.0, 0.0, 1.0, 5.0]])
def test_few_constant_and_negative_values_give_numbers(name, values):
    rows = np.arange(len(values))[:, None] // 2
    model = create(name).fit(rows, values)
    assert np.isfinite(model.predict(rows)).all()
    assert (model.validation_error_ is None) if len(values) == 1 else np.isfinite(model.validation_error_)


@each_learner
def test_an_unseen_level_is_warned_of(name):
    frame, values = mixed(40)
    with pytest.warns(UnseenLevelWarning, match="mode = z"):
        assert np.isfinite(create(name).fit(frame, values).predict(frame.assign(mode="z"))).all()


@each_learner
def test_a_choice_that_was_never_active_may_become_so(name):
    frame, values = mixed(40)
    model = create(name).fit(frame.assign(mode=np.full(40, None)), values)
    with pytest.warns(UnseenLevelWarning, match="mode = a, b, c"):
        assert np.isfinite(model.predict(frame)).all()


def test_a_column_of_labels_is_refused():
    with pytest.raises(ValueError, match="label or a date"):
        create().fit(pd.DataFrame({"id": list(map(str, range(3000)))}), np.ones(3000))


@parametrize_with_checks(
    [create(name) for name in (*NAMES[:-2], "sklearn.linear_model.Ridge")] + [create("auto", validate=False)]
)
def test_scikit_learn_conformance(estimator, check):
    check(estimator)
