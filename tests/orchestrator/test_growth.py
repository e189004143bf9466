"""Predictions beyond the measured range."""

import math
import random
from itertools import product
from pathlib import Path

import pytest

from benchmarks.common import SHARED
from perfcamp.orchestrator.model import Model
from tests.support import answer, perfcamp, require, write

SIZES = [1000, 2000, 4000, 8000, 16000]


def learned(truth, flags=(), **axes):
    rng = random.Random(0)
    rows = [[*point, truth(*point) * math.exp(rng.gauss(0, 0.02))] for point in product(*axes.values())]
    write("t.csv", "\n".join(",".join(map(str, row)) for row in [[*axes, "time"], *rows]))
    perfcamp("learn", "t.csv", "-o", "m.json", *flags)


def predicted(**values):
    found = answer("predict", "m.json", *(f"{name}={value}" for name, value in values.items()))
    return *found["rows"][0][-3:], [one["law"] for one in found["growth"]]


@pytest.mark.parametrize("learner", ["auto", "cart"])
def test_a_law_in_two_numbers_is_found_printed_and_followed(learner):
    def truth(n, p):
        return 0.05 + 1e-5 * n * math.log2(n) / p

    learned(truth, ["--learner", learner], n=SIZES, p=[1, 2, 4, 8, 16])
    value, low, high, (law,) = predicted(n=64000, p=4)
    assert value == pytest.approx(truth(64000, 4), rel=0.1 if learner == "auto" else 0.3)
    assert low < truth(64000, 4) < high
    assert law.endswith("* n * log2(n) / p")
    assert "n * log2(n) / p" in perfcamp("explain", "m.json").stdout


def test_inside_the_range_the_learner_answers_and_the_law_joins_it_at_the_edge():
    learned(lambda n, fast: (1 + n / 1000) * (2 - fast), n=SIZES, fast=[0, 1])
    model, inside = Model.load(Path("m.json")), [{"n": n, "fast": True} for n in (1000, 5000, 16000)]
    assert model.predict(inside).tolist() == model.learners["time"].predict(inside).tolist()
    assert predicted(n=16001, fast=1)[0] == pytest.approx(model.predict(inside)[-1], rel=0.002)
    assert [predicted(n=64000, fast=fast)[0] for fast in (0, 1)] == pytest.approx([130, 65], rel=0.08)


def test_each_algorithm_gets_its_own_law():
    learned(
        lambda n, kind: n / 1000 if kind == "merge" else (n / 2000) ** 2,
        n=[*SIZES, 3000, 6000, 12000],
        kind=["merge", "bubble"],
    )
    assert [predicted(n=64000, kind=kind)[0] for kind in ("merge", "bubble")] == pytest.approx(
        [64, 1024], rel=0.15
    )


@pytest.mark.parametrize(
    ("truth", "sizes", "asked"),
    [
        (lambda n, _: n**2, [1000, 2000, 3000], 12000),
        (lambda n, _: 2 ** (n / 3), [3, 6, 9, 12, 15, 18, 21, 24], 48),
        (lambda n, _: 5 + n, [0, 1, 2, 3, 4], 16),
    ],
    ids=["three sizes", "exponential", "from zero"],
)
def test_without_a_law_the_interval_widens_until_it_holds_the_truth(truth, sizes, asked):
    learned(truth, n=sizes, idle=[0, 1])
    _, low, high, _ = predicted(n=asked, idle=0)
    assert low < truth(asked, 0) < high


def test_the_quadratic_case():
    require((case := SHARED.parent / "cases" / "growth" / "sc.csv").exists(), "../shared/cases")
    perfcamp("learn", case, "--metric", "time", "-o", "m.json")
    _, low, high, (law,) = predicted(n=32000, threads=1)
    assert (low < 5.3 < high, "n^2" in law) == (True, True)


def test_a_falling_law_is_followed_only_while_it_stays_above_zero():
    learned(lambda n, _: 20 - 2 * n, n=range(1, 9), idle=[0, 1])
    value, _, _, (_law,) = predicted(n=9, idle=0)
    assert value == pytest.approx(2, rel=0.2)
    _, low, high, laws = predicted(n=30, idle=0)
    assert (laws, high > 10 * low) == ([], True)
    said = perfcamp("predict", "m.json", write("asked.csv", "n,idle\n9,0\n30,0\n")).stderr
    assert "n = 9 lies outside what was measured, so the prediction assumes that the growth law" in said
    assert "n = 30 lies outside what was measured, so the prediction is a guess" in said
