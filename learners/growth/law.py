"""Growth laws in the performance model normal form of Calotoiu et al., which Extra-P uses.

A law is a constant and a few terms, each a product of powers and logarithms of the numbers. Measurements
seldom tell the likeliest laws apart, so a stochastic search collects them, and each counts by its posterior
probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import numpy as np
from scipy.special import gammaln

from perfcamp.learners.errors import Floats, Indices

# The powers, by how unusual they are, as minus the logarithm of a prior probability.
_POWERS = {
    "0": 0.0,
    "1": 1.0,
    "2 -1": 1.5,
    "3 1/2": 2.5,
    "3/2 -1/2 1/3 2/3": 3.5,
    "1/4 3/4 5/4 4/3 5/3 7/4 9/4 7/3 5/2 8/3 11/4 4 -2 -1/3 -2/3": 5.0,
}
_LOGARITHMS = (0.0, 1.2, 3.5)  # the same, for none, one and its square
_TERM_COST, _NEGATIVE_COST = 1.0, 4.0
_SHAPES = [(Fraction(power), logs) for some in _POWERS for power in some.split() for logs in range(3)]
_COSTS = np.array(
    [cost + more for some, cost in _POWERS.items() for _ in some.split() for more in _LOGARITHMS]
)

_MOST_TERMS = 3
_CHAINS, _SWEEPS, _KEPT, _DRAWS = 6, 12, 4, 400
_LEAST_NOISE = 0.005  # no law is taken to be truer than this

Terms = tuple[tuple[int, ...], ...]  # for each term, the place in `_SHAPES` of each number's shape


@dataclass(frozen=True)
class Law:
    """Draws from the posterior over laws. The first is the likeliest, with its best coefficients."""

    terms: list[Terms]
    coefficients: list[Floats]  # the constant first
    noise: float  # the relative deviation of a measurement from the likeliest

    @classmethod
    def fit(cls, numbers: Floats, values: Floats, rng: np.random.Generator) -> "Law":
        """There is a column for each number. Numbers and values are positive."""
        search = _Search(numbers, values)
        scores = search.run(rng)
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        weights = np.exp(np.array([scores[law] for law in ranked]) - scores[ranked[0]])
        best, _, noise = search.solve(ranked[0])
        terms, coefficients = [ranked[0]], [best]
        for law, count in zip(ranked, rng.multinomial(_DRAWS, weights / weights.sum()), strict=True):
            if count:
                means, root, _ = search.solve(law)
                freedom = max(len(values) - len(means), 1)
                scales = np.sqrt(freedom / rng.chisquare(freedom, (count, 1)))
                terms += [law] * count
                coefficients += list(means + scales * rng.normal(size=(count, len(means))) @ root.T)
        return cls(terms, coefficients, noise)

    def levels(self, numbers: Floats) -> Floats:
        """The logarithm of each draw's value, in a row for each draw. A value below zero counts as tiny."""
        values = self.values(numbers)
        least = 1e-3 * np.abs(np.median(values, axis=0)) + 1e-300
        return np.asarray(np.log(np.clip(values, least, 1e300)))

    def values(self, numbers: Floats) -> Floats:
        """The law's values at these numbers, in a row for each draw."""
        columns = {terms: _columns(numbers, terms) for terms in set(self.terms)}
        return np.array(
            [columns[terms] @ own for terms, own in zip(self.terms, self.coefficients, strict=True)]
        )

    def mentions(self, place: int) -> bool:
        return any(term[place] for term in self.terms[0])

    def text(self, names: Sequence[str], factor: float = 1) -> str:
        constant, *others = factor * self.coefficients[0]
        text = f"{constant:.3g}"
        for coefficient, term in zip(others, self.terms[0], strict=True):
            shapes = (_shape_text(name, *_SHAPES[shape]) for name, shape in zip(names, term, strict=True))
            text += f" {'-' if coefficient < 0 else '+'} {abs(coefficient):.3g}{''.join(shapes)}"
        return text


