"""How much an older model lowers the error of a new one that has few measurements.

Arguments, if any, are the parts to run: versions, workloads, kernels or transfer.

The part `transfer` repeats the study of SeMPL by Jingzhi Gong and Tao Chen, in which a few rows of one
environment are known, and all rows of the others. The simple rival is a linear fit on logarithms, from the
one other environment that fits best. z3's figures vary most between samples, since a few of its options
account for nearly all of its time.
"""

import random
import statistics
import sys
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise, permutations

import numpy as np
import pandas as pd

from benchmarks.common import SHARED, print_table
from benchmarks.contexts import GROUPS, contexts
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.errors import mean_error
from perfcamp.learners.frames import to_frame
from perfcamp.learners.models import create
from perfcamp.learners.models.transfer.learner import fit_with_sources
from perfcamp.learners.models.transfer.source import Source
from perfcamp.learners.threads import one_thread

SEED = 200  # the learner was tuned on lower seeds
OLD_ROWS, SIZES, TRIALS, TEST_ROWS = 100, (10, 20, 50), 24, 1000
SAMPLES = 5  # of each environment and size


def errors(
    group: str, system: str, target: str, sources: Sequence[Source], size: int, rng: random.Random
) -> tuple[dict[str, float], list[Key], list[Key]]:
    """With the rows that were trained on, and those that were tested."""
    space, values = contexts(group, system)
    keys = rng.sample(list(values[target]), min(size + TEST_ROWS, len(values[target])))
    frame, truth = to_frame(space, keys), np.array([values[target][key] for key in keys])
    known = frame[:size], truth[:size]
    fitted = {
        "alone": create(validate=False).fit(*known),
        "carried": fit_with_sources(create(validate=False), sources, *known, 0, frame[:0])[0],
    }
    found = {name: mean_error(truth[size:], one.predict(frame[size:])) for name, one in fitted.items()}
    return found, keys[:size], keys[size:]


def from_a_model(group: str, system: str) -> list[float]:
    """For each size, the error with an older model over that from nothing."""
    warnings.simplefilter("ignore", UserWarning)
    (space, values), rng = contexts(group, system), random.Random(SEED)
    pairs = list(pairwise(values) if group == "versions" else permutations(values, 2))
    rng.shuffle(pairs)
    ratios = []
    with one_thread():
        for old, new in (pairs * TRIALS)[:TRIALS]:
            rows = rng.sample(list(values[old].items()), min(OLD_ROWS, len(values[old])))
            source = Source.fit(old, space, dict(rows), space)
            found = (errors(group, system, new, [source], size, rng)[0] for size in SIZES)
            ratios.append([one["carried"] / one["alone"] for one in found])
    return list(map(statistics.geometric_mean, zip(*ratios, strict=True)))


def straight_line(
    others: Sequence[dict[Key, float]], own: dict[Key, float], train: list[Key], test: list[Key]
) -> float:
    """The error of a line between logarithms, from the environment that fits the training rows best."""
    lines = []
    for other in others:
        usual = statistics.median(other.values())
        known, unknown = (np.log([other.get(key, usual) for key in keys]) for keys in (train, test))
        levels = np.log([own[key] for key in train])
        line = np.linalg.lstsq(np.vander(known, 2), levels)[0]
        lines.append((np.abs(np.polyval(line, known) - levels).mean(), np.exp(np.polyval(line, unknown))))
    return mean_error(np.array([own[key] for key in test]), min(lines, key=lambda one: one[0])[1])


def from_all_rows(system: str) -> list[float]:
    """Over SeMPL's published error, at its two smallest sizes: ours, the line's, and ours from nothing."""
    warnings.simplefilter("ignore", UserWarning)
    (space, values), rng = contexts("transfer", system), random.Random(SEED)
    published = pd.read_csv(SHARED / "published" / "transfer-errors.csv").query(f"system == '{system}'")
    ratios = []
    with one_thread():
        sources = {name: Source.fit(name, space, rows, space) for name, rows in values.items()}
        for cell in published.groupby("environment").head(2).to_dict("records"):
            target, trials = f"environment_{cell['environment']}", []
            others = [name for name in values if name != target]
            for _ in range(SAMPLES):
                found, *rows = errors(
                    "transfer", system, target, [sources[one] for one in others], int(cell["size"]), rng
                )
                line = straight_line([values[one] for one in others], values[target], *rows)
                trials.append([found["carried"], line, found["alone"]])
            ratios.append(100 * np.mean(trials, axis=0) / cell["sempl"])
    return list(map(statistics.geometric_mean, zip(*ratios, strict=True)))


def rows(group: str) -> Iterator[list[str]]:
    systems, ratios = GROUPS[group], []
    with ProcessPoolExecutor() as pool:
        is_whole = group == "transfer"
        found = (
            pool.map(from_all_rows, systems)
            if is_whole
            else pool.map(from_a_model, [group] * len(systems), systems)
        )
        for system, own in zip(systems, found, strict=True):
            ratios.append(own)
            yield [system, *(f"{one:.2f}" for one in own)]
    yield ["All", *(f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True))]


def main() -> None:
    for group in sys.argv[1:] or GROUPS:
        columns = (
            ["Carried", "A straight line", "From nothing"]
            if group == "transfer"
            else [f"{size} rows" for size in SIZES]
        )
        print_table([group, *columns], rows(group))


if __name__ == "__main__":
    main()
