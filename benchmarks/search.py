"""Searches of 50 measurements on replayed tables, beside other tuners.

Arguments, if any, are the parts to run: best, front or limit.

One percentage point is added to each loss before ratios are taken, since many losses are zero. The chance
that random searches do no better is a p-value: below 0.05, perfcamp would be significantly worse.

A limit is set so that a fifth of the rows keep it, and the loss is against the best of those rows.
"""

import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np
from scipy.stats import hypergeom

from benchmarks.common import print_table
from benchmarks.search_peers import SEEDS, SMAC_SEEDS, SMAC_TABLES, rows_measured
from benchmarks.search_tables import FLOOR, MEASUREMENTS, OBJECTIVES, SINGLE, replay, searched, table
from perfcamp.learners.errors import Floats
from perfcamp.learners.search.improvement import pareto_front

ALLOWED_SHARE = 0.2  # of a table's rows, that keep the limit
_REFERENCE = 1.1  # of the hypervolume, on costs that go from 0 to 1
_RANDOM_SEARCHES = 20_000


def loss(name: str, rows: list[int]) -> float:
    """Of the best of these rows, against the best of all."""
    costs = table(name).costs[:, 0]
    return float(np.expm1(np.nanmin(costs[rows]) - np.nanmin(costs)))


def our_rows(name: str, seed: int) -> list[int]:
    """Those that the search names: its winner, or its front."""
    with searched(replay(name), seed) as campaign:
        found = campaign.status.front or list(filter(None, [campaign.status.best]))
    return [table(name).keys.index(replay(name).space.key(one["configuration"])) for one in found]


def random_losses(name: str) -> Floats:
    """Of many random searches, drawn from the exact distribution of the best rank."""
    costs = table(name).costs[:, 0]
    ranked = np.sort(costs[~np.isnan(costs)])
    missed = hypergeom.pmf(0, len(costs), np.arange(1, len(ranked) + 1), MEASUREMENTS)
    ranks = np.searchsorted(1 - missed, np.random.default_rng(0).random(_RANDOM_SEARCHES))
    return np.asarray(np.expm1(ranked[np.minimum(ranks, len(ranked) - 1)] - ranked[0]))


def best(pool: ProcessPoolExecutor) -> None:
    cases = list(product(SINGLE, SEEDS))
    ours = dict(zip(cases, pool.map(our_rows, *zip(*cases, strict=True)), strict=True))
    ratios: dict[str, list[float]] = {peer: [] for peer in ("TPE", "GP", "SMAC3", "Random")}

    def rows() -> Iterator[list[str]]:
        for name in SINGLE:
            own, cells = {seed: loss(name, ours[name, seed]) for seed in SEEDS}, []
            for peer, found in ratios.items():
                seeds = SEEDS if peer != "SMAC3" else SMAC_SEEDS if name in SMAC_TABLES else range(0)
                if seeds:
                    theirs = statistics.fmean(loss(name, rows_measured(peer, name, seed)) for seed in seeds)
                    found.append((statistics.fmean(own[seed] for seed in seeds) + FLOOR) / (theirs + FLOOR))
                cells.append(f"{theirs:.1%}" if seeds else "")
            mean, draws = statistics.fmean(own.values()), random_losses(name)
            means = draws[: len(draws) // len(SEEDS) * len(SEEDS)].reshape(-1, len(SEEDS)).mean(axis=1)
            yield [name, f"{mean:.1%}", *cells, f"{(means >= mean - 1e-12).mean():.2f}"]
        yield ["Ratio", "", *(f"{statistics.geometric_mean(one):.2f}" for one in ratios.values()), ""]

    print_table(["Table", "perfcamp", *ratios, "Chance that random is no better"], rows())


def hypervolume(name: str, rows: list[int]) -> float:
    """As a share of the whole table's. Each metric is scaled from 0 at its best to 1 at its worst."""
    costs = table(name).values * table(name).signs
    scaled = (costs - np.nanmin(costs, axis=0)) / (np.nanmax(costs, axis=0) - np.nanmin(costs, axis=0))

    def volume(points: Floats) -> float:
        front = points[pareto_front(points)]
        return float(np.diff([*front[:, 0], _REFERENCE]) @ (_REFERENCE - front[:, 1]))

    return volume(scaled[rows]) / volume(scaled)


def front(pool: ProcessPoolExecutor) -> None:
    peers = ["TPE", "GP", "NSGA-II", "Random"]

    def row(name: str) -> list[str]:
        found = [pool.map(partial(our_rows, name), SEEDS)]
        found += [map(partial(rows_measured, peer, name), SEEDS) for peer in peers]
        return [name, *(f"{statistics.fmean(hypervolume(name, one) for one in some):.4f}" for some in found)]

    print_table(["Table", "perfcamp", *peers], map(row, OBJECTIVES))


def limited_loss(name: str, is_swapped: bool, seed: int) -> float | None:
    """Of a search for one metric, with a limit on the other. None if it names no winner that keeps it."""
    rows, (aim, other) = table(name), (1, 0) if is_swapped else (0, 1)
    costs = rows.values * rows.signs
    limit = float(np.quantile(costs[:, other], ALLOWED_SHARE, method="lower"))
    sign = ">=" if rows.signs[other] < 0 else "<="
    condition = f"`{rows.metrics[other]}` {sign} {limit * rows.signs[other]!s}"
    definition = replay(name, (rows.metrics[aim],), (condition,))
    with searched(definition, seed) as campaign:
        winner = campaign.status.best
    if (
        not winner
        or costs[row := rows.keys.index(definition.space.key(winner["configuration"])), other] > limit
    ):
        return None
    return float(np.expm1(rows.costs[row, aim] - rows.costs[costs[:, other] <= limit, aim].min()))


def limit(pool: ProcessPoolExecutor) -> None:
    everything: list[float | None] = []

    def cells(losses: list[float | None]) -> list[str]:
        kept = [one for one in losses if one is not None]
        return [f"{len(kept)} of {len(losses)}", f"{statistics.median(kept):.1%}", f"{max(kept):.1%}"]

    def rows() -> Iterator[list[str]]:
        for name in OBJECTIVES:
            cases = zip(*product([False, True], SEEDS), strict=True)
            everything.extend(losses := list(pool.map(partial(limited_loss, name), *cases)))
            yield [name, *cells(losses)]
        yield ["All", *cells(everything)]

    print_table(["Table", "Winners that keep the limit", "Median loss", "Largest loss"], rows())


def main() -> None:
    parts = {"best": best, "front": front, "limit": limit}
    with ProcessPoolExecutor() as pool:
        for name in sys.argv[1:] or parts:
            parts[name](pool)


if __name__ == "__main__":
    main()
