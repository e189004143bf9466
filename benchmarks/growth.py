"""Predictions at four times the largest measured size: on planted laws beside Extra-P, and on a real `sort`.

python -m benchmarks.growth [SEED [LAWS]]. Extra-P is used if the extra `benchmarks` is installed.

A law is a constant, and a product or sum of powers and logarithms. Each number is measured at five values,
each twice the last, on the whole grid. Extra-P gets the same measurements, with negative exponents allowed.
An interval's width is its high end divided by its low end.
"""

import itertools
import math
import random
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import answer, print_table, rows
from perfcamp.inventory.spaces.options import Option
from perfcamp.inventory.spaces.space import Space
from perfcamp.learners.models import create
from perfcamp.orchestrator.model import Model

NOISE, BEYOND, QUERIES = 0.02, 4, 10
USUAL = [(1, 0), (1, 0), (1, 1), (2, 0), (3, 0), (0, 1), (0.5, 0), (1.5, 0), (-1, 0), (2, 1)]
UNUSUAL = [(power / 12, logs) for power in (3, 4, 8, 9, 15, 16, 20, 21, 27, 30) for logs in (0, 1, 2)]
FOREIGN = [(power, 0) for power in (0.4, 0.85, 1.15, 1.585, 2.2, 2.807)]  # in neither tool's list
KINDS = {"usual powers": USUAL, "unusual powers": UNUSUAL, "powers in no list": FOREIGN}
SORT = """
[options]
lines   = [{lines}]
threads = [1, 2]
[system]
shell = true
setup = "for n in {all}; do shuf -i 1-$n --random-source=/dev/urandom > {{_data}}/$n; done"
run   = "exec sort -n -S 2G --parallel={{threads}} -o /dev/null {{_data}}/{{lines}}"
[measure]
repeats = 3
"""

Point = tuple[float, ...]


class Outcome(NamedTuple):
    """Of one planted law: each tool's mean relative error, and the share inside perfcamp's intervals."""

    error: float
    inside: float
    width: float
    peer: float | None


def planted(
    rng: random.Random, axes: Sequence[Sequence[float]], shapes: Sequence[tuple[float, int]]
) -> Callable[[Point], float]:
    """A constant, and a product of the numbers' shapes, their sum, or a mix. The first number is the size."""
    own = [rng.choice([one for one in shapes if one[0] >= 0 or place]) for place in range(len(axes))]
    numbers = list(range(len(axes)))
    forms = [
        [numbers],
        [[one] for one in numbers],
        [numbers, [rng.choice(numbers)]],
        [numbers[:-1], numbers[-1:]],
    ]
    terms = rng.choice(forms)

    def term(point: Point, places: list[int]) -> float:
        return math.prod(point[one] ** own[one][0] * math.log2(point[one]) ** own[one][1] for one in places)

    middle = tuple(axis[-2] for axis in axes)
    weights, constant = [rng.uniform(0.2, 1) / term(middle, one) for one in terms], rng.uniform(0.01, 0.3)
    return lambda point: (
        constant + sum(weight * term(point, one) for weight, one in zip(weights, terms, strict=True))
    )


