"""Forward selection of terms, judged on rows left out one at a time.

Each step picks the best of many candidates, and one of those always fits the noise a little. So a
term must gain more than the best useless one would, or noise would put idle options in the formula.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from perfcamp.learners.errors import Floats
from perfcamp.learners.models.features import Feature
from perfcamp.learners.models.terms import Factor, Term

MAX_TERMS, MAX_FACTORS = 40, 4

_PATIENCE = 3  # steps without a gain, since a term may help only once another has joined it
_MANY_FACTORS = 100  # with more, only options already in the model are tried in interactions
_REDUNDANT = 1e-7
_EXACT = 1e-18  # a mean squared relative error that is only rounding


class Selection:
    """Chooses the terms of a formula, one after another, by their leave-one-out error.

    Errors are divided by `scales`. The constant is the first term.
    """

    def __init__(
        self, factors: Mapping[Factor, Floats], features: Sequence[Feature], values: Floats, scales: Floats
    ) -> None:
        self._factors, self._features = factors, features
        self._target, self._weights = values / scales, 1 / scales
        self._term_penalty = 3 * math.log(len(self._factors) + 1) + 2
        self._most = min(MAX_TERMS, len(values) // 2 + 1)
        self._fitted: list[Term] = []  # the terms of the last fit, which is often asked for twice

    def quick(self) -> list[Term]:
        return self._grown([()], MAX_FACTORS)

    def thorough(self) -> list[Term]:
        """An early long product can stand in for two short ones, so this also tries the short first."""
        short_first: list[Term] = [()]
        for longest in (1, 2, MAX_FACTORS):
            short_first = self._grown(short_first, longest)
        return min(self.quick(), short_first, key=self._cost)

    def _grown(self, terms: list[Term], longest: int) -> list[Term]:
        best, best_cost, idle = terms, self._cost(terms), 0
        while idle < _PATIENCE and len(terms) < self._most:
            if not (step := self._best_addition(terms, terms, longest)):
                break
            cost, terms = step
            if cost < best_cost:
                cost, terms = self._revised(cost, terms, longest)
                best, best_cost, idle = terms, cost, 0
            else:
                idle += 1
        return best

    def _revised(self, cost: float, terms: list[Term], longest: int) -> tuple[float, list[Term]]:
        """Drops or replaces each term that later ones have made a poor choice."""
        for term in terms[1:]:
            rest = [other for other in terms if other != term]
            for step in ((self._cost(rest), rest), self._best_addition(rest, _shortened(term), longest)):
                if step and step[0] < cost - 1e-6:
                    cost, terms = step
        return cost, terms

    def _best_addition(
        self, terms: list[Term], stems: list[Term], longest: int
    ) -> tuple[float, list[Term]] | None:
        """Tries each stem, and each stem with one more factor."""
        known = {factor.feature for term in terms for factor in term}
        few = len(self._factors) <= _MANY_FACTORS
        candidates = dict.fromkeys(stems)
        for stem in stems:
            options = {self._features[factor.feature].option for factor in stem}
            for factor in self._factors if len(stem) < longest else ():
                if self._features[factor.feature].option not in options and (
                    few or not stem or factor.feature in known
                ):
                    candidates[tuple(sorted((*stem, factor)))] = None
        listed = [term for term in candidates if term not in terms]
        if not listed:
            return None
        basis, residuals, leverages = self._fit(terms)
        columns = self._columns(listed)
        columns -= basis @ (basis.T @ columns)
        sizes = np.linalg.norm(columns, axis=0)
        columns /= np.maximum(sizes, _REDUNDANT)
        after = residuals[:, None] - columns * (residuals @ columns)
        penalties = [self._penalty([term]) for term in listed]
        costs = self._misfit(after, leverages[:, None] + columns**2) + penalties
        # A term that the others already add up to, such as the last of an alternative group, is never taken.
        costs[sizes < _REDUNDANT] = np.inf
        best = int(costs.argmin())
        return (costs[best] + self._penalty(terms), [*terms, listed[best]]) if costs[best] < np.inf else None

    def _cost(self, terms: list[Term]) -> float:
        _, residuals, leverages = self._fit(terms)
        return float(self._misfit(residuals[:, None], leverages[:, None])[0]) + self._penalty(terms)

    def _fit(self, terms: list[Term]) -> tuple[Floats, Floats, Floats]:
        if terms != self._fitted:
            self._fitted, self._basis = terms, np.linalg.qr(self._columns(terms))[0]
        basis = self._basis
        return basis, self._target - basis @ (basis.T @ self._target), (basis**2).sum(axis=1)

    def _columns(self, terms: list[Term]) -> Floats:
        """A column for each term, weighted by row and scaled to length one."""
        columns = np.array(
            [math.prod((self._factors[factor] for factor in term), start=self._weights) for term in terms]
        ).T
        return np.asarray(columns / np.maximum(np.linalg.norm(columns, axis=0), np.finfo(float).tiny))

    def _misfit(self, residuals: Floats, leverages: Floats) -> Floats:
        """From each row's error when the fit leaves it out. A term that one row decides is unproven."""
        left_out = np.where(leverages < 1 - 1e-9, residuals / np.maximum(1 - leverages, 1e-9), 1.0)
        return np.asarray(len(residuals) * np.log((left_out**2).mean(axis=0) + _EXACT))

    def _penalty(self, terms: list[Term]) -> float:
        """Of two terms that fit alike, the simpler wins."""
        return self._term_penalty * len(terms) + sum(map(_complexity, terms))


@lru_cache(maxsize=10_000)
def _complexity(term: Term) -> int:
    return sum(1 if factor.shape == "{}" else 2 for factor in term)


def _shortened(term: Term) -> list[Term]:
    return [term, *(term[:place] + term[place + 1 :] for place in range(len(term)))]
