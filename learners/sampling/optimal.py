"""D-optimal designs by the k-exchange algorithm."""

import math
from itertools import combinations

import numpy as np

from perfcamp.learners.errors import Floats, Indices

_STARTS = 4
_MOST_TERMS = 100
_RIDGE = 1e-8  # keeps a singular starting design invertible
_LEAST_GAIN = 1e-6


def d_optimal(candidates: Floats, size: int, rng: np.random.Generator) -> Indices:
    """The `size` distinct rows that make det(X'X) as large as could be found."""
    if size >= len(candidates):
        return np.arange(len(candidates))
    terms = _model_matrix(candidates, size)
    designs = [_exchange(terms, rng.choice(len(terms), size, replace=False)) for _ in range(_STARTS)]
    return np.sort(max(designs, key=lambda rows: np.linalg.slogdet(_information(terms[rows]))[1]))


def _model_matrix(points: Floats, size: int) -> Floats:
    """The richest model that `size` points can fit: second-order, without interactions, or linear.

    Its columns are made orthonormal, which drops redundant ones and changes no design's rank.
    """
    axes = points.shape[1]
    scaled = (points - points.mean(axis=0)) / np.maximum(np.ptp(points, axis=0), np.finfo(float).tiny)
    columns = [np.ones(len(points)), *scaled.T]
    most = min(size, _MOST_TERMS)
    if 1 + 2 * axes <= most:
        columns += list(scaled.T**2)
        if 1 + 2 * axes + math.comb(axes, 2) <= most:
            columns += [axis * other for axis, other in combinations(scaled.T, 2)]
    basis, weights, _ = np.linalg.svd(np.column_stack(columns), full_matrices=False)
    orthonormal: Floats = basis[:, weights > 1e-9 * weights[0]] * math.sqrt(len(points))
    return orthonormal


def _information(terms: Floats) -> Floats:
    return terms.T @ terms + _RIDGE * np.eye(terms.shape[1])


def _exchange(terms: Floats, rows: Indices) -> Indices:
    """Swaps each of the k rows that say least for the candidate that gains most, until none gains."""
    k = max(len(rows) // 4, min(len(rows), 25))
    for _ in range(10 * len(rows)):
        spread = terms @ np.linalg.inv(_information(terms[rows]))
        variances = np.einsum("ij,ij->i", spread, terms)
        improved = False
        for place in np.argsort(variances[rows], kind="stable")[:k]:
            old = rows[place]
            gains = (1 + variances) * (1 - variances[old]) + (spread @ terms[old]) ** 2 - 1
            gains[rows] = 0
            if gains.max() > _LEAST_GAIN:
                rows[place], improved = gains.argmax(), True
                spread = terms @ np.linalg.inv(_information(terms[rows]))
                variances = np.einsum("ij,ij->i", spread, terms)
        if not improved:
            break
    return rows
