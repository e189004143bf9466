"""Further fits to a model's rows: ones that a person can read, and ones that leave rows out."""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.errors import Floats, mean_error
from perfcamp.learners.frames import to_frame
from perfcamp.learners.models import create
from perfcamp.learners.models.grouped import configuration_numbers
from perfcamp.orchestrator.model import Model

_TRAINING_ROWS, _TEST_ROWS, _FEWEST_ROWS = 250, 500, 8
_FEWEST_SPARE = 40  # rows to test on, which spares the ten fits of a cross-validation
_FOLDS, _MOST_OPTIONS = 4, 60
# A simpler model is shown if its error is within this factor of the model's, or small anyway.
_MOST_WORSE, _SMALL_ERROR, _USELESS_ERROR = 2, 0.05, 0.3


@dataclass(frozen=True)
class Readable:
    """A formula or a tree as text, with its error."""

    text: str
    error: float | None
    is_own: bool  # it is the model itself, and not a simpler one beside it


def readable(
    model: Model, metric: str, names: tuple[str, ...], own_error: float | None, leading: Sequence[str] = ()
) -> Readable | None:
    """The model itself if its learner has one of these names, and else one by the first, if that is good.

    Among very many options, that gets only the first of the `leading` ones.
    """
    if (own := model.learners[metric]).name in names:
        return Readable(own.describe(), own_error, True)
    frame, values = _rows(model, metric, _sample(model))
    if len(values) < _FEWEST_ROWS:
        return None
    if leading and len(frame.columns) > 2 * _MOST_OPTIONS:
        frame = frame[list(leading[:_MOST_OPTIONS])]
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
    """Pairs of a measurement and its prediction by the same learner without that configuration."""
    keys = _sample(model)
    if len(keys) < _FEWEST_ROWS:
        return []
    frame, values = _rows(model, metric, keys)
    numbers = configuration_numbers(model.space, frame)
    places = np.arange(len(keys)) if numbers is None else numbers
    learner = create(model.learners[metric]).validating(False)
    tests = [places % _FOLDS == fold for fold in range(_FOLDS)]
    if len(keys) > _TRAINING_ROWS / 2:
        share = min(_TRAINING_ROWS / len(keys), 0.75) if numbers is None else 0.75
        tests = [places >= share * (places.max() + 1)]
    pairs: list[tuple[float, float]] = []
    for test in tests:
        with suppress(InputError):  # a factor has no value at some row
            predicted = learner.fit(frame[~test], values[~test]).predict(frame[test])
            pairs += zip(values[test].tolist(), predicted.tolist(), strict=True)
    return pairs


def _sample(model: Model) -> list[Key]:
    """Some rows in random order. A configuration that is drawn brings its rows of all workloads."""
    keys, count = list(model.measured), _TRAINING_ROWS + _TEST_ROWS
    numbers = (
        configuration_numbers(model.space, to_frame(model.space, keys))
        if model.space.workload_names
        else None
    )
    if numbers is None:
        return random.Random(0).sample(keys, min(len(keys), count))
    ranks = np.random.default_rng(0).permutation(numbers.max() + 1)[numbers]
    return [keys[row] for row in np.argsort(ranks, kind="stable")[:count]]


def _rows(model: Model, metric: str, keys: list[Key]) -> tuple[pd.DataFrame, Floats]:
    return to_frame(model.space, keys), np.array([model.measured[key][metric] for key in keys], dtype=float)