def trial(kind: str, count: int, in_all: bool, seed: str) -> Outcome:
    """Two numbers are measured on their whole grid of 25 points, and three on 125."""
    rng = random.Random(seed)
    axes = [[first * 2.0**step for step in range(5)] for first in (rng.choice([100, 1000]), 2, 8)[:count]]
    truth, names = planted(rng, axes, KINDS[kind]), ["n", "p", "m"][:count]
    values = {point: truth(point) * math.exp(rng.gauss(0, NOISE)) for point in itertools.product(*axes)}
    asked = [
        tuple(
            BEYOND * axis[-1] if in_all or not place else rng.choice(axis) for place, axis in enumerate(axes)
        )
        for _ in range(1 if in_all else QUERIES)
    ]
    space = Space(Option(name, "number", tuple(axis)) for name, axis in zip(names, axes, strict=True))
    measured = {point: {"time": value} for point, value in values.items()}
    model = Model.fit(space, measured, {"time": "min"}, create("auto", validate=False))  # type: ignore[arg-type]
    found = model.predict_with_intervals([dict(zip(names, point, strict=True)) for point in asked])
    pairs = [
        (truth(point), value, low or 0, high or 0)
        for point, (value, low, high) in zip(asked, found, strict=True)
    ]
    peer = extra_p(names, values) if find_spec("extrap") else None
    return Outcome(
        statistics.mean(abs(value / true - 1) for true, value, _, _ in pairs),
        statistics.mean(low <= true <= high for true, _, low, high in pairs),
        statistics.median(high / low for _, _, low, high in pairs),
        peer and statistics.mean(abs(peer(point) / truth(point) - 1) for point in asked),
    )


def extra_p(names: Sequence[str], values: dict[Point, float]) -> Callable[[Point], float]:
    """With negative exponents allowed, as for strong scaling."""
    import warnings

    from extrap.entities.coordinate import Coordinate
    from extrap.entities.measurement import Measurement
    from extrap.modelers.multi_parameter.multi_parameter_modeler import MultiParameterModeler

    modeler = MultiParameterModeler()
    modeler.single_parameter_modeler.allow_negative_exponents = True
    measurements = [Measurement(Coordinate(*point), None, None, [value]) for point, value in values.items()]
    with warnings.catch_warnings(action="ignore"):
        function = modeler.model([measurements])[0].hypothesis.function
    return lambda point: float(function.evaluate(list(point)))


def planted_rows(seed: int, laws: int) -> Iterator[list[object]]:
    with ProcessPoolExecutor(2) as pool:
        for kind, count, in_all in itertools.product(KINDS, (2, 3), (False, True)):
            seeds = [f"{seed}/{kind}/{count}/{number}" for number in range(laws)]
            errors, inside, widths, peers = zip(
                *pool.map(partial(trial, kind, count, in_all), seeds), strict=True
            )
            peer = "" if None in peers else f"{statistics.mean(peers):.1%} ({statistics.median(peers):.1%})"
            yield [
                *(kind, count, "all" if in_all else "the size"),
                f"{statistics.mean(errors):.1%} ({statistics.median(errors):.1%})",
                *(f"{statistics.mean(inside):.0%}", f"{statistics.median(widths):.2f}", peer),
            ]


def real_sort() -> Iterator[list[object]]:
    sizes = [50_000 * 2**step for step in range(5)]
    large, every = BEYOND * sizes[-1], " ".join(map(str, [*sizes, BEYOND * sizes[-1]]))
    with tempfile.TemporaryDirectory() as name:
        small, truth = Path(name, "small"), Path(name, "large")
        for folder, lines in ((small, sizes), (truth, [large])):
            folder.with_suffix(".toml").write_text(SORT.format(lines=", ".join(map(str, lines)), all=every))
            answer("run", folder.with_suffix(".toml"), "--dir", folder)
        for row in rows("export", truth):
            found = answer("predict", small, f"lines={large}", f"threads={row['threads']}")
            value, low, high = found["rows"][0][-3:]
            laws = "; ".join(one["law"] for one in found["growth"]) or "none"
            yield [
                row["threads"],
                f"{float(row['time']):.2f} s",
                f"{value:.2f} s ({low:.2f} to {high:.2f})",
                laws,
            ]


def main() -> None:
    seed, laws = [*map(int, sys.argv[1:]), *(1, 25)[len(sys.argv) - 1 :]]
    header = ["Laws", "Numbers", "At four times", "Mean error (median)", "Inside", "High over low", "Extra-P"]
    print_table(header, planted_rows(seed, laws))
    print_table(["sort, threads", "Measured", "Predicted", "Law"], real_sort())


if __name__ == "__main__":
    main()
