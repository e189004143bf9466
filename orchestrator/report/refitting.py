"""Further fits to a model's rows: ones that a person can read, and ones that leave rows out."""

import random
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcamp.inventory.errors import InputError
from perfcamp.learners.errors import Floats, mean_error
from perfcamp.learners.frames import to_frame
from perfcamp.learners.models import create
from perfcamp.orchestrator.model import Model

_TRAINING_ROWS, _TEST_ROWS, _FEWEST_ROWS = 250, 500, 8
_FEWEST_SPARE = 40  # rows to test on, which spares the ten fits of a cross-validation
_FOLDS = 4
# A simpler model is shown if its error is within this factor of the model's, or small anyway.
_MOST_WORSE, _SMALL_ERROR, _USELESS_ERROR = 2, 0.05, 0.3


@dataclass(frozen=True)
class Readable:
    """A formula or a tree as text, with its error."""

    text: str
    error: float | None
    is_own: bool  # it is the model itself, and not a simpler one beside it


def readable(model: Model, metric: str, names: tuple[str, ...], own_error: float | None) -> Readable | None:
    """The model itself if its learner has one of these names, and else one by the first, if that is good."""
    if (own := model.learners[metric]).name in names:
        return Readable(own.describe(), own_error, True)
    frame, values = _rows(model, metric)
    if len(values) < _FEWEST_ROWS:
        return None
    has_spare = len(values) >= 3 * _FEWEST_SPARE
    learner = create(names[0]).validating(not has_spare)
    rows = min(_TRAINING_ROWS, len(values) - _FEWEST_SPARE) if has_spare else len(values)
    try:
        learner.fit(frame[:rows], values[:rows])
        error = learner.validation_error_
        if has_spare:
            error = mean_error(values[rows:], learner.predict(frame[rows:]))
    except InputError:  # a factor has no value at some row
        return None
    most = min(max(_MOST_WORSE * (own_error or 0), _SMALL_ERROR), _USELESS_ERROR)
    return Readable(learner.describe(), error, False) if error is not None and error <= most else None


def held_out(model: Model, metric: str) -> list[tuple[float, float]]:
    """Measured values, each with its prediction by the same learner without that row."""
    frame, values = _rows(model, metric)
    if len(values) < _FEWEST_ROWS:
        return []
    learner, places = create(model.learners[metric]).validating(False), np.arange(len(values))
    tests = [places % _FOLDS == fold for fold in range(_FOLDS)]
    if len(values) > _TRAINING_ROWS / 2:
        tests = [places >= min(_TRAINING_ROWS, 0.75 * len(values))]
    pairs: list[tuple[float, float]] = []
    for test in tests:
        with suppress(InputError):  # a factor has no value at some row
            predicted = learner.fit(frame[~test], values[~test]).predict(frame[test])
            pairs += zip(values[test].tolist(), predicted.tolist(), strict=True)
    return pairs


def _rows(model: Model, metric: str) -> tuple[pd.DataFrame, Floats]:
    count = min(len(model.measured), _TRAINING_ROWS + _TEST_ROWS)
    keys = random.Random(0).sample(list(model.measured), count)
    return to_frame(model.space, keys), np.array([model.measured[key][metric] for key in keys], dtype=float)
