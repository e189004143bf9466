from dataclasses import replace

import numpy as np
import pytest

from learners.stopping.noise import noise_of
from learners.stopping.verdict import Standing, verdict, worth_refitting

GOOD = Standing(measured=20, error=0.05, too_noisy=False, nothing_left=False, at_limit=False, gave_up=False)


@pytest.mark.parametrize(
    ("changes", "rule", "expected"),
    [
        ({}, "validation", "met"),
        ({"at_limit": True}, "validation", "met"),
        ({"error": 0.11}, "validation", None),
        ({"error": None}, "validation", None),
        ({"measured": 9}, "validation", None),
        ({"error": 0.11, "at_limit": True}, "validation", "budget"),
        ({"nothing_left": True, "at_limit": True}, "validation", "exhausted"),
        ({"error": 0.2, "too_noisy": True}, "confident", "noisy"),
        ({"error": 0.2, "too_noisy": True}, "budget", None),
        ({}, "budget", None),
        ({"at_limit": True}, "budget", "budget"),
        ({"nothing_left": True, "gave_up": True}, "budget", "failed"),
    ],
)
def test_verdict(changes, rule, expected):
    assert verdict(replace(GOOD, **changes), rule, target=0.1) == expected


@pytest.mark.parametrize("options", [1, 7, 13, 39])
def test_each_of_the_first_ten_rounds_is_validated(options):
    assert all(worth_refitting(n * options, (n + 1) * options, "validation") for n in range(10))


@pytest.mark.parametrize("repeats", [2, 3, 4, 9])
@pytest.mark.parametrize("rows", [100, 4000])
def test_noise_is_the_error_of_a_median(repeats, rows):
    runs = np.random.default_rng(0).normal(1, 0.05, (4000, repeats))
    floors = [noise_of(some.tolist(), repeats).floor for some in np.split(runs, 4000 // rows)]
    assert np.mean(floors) == pytest.approx(np.abs(np.median(runs, axis=1) - 1).mean(), rel=0.06)


def test_single_runs_say_nothing_of_noise():
    assert noise_of([[1.0], [2.0]], 1) is None
