import math
import random
from collections import Counter

import pytest

from perfcamp.inventory.spaces.requirements import Requirements
from perfcamp.inventory.spaces.space import Space
from perfcamp.orchestrator.aims.rounds.snapshot import Assessment, Counts
from perfcamp.orchestrator.aims.search.snapshot import Contender, SearchProgress
from perfcamp.orchestrator.limits import Limits
from perfcamp.orchestrator.records import Entrant
from tests.orchestrator.aims.snapshots import goal, snapshot

SMALL = Limits(Requirements(["size < 5"], Space([]), ["size"]))


def contender(n, runs=1, **rest):
    """`n` is its name and its time."""
    return Contender(
        Entrant({"n": n}, [n] * runs, metrics={"time": [n] * runs, "size": [1] * runs}), [math.log(n)], **rest
    )


def finals(contenders, measure, **settings):
    """The state, the findings, and how many runs each had. `measure` gives metrics, or why it failed."""
    search, runs = goal("search", max_configurations=50, **settings), []
    while turn := search.to_confirm(
        now := snapshot(50, search=SearchProgress(contenders), confirmations=runs)
    ):
        assert search.verdict(now, Assessment()) == "budget"
        for one in turn:
            found = measure(one["n"])
            if isinstance(found, str):
                runs.append(Entrant(one, [], found, metrics={"time": [], "size": []}))
            else:
                figures = found if isinstance(found, dict) else {"time": found, "size": 1}
                runs.append(
                    Entrant(one, [figures["time"]], metrics={name: [x] for name, x in figures.items()})
                )
    return (
        search.verdict(now, Assessment()),
        search.findings(now),
        Counter(one.configuration["n"] for one in runs),
    )


def test_it_keeps_time_to_confirm_once_anything_works():
    search = goal("search", max_time=100, max_configurations=40)
    counts = [Counts(5, time_left=16), Counts(5, time_left=14), Counts(0, time_left=14)]
    assert list(map(search.room, counts)) == [35, 0, 40]


def test_runs_that_were_cut_short_count_towards_the_first_round_and_the_limit():
    search = goal("search", max_configurations=10)
    assert search.next_round(snapshot(2, cut_short=1), Assessment()).size == 3
    assert search.next_round(snapshot(2, cut_short=4), Assessment()).seeks_best
    assert search.room(Counts(2, cut_short=4)) == 4


@pytest.mark.parametrize(
    ("chance", "since", "limit", "ends"),
    [
        (0.05, 30, None, True),
        (0.5, 30, None, False),
        (0.05, 9, None, False),
        (0.5, 100, None, True),
        (0, 999, 999, False),
    ],
)
def test_without_a_limit_it_ends_once_a_gain_is_unlikely_and_overdue(chance, since, limit, ends):
    search = goal("search", max_configurations=limit)
    now = snapshot(60, search=SearchProgress([contender(1)], chance_of_gain=chance, since_gain=since))
    assert search.is_at_limit(now) == ends == any("unlikely to gain 10%" in one for one in search.notes(now))


def test_only_contenders_get_more_runs():
    def repeated(*contenders, noise=0.05):
        now = snapshot(100, search=SearchProgress(contenders, noise, repeated=12))
        return [one.configuration["n"] for one in goal("search").next_round(now, Assessment()).repeats]

    assert repeated(contender(100, 3), contender(103), contender(150)) == [103, 100]
    assert repeated(contender(100, 6), contender(103, is_pending=True), contender(104, shortfall=1)) == []
    assert repeated(contender(100), contender(101), noise=0.001) == []


def test_fresh_runs_decide_and_one_that_fails_gives_way():
    state, found, runs = finals(list(map(contender, range(1, 6))), {1: "hung", 2: 9, 3: 8, 4: 7}.get)
    assert (state, found["best"]["configuration"], found["best"]["value"]) == ("found", {"n": 4}, 7)
    assert runs == {1: 1, 2: 5, 3: 5, 4: 5}


@pytest.mark.parametrize(("baseline", "winner"), [(20, 1), (10, 9), (5, 9), ("crashed", 1)])
def test_the_baseline_stays_unless_it_is_beaten(baseline, winner):
    _, found, _ = finals([contender(1), contender(9)], {1: 10, 9: baseline}.get, baseline={"n": 9})
    assert found["best"]["configuration"] == {"n": winner}
    assert found["best"]["baseline"]["value"] == (None if baseline == "crashed" else baseline)
    assert found["best"]["baseline"].get("is_kept", False) == (winner == 9)


@pytest.mark.parametrize(("gain", "least", "most"), [(0, 0, 12), (0.12, 90, 100)])
def test_noise_alone_seldom_beats_the_baseline(gain, least, most):
    def is_beaten(seed):
        rng = random.Random(seed)
        found = finals(
            list(map(contender, (1, 2, 3, 9))),
            lambda n: rng.lognormvariate(-gain * (n != 9), 0.05),
            baseline={"n": 9},
        )[1]
        return found["best"]["configuration"] != {"n": 9}

    assert least <= sum(map(is_beaten, range(100))) <= most


@pytest.mark.parametrize(("simple", "winner"), [(102, 1), (130, 2)])
def test_fewer_changes_win_a_tie_but_noise_excuses_no_large_loss(simple, winner):
    runs = {1: iter([simple] * 5), 2: iter([60, 100, 170, 100, 100])}
    found = finals([contender(1, changes=1), contender(2, changes=9)], lambda n: next(runs[n]))[1]
    assert found["best"]["configuration"] == {"n": winner}


def test_the_winner_keeps_the_limits_in_its_fresh_runs():
    found = finals(
        list(map(contender, range(1, 6))), lambda n: {"time": n, "size": 9 * (n < 4)}, limits=SMALL
    )[1]
    assert (found["best"]["configuration"], found["best"]["metrics"]["size"]) == ({"n": 4}, 0)


def test_a_faster_baseline_that_breaks_a_limit_is_not_kept():
    contenders = [contender(5), contender(1, shortfall=1)]
    best = finals(contenders, lambda n: {"time": n, "size": 8 - n}, limits=SMALL, baseline={"n": 1})[1][
        "best"
    ]
    assert (best["value"], best["baseline"]["broken"], best["baseline"]["change"]) == (
        5,
        ["size < 5"],
        pytest.approx(4),
    )


def test_if_nothing_keeps_the_limits_it_shows_the_nearest():
    state, found, runs = finals(
        [contender(7, shortfall=1.1), contender(2, shortfall=1.5)], None, limits=SMALL
    )
    assert (state, found["best"], found["nearest"]["configuration"], runs) == (
        "infeasible",
        None,
        {"n": 7},
        {},
    )


def test_a_front_holds_what_no_fresh_run_beats_in_every_metric():
    contenders = [contender(n)._replace(costs=[n, size]) for n, size in {1: 9, 2: 5, 3: 1, 4: 6}.items()]
    goals = {"time": "min", "size": "min"}
    _, found, runs = finals(contenders, lambda n: {"time": n, "size": {1: 4, 2: 5, 3: 1}[n]}, goals=goals)
    assert [one["metrics"] for one in found["front"]] == [{"time": 1, "size": 4}, {"time": 3, "size": 1}]
    assert runs == {1: 3, 2: 3, 3: 3}