class _Search:
    """Gibbs sampling over the shapes, with the coefficients and the noise integrated out."""

    def __init__(self, numbers: Floats, values: Floats) -> None:
        self._numbers, self._values = numbers, values
        self._shapes = np.array(
            [[_shaped(column, shape) for shape in range(len(_SHAPES))] for column in numbers.T]
        )
        has_logarithm = np.array([logs > 0 for _, logs in _SHAPES])
        self._costs = _COSTS + np.where(has_logarithm & (numbers.min(axis=0) < 1)[:, None], np.inf, 0)
        self._count = max(min(_MOST_TERMS, numbers.shape[1] + 1, (len(values) - 2) // 2), 1)

    def run(self, rng: np.random.Generator) -> dict[Terms, float]:
        """The logarithm of the posterior, less a constant, of each good law that it has met."""
        found: dict[Terms, float] = {}
        width = self._numbers.shape[1]
        for chain in range(_CHAINS if width > 1 else 2):
            state = np.zeros((self._count, width), dtype=np.intp)
            for sweep in range(_SWEEPS):
                heat = 1 + len(self._values) / 8 * 0.4**sweep if chain else 1
                if sweep == _SWEEPS // 2:  # one term starts anew, to leave a local optimum
                    state[rng.integers(self._count)] = 0
                for term, number in product(range(self._count), rng.permutation(width)):
                    scores = self._scores(state, term, number)
                    for shape in np.argsort(-scores)[:_KEPT]:
                        state[term, number] = shape
                        found[tuple(sorted(tuple(row) for row in state.tolist() if any(row)))] = scores[shape]
                    state[term, number] = (scores / heat + rng.gumbel(size=len(scores))).argmax()
        return found

    def solve(self, terms: Terms) -> tuple[Floats, Floats, float]:
        """The coefficients, a root of their covariance, and the noise."""
        columns = _columns(self._numbers, terms) / self._values[:, None]
        sizes = np.sqrt((columns**2).mean(axis=0)) + 1e-300
        columns = columns / sizes
        inverse = np.linalg.inv(columns.T @ columns + _LEAST_NOISE**2 * np.eye(len(sizes)))
        means = inverse @ columns.sum(axis=0)
        squares = ((columns @ means - 1) ** 2).sum() / max(len(columns) - len(sizes), 1)
        noise = float(np.sqrt(squares + _LEAST_NOISE**2))
        return means / sizes, noise * np.linalg.cholesky(inverse) / sizes[:, None], noise

    def _scores(self, state: Indices, term: int, number: int) -> Floats:
        """For each shape that this number could have in this term. Errors are relative: the target is 1."""
        rows, places = len(self._values), np.arange(state.shape[1])
        others = [shapes for place, shapes in enumerate(state) if place != term and shapes.any()]
        products = (self._shapes[places, shapes].prod(axis=0) for shapes in others)
        fixed = _unit([np.ones(rows), *products] / self._values)
        rest = np.where(places == number, 0, state[term])
        tried = _unit(self._shapes[number] * (self._shapes[places, rest].prod(axis=0) / self._values))
        is_present = (np.arange(len(_SHAPES)) > 0) | rest.any()
        tried *= is_present[:, None]

        size = len(fixed) + 1
        grams, sums = np.zeros((len(tried), size, size)), np.zeros((len(tried), size))
        grams[:, :-1, :-1], sums[:, :-1] = fixed @ fixed.T, fixed.sum(axis=1)
        grams[:, -1, :-1] = grams[:, :-1, -1] = tried @ fixed.T
        grams[:, -1, -1], sums[:, -1] = np.where(is_present, rows, 1), tried.sum(axis=1)
        grams += _LEAST_NOISE**2 * np.eye(size)
        means = np.linalg.solve(grams, sums[..., None])[..., 0]
        squares = np.maximum(rows - (means * sums).sum(axis=1), 0) + rows * _LEAST_NOISE**2
        halves = np.maximum(rows - len(fixed) - is_present, 1) / 2
        # Terms that are nearly alike must not gain from the flat prior on their coefficients.
        volumes = np.linalg.slogdet(grams + (squares / rows)[:, None, None] * np.eye(size))[1] / 2
        other_costs = sum(self._costs[places, shapes].sum() + _TERM_COST for shapes in others)
        costs = other_costs + self._costs[places, rest].sum() + self._costs[number]
        costs[is_present] += _TERM_COST
        costs += _NEGATIVE_COST * (means < -0.01).sum(axis=1)
        return np.asarray(gammaln(halves) - halves * np.log(np.pi * squares) - volumes - costs)


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.sqrt((rows**2).mean(axis=1, keepdims=True)) + 1e-300))


def _shaped(column: Floats, shape: int) -> Floats:
    power, logs = _SHAPES[shape]
    return np.asarray(column ** float(power) * np.log2(np.maximum(column, 1)) ** logs)


def _columns(numbers: Floats, terms: Terms) -> Floats:
    products = (np.prod(list(map(_shaped, numbers.T, term)), axis=0) for term in terms)
    return np.column_stack([np.ones(len(numbers)), *products])


def _shape_text(name: str, power: Fraction, logs: int) -> str:
    size = abs(power)
    exponent = "" if size == 1 else f"^{size}" if size.denominator == 1 else f"^({size})"
    raised = f" {'/' if power < 0 else '*'} {name}{exponent}" if power else ""
    return raised + ("", f" * log2({name})", f" * log2({name})^2")[logs]
