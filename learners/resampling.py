"""Splitting a sample of two or more rows into rows to train on and rows to validate on."""

from collections.abc import Callable

import numpy as np

from perfcamp.learners.errors import Floats, Indices, error_scales

Split = tuple[Indices, Indices]

FOLDS = 10
_HELD_OUT = 0.3


def cross_validation(rows: int, rng: np.random.Generator, count: int = FOLDS) -> list[Split]:
    """With fewer rows than folds, each is left out in turn."""
    folds = rng.permutation(rows) % count
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(min(count, rows))]


def hold_out(rows: int, rng: np.random.Generator) -> list[Split]:
    """Seven tenths to train on."""
    order, held = rng.permutation(rows), max(round(rows * _HELD_OUT), 1)
    return [(order[held:], order[:held])]


def bootstrap(rows: int, rng: np.random.Generator) -> list[Split]:
    """Trains on a draw with replacement, and validates on the rows that it missed."""
    while True:
        train = rng.integers(rows, size=rows)
        if len(missed := np.setdiff1d(np.arange(rows), train)):
            return [(train, missed)]


RESAMPLINGS: dict[str, Callable[[int, np.random.Generator], list[Split]]] = {
    "cross-validation": cross_validation,
    "hold-out": hold_out,
    "bootstrap": bootstrap,
}


def validation_error(
    values: Floats,
    predict: Callable[[Indices, Indices], Floats],
    rng: np.random.Generator,
    all_folds_up_to: int,
) -> float | None:
    """By cross-validation, or above `all_folds_up_to` rows by its first fold. None for a single row.

    `predict` takes the training and the test rows.
    """
    if len(values) < 2:
        return None
    scales, splits = error_scales(values), cross_validation(len(values), rng)
    if len(values) > all_folds_up_to:
        splits = splits[:1]
    errors = [np.abs(predict(train, test) - values[test]) / scales[test] for train, test in splits]
    return float(np.concatenate(errors).mean())
