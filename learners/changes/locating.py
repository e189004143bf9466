"""Which region has changed: a posterior over conjunctions, and the runs that tell them apart."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import entr, logsumexp
from scipy.stats import t as student

from perfcamp.learners.errors import Floats, Indices
from perfcamp.learners.regions import Marks

_SIZES = 1.5 ** np.arange(9)  # of a change, in thresholds. Each is as likely as the others beforehand.
_SPREAD = 0.2  # of a change within its region, over its size
_LEAST_NOISE = 0.25  # in thresholds. A configuration differs by so much for reasons of its own.
_FREEDOM = 4  # of the Student-t noise of one pair
_MOST_EVIDENCE = 5.0  # from one configuration, as a logarithm. So one alone makes no region.
_MOST_IF_SURE = 12.0
_MOST_CONDITIONS = 5
_DAMPING = 0.25  # of the evidence against a conjunction, while further conditions may yet remove it
_BEAM_CELLS, _KEPT = 12_000, 150
_LEAST_GAIN = 0.02  # of a pair that is worth making, in nats


def evidence(values: Floats, counts: Indices, noise: float, threshold: float, is_sure: Marks) -> Floats:
    """For each size of change, the log-likelihood ratio of each configuration's having changed by it.

    `values` are the configurations' typical differences, over `counts` pairs with this noise each. A
    configuration `is_sure` if its own pairs have confirmed its change.
    """
    sizes, scales = threshold * _SIZES[:, None], np.hypot(noise / np.sqrt(counts), _LEAST_NOISE * threshold)
    values, freedom = np.clip(values, -scales, sizes[-1]), _FREEDOM * counts
    changed = student.logpdf(values, freedom, sizes, np.hypot(scales, _SPREAD * sizes))
    ratios = changed - student.logpdf(values, freedom, 0, scales)
    return np.asarray(np.clip(ratios, -_MOST_EVIDENCE, np.where(is_sure, _MOST_IF_SURE, _MOST_EVIDENCE)))


@dataclass(frozen=True)
class RegionPosterior:
    """The regions that may have changed, the likeliest first."""

    regions: list[tuple[int, ...]]  # the conditions of each
    inside: Marks  # for each region, the configurations of the pool that it holds
    scores: Floats  # the logarithm of each region's prior times its likelihood ratio

    @classmethod
    def find(cls, meets: Marks, measured: Indices, ratios: Floats, least_share: float) -> "RegionPosterior":
        """By beam search. `ratios` is the `evidence` of the `measured` columns of `meets`."""
        known, count = meets[:, measured].astype(np.float32), len(meets)
        ratios, width = ratios.astype(np.float32), min(max(_BEAM_CELLS // max(count, 1), 20), 200)
        damped = np.maximum(ratios, _DAMPING * ratios)
        found: dict[tuple[int, ...], float] = {(): float(logsumexp(ratios.sum(axis=1)))}
        beam: list[tuple[int, ...]] = [()]
        for length in range(1, min(_MOST_CONDITIONS, count) + 1):
            within = np.array([known[list(region)].prod(axis=0) for region in beam])
            scores = _log_sum((within * ratios[:, None]) @ known.T) - math.log(math.comb(count, length))
            for region, score in _best(scores, beam, _KEPT):
                found[region] = score
            potential = ((within * damped[:, None]) @ known.T).max(axis=0)
            if not (beam := [region for region, _ in _best(potential, beam, width)]):
                break
        distinct: dict[bytes, tuple[tuple[int, ...], Marks]] = {}
        for region in sorted(found, key=found.__getitem__, reverse=True)[: 2 * _KEPT]:
            if (marks := np.asarray(meets[list(region)].all(axis=0))).mean() >= least_share:
                distinct.setdefault(np.packbits(marks).tobytes(), (region, marks))
        regions = [region for region, _ in distinct.values()]
        prior = -math.log(len(_SIZES) * (_MOST_CONDITIONS + 1))
        inside = np.array([marks for _, marks in distinct.values()], dtype=bool).reshape(-1, meets.shape[1])
        return cls(regions, inside, np.array([found[region] for region in regions]) + prior)

    @property
    def log_odds(self) -> float:
        """The logarithm of the Bayes factor for some region's having changed, against none."""
        return float(logsumexp(self.scores)) if self.regions else -math.inf

    @property
    def expected_mismatch(self) -> float:
        """How much of the likeliest region is expected to be wrong or missing, as a share of it."""
        return float(self._chances @ (self.inside != self.inside[0]).sum(axis=1) / self.inside[0].sum())

    def most_informative(self, count: int, allowed: Marks) -> list[int]:
        """The configurations of the pool whose results together would say most of which region it is."""
        groups, picked = np.zeros(len(self.regions), dtype=np.intp), list[int]()
        inside = self.inside.astype(np.float32)
        while len(picked) < count:
            chances = (np.unique(groups)[:, None] == groups) * self._chances
            totals, held = chances.sum(axis=1, keepdims=True), chances.astype(np.float32) @ inside
            gains = (entr(held) + entr(np.maximum(totals - held, 0)) - entr(totals)).sum(axis=0) * allowed
            if gains.max() < _LEAST_GAIN:
                break
            picked.append(int(gains.argmax()))
            groups = np.unique(2 * groups + self.inside[:, picked[-1]], return_inverse=True)[1]
        return picked

    @cached_property
    def _chances(self) -> Floats:
        return np.asarray(np.exp(self.scores - self.log_odds))


def _log_sum(terms: Floats) -> Floats:
    """As SciPy's `logsumexp` over the first axis, which takes five times as long."""
    top = terms.max(axis=0)
    return np.asarray(top + np.log(np.exp(terms - top).sum(axis=0)))


def _best(scores: Floats, beam: list[tuple[int, ...]], count: int) -> list[tuple[tuple[int, ...], float]]:
    """`scores` has a row for each conjunction of the beam, and a column for each condition to add to it."""
    found: dict[tuple[int, ...], float] = {}
    flat, most = scores.ravel(), min(4 * count, scores.size)
    top = np.argpartition(-flat, most - 1)[:most]
    for place in top[np.lexsort((top, -flat[top]))].tolist():
        parent, condition = beam[place // scores.shape[1]], place % scores.shape[1]
        if condition not in parent and len(found) < count:
            found.setdefault(tuple(sorted((*parent, condition))), float(flat[place]))
    return list(found.items())
