"""How near `best` comes to the true best, in replay campaigns that met 5%. It may be given a number of seeds.

The peers are its own first choice before confirming, and the best configuration that the campaign measured.
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import pandas as pd

from benchmarks.common import print_table
from benchmarks.systems import PUBLIC, replayed, table
from perfcamp.inventory.campaigns.schema import LearnSection, StopSection
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.analysis.domain import Domain
from perfcamp.learners.threads import one_thread
from perfcamp.orchestrator.analysis.best import recommend
from perfcamp.orchestrator.analysis.results import Results

SEEDS, TARGET, LIMIT, NEAR = 20, 0.05, 500, 0.05
WAYS = ("confirmed", "unconfirmed", "measured")


def trial(case: tuple[str, int]) -> dict[str, object]:
    warnings.simplefilter("ignore", UserWarning)
    system, seed = case
    rows, goal = table(system), "max" if system == "apache" else "min"
    metric, extreme = rows.metrics[0], max if goal == "max" else min

    def value(configuration: Configuration) -> float:
        return rows.values[rows.space.key(configuration)][metric]

    with (
        one_thread(),
        replayed(
            system, seed, LearnSection(), StopSection(error=TARGET, max_configurations=LIMIT)
        ) as campaign,
    ):
        if campaign.status.state != "met":
            return {"system": system, "met": False}
        known = Results.load(campaign.directory)
        known.domain = Domain(rows.space, known.model.failing, known.failed, list(rows.values))
        top = [pick.configuration for pick in recommend(known, {metric: goal}).configurations]
    chosen = extreme(map(value, top))  # what confirming finds, since a table answers the same every time
    values = (chosen, value(top[0]), extreme(one[metric] for one in known.values.values()))
    best = extreme(one[metric] for one in rows.values.values())
    near = {way: abs(found / best - 1) <= NEAR for way, found in zip(WAYS, values, strict=True)}
    return {"system": system, "met": True, **near}


def main() -> None:
    with ProcessPoolExecutor() as pool:
        trials = pd.DataFrame(
            pool.map(trial, product(PUBLIC, range(int(sys.argv[1]) if sys.argv[1:] else SEEDS)))
        )
    met = trials[trials["met"]]
    groups = [*((system, met[met["system"] == system]) for system in PUBLIC), ("All", met)]
    header = ["System", "Met", "Within 5%, confirmed", "Before confirming", "The best measured"]
    print_table(
        header, ([name, len(group), *(int(group[way].sum()) for way in WAYS)] for name, group in groups)
    )


if __name__ == "__main__":
    main()
