"""A user's own regressor."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

from perfcamp.inventory.errors import InputError
from perfcamp.learners.models import create, from_data

ROWS = np.random.default_rng(0).integers(1, 9, (40, 3))
VALUES = 5.0 + ROWS[:, 0] * ROWS[:, 1]


def reopened(model):
    return from_data(json.loads(json.dumps(model.to_data(), allow_nan=False)))


def test_a_pipeline_is_validated_and_survives_json():
    model = create(make_pipeline(PolynomialFeatures(2), LinearRegression())).fit(ROWS, VALUES)
    assert model.validation_error_ < 1e-9
    assert reopened(model).predict([[20, 30, 1]]) == pytest.approx([605])


@pytest.mark.parametrize("given", [ExtraTreesRegressor(), "sklearn.ensemble.ExtraTreesRegressor"])
def test_a_random_regressor_is_seeded_so_that_it_opens_the_same(given):
    model = create(given, seed=3, n_estimators=5).fit(ROWS, VALUES)
    assert len(model.regressor_.estimators_) == 5
    assert model.validation_error_ > 0.01
    assert reopened(model).predict(ROWS + 0.5).tolist() == model.predict(ROWS + 0.5).tolist()


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("sklearn.svm.Svr", {}, "cannot be imported"),
        ("os.system", {}, "not a scikit-learn estimator"),
        ("sklearn.preprocessing.StandardScaler", {}, "not a scikit-learn regressor"),
        ("sklearn.svm.SVR", {"cost": 1}, "cost"),
        ("decart", {"tunning": "grid"}, "Did you mean 'tuning'"),
    ],
)
def test_what_is_no_learner_is_refused(name, parameters, message):
    with pytest.raises(InputError, match=message):
        create(name, **parameters)


def test_a_regressor_that_cannot_work_or_be_saved_says_so():
    with pytest.raises(InputError, match="cannot predict"):
        create(KNeighborsRegressor(50)).fit(ROWS, VALUES)
    with pytest.raises(InputError, match="cannot be saved"):
        create(make_pipeline(FunctionTransformer(np.log), LinearRegression())).saved_parameters()


def test_opening_a_model_writes_no_cache():
    search = GridSearchCV(
        make_pipeline(PolynomialFeatures(), LinearRegression(), memory="x"), {"memory": ["y"]}
    )
    data = json.dumps(create(search, validate=False).fit(ROWS, VALUES).to_data())
    from_data(json.loads(data.replace('"x"', '"planted"').replace('"y"', '"planted"')))
    assert not Path("planted").exists()
