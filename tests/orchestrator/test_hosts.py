"""Unequal and faulty hosts, played by the test itself."""

import itertools
import random
import statistics
from collections import Counter

import pytest

from perfcamp.orchestrator.loop.hosts import TimingWarnings
from perfcamp.orchestrator.records import HostStatus, Result
from tests.orchestrator.campaigns import FOLDER, cost, start, stored
from tests.support import table

BUDGET = "rule = 'budget'\nmax_configurations = {}"
PLAIN = "learner = 'cart'\nsampling = 'random'"
_clock = itertools.count(1_800_000_000)


def play(hosts, speed, count=60, measure="repeats = 2", noise=0.02, seed=0, most=None):
    """`speed` gives the factor of a host's nth run of a configuration, or None for a failure."""
    rng, made = random.Random(seed), Counter()
    with start(BUDGET.format(count), measure, learn=PLAIN, seed=seed) as campaign:
        campaign.see_hosts(dict.fromkeys(hosts, HostStatus("ready", 1)))
        while made.total() != most and (job := campaign.ask()):
            usable = [one for one in hosts if one not in campaign.set_aside]
            host = job.host or rng.choice([one for one in usable if one not in job.avoid] or usable)
            made[host] += 1
            factor = speed(host, made[host], job.configuration)
            value = factor and cost(job.configuration) * factor * rng.lognormvariate(0, noise)
            campaign.tell(job, value, "ok" if value else "failed", host=host, started=next(_clock))
    return campaign.status


def ratios():
    return [one.metrics["time"] / cost(one.options) for one in stored("configurations") if one.metrics]


def worst(scale=1):
    return max(abs(ratio / scale - 1) for ratio in ratios())


def said(status, words):
    return any(words in note for note in status.notes)


@pytest.mark.parametrize("seed", range(3))
def test_a_slow_host_is_put_on_the_first_hosts_scale_and_raw_values_are_kept(seed):
    status = play("abc", lambda host, *_: 1.5 if host == "b" else 1, seed=seed)
    assert worst() < 0.07
    assert [host["factor"] for host in status.hosts.values()] == pytest.approx([1, 1.5, 1], rel=0.03)
    assert (said(status, "times as much on b"), said(status, "more than a factor")) == (True, False)
    raw = [
        row
        for row in table("export", "c.perfcamp", "--runs")
        if row["host"] == "b" and row["c"] == "x" and row["a"] == "0"
    ]
    assert statistics.median(float(row["time"]) for row in raw) == pytest.approx(15, rel=0.03)
    assert float(raw[0]["_factor"]) == pytest.approx(1.5, rel=0.03)


def test_the_first_host_still_sets_the_scale_after_a_resume_in_another_order():
    play("ab", lambda host, *_: 2 if host == "b" else 1, most=70)
    play("ba", lambda host, *_: 2 if host == "b" else 1)
    assert worst() < 0.08


@pytest.mark.parametrize("seed", range(3))
def test_hosts_are_compared_though_no_configuration_is_repeated(seed):
    play("abc", lambda host, *_: 1.5 if host == "b" else 1, measure="repeats = 1", seed=seed)
    assert worst() < 0.1
    assert sum(run.purpose == "reference" for run in stored("runs")) <= 12


def test_calibration_that_is_turned_off_and_on_again_is_back():
    for calibrate in ("true", "false", "true"):
        play("ab", lambda host, *_: 2 if host == "b" else 1, measure=f"repeats = 2\ncalibrate = {calibrate}")
        assert (worst(statistics.median(ratios())) < 0.08) == (calibrate == "true")


def test_a_single_steady_host_makes_no_reference_runs():
    assert play("a", lambda *_: 1, measure="repeats = 1").runs == 60


def test_reference_runs_take_a_twentieth_of_the_time_however_many_hosts_come_and_go():
    rng, runs = random.Random(0), 0
    with start(BUDGET.format(500), "repeats = 1", n="{ min = 1, max = 999 }", learn=PLAIN) as campaign:
        while True:
            hosts = [f"node{runs // 25 + place}" for place in range(3)]
            campaign.see_hosts(dict.fromkeys(hosts, HostStatus("ready", 1)))
            if not (job := campaign.ask()):
                break
            host, runs = job.host or rng.choice(hosts), runs + 1
            campaign.tell(job, cost(job.configuration) * rng.lognormvariate(0, 0.02), host=host)
    spent = Counter()
    for run in stored("runs"):
        spent[run.purpose] += run.result.metrics["time"]
    assert 0.02 < spent["reference"] / spent.total() <= 0.05


@pytest.mark.parametrize("seed", range(5))
def test_steady_equal_hosts_are_left_alone(seed):
    status = play("ab", lambda *_: 1, 100, noise=0.05, seed=seed)
    assert not said(status, "more than a factor")
    assert status.hosts["b"]["factor"] == pytest.approx(1, abs=0.06)
    assert sum(run.purpose == "reference" for run in stored("runs")) < 50


def test_without_calibration_the_values_are_raw_and_it_says_so():
    status = play("ab", lambda host, *_: 1.5 if host == "b" else 1, measure="repeats = 1\ncalibrate = false")
    assert (worst() > 0.4, said(status, "not calibrated"), status.runs) == (True, True, 60)


def test_hosts_that_differ_by_more_than_a_factor_get_a_warning():
    assert said(play("ab", lambda host, _, one: 2 if host == "b" and one["a"] else 1), "more than a factor")


def test_two_broken_hosts_do_not_outvote_one_that_works():
    status = play("abc", lambda host, _, one: 1 if host == "c" and one["n"] > 5 else None)
    assert [host["state"] for host in status.hosts.values()] == ["set-aside", "set-aside", "ready"]
    assert all((one.status == "ok") == (one.options["n"] > 5) for one in stored("configurations"))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.slow
def test_a_flaky_program_gets_no_host_set_aside(seed):
    rng = random.Random(seed)
    status = play("abc", lambda *_: 1 if rng.random() > 0.1 else None, 100, seed=seed)
    assert {host["state"] for host in status.hosts.values()} == {"ready"}


def test_a_host_that_fails_only_some_configurations_is_found_too():
    status = play("abc", lambda host, _, one: None if host == "b" and one["n"] % 3 == 0 else 1, 120)
    assert (status.failed, status.hosts["b"]["state"]) == (0, "set-aside")


def test_auto_gives_noisy_configurations_more_runs_shuffled_and_marks_outliers():
    rng, order = random.Random(0), []
    with start(BUDGET.format(40), "repeats = 'auto'\nmax_repeats = 15", learn=PLAIN) as campaign:
        while job := campaign.ask():
            order.append(str(job.configuration))
            wild = 5 if order.count(order[-1]) == 1 and job.configuration["n"] % 5 == 0 else 1
            campaign.tell(job, wild * rng.lognormvariate(0, 0.3 if job.configuration["a"] else 0.005))
    rows = table("export", "c.perfcamp", "--runs")
    counts = Counter((row["a"], row["n"], row["c"]) for row in rows)
    assert [statistics.median(n for key, n in counts.items() if key[0] == a) for a in "01"] == [3, 15]
    assert sum(one == other for one, other in itertools.pairwise(order)) < len(order) / 3
    assert {float(row["time"]) > 2 for row in rows if row["a"] == "0" and row["_outlier"] == "1"} == {True}
    assert said(campaign.status, "Outliers")


def test_reference_runs_take_a_few_percent_of_the_time_though_one_reference_is_very_slow():
    first = []

    def speed(_, __, configuration):
        first[:] = first or [configuration]
        return 100 if configuration == first[0] else 1

    play("ab", speed, 190, "repeats = 3")
    spent = Counter()
    for run in stored("runs"):
        spent[run.purpose] += run.result.metrics["time"]
    assert 0 < spent["reference"] < 0.04 * spent.total()


def test_cold_reference_runs_are_compared_only_with_each_other():
    latest = {}

    def speed(host, _, configuration):
        is_warm, latest[host] = latest.get(host) == configuration, configuration
        return (1 if is_warm else 1.3) * (2 if host == "b" else 1)

    play("ab", speed, measure="repeats = 1\nwarmup = 1", noise=0.005)
    assert worst() < 0.05


def test_runs_may_say_when_and_where_they_were_made_though_they_have_no_time():
    with start(BUDGET.format(30), learn=f"{PLAIN}\nmetric = 'latency'") as campaign:
        campaign.see_hosts(dict.fromkeys("ab", HostStatus("ready", 1)))
        while job := campaign.ask():
            host = job.host or "ab"[job.id % 2]
            value = cost(job.configuration) * (2 if host == "b" else 1)
            campaign.tell(job, value, host=host, started=next(_clock), machine={"cpu": "any"})
    assert campaign.status.hosts["b"]["factor"] == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize(("seconds", "is_warned"), [(0.004, True), (0.006, False)])
def test_runs_of_under_five_milliseconds_get_a_warning(seconds, is_warned):
    with start(BUDGET.format(8), learn=PLAIN) as campaign:
        while job := campaign.ask():
            campaign.tell(job, seconds, host="a", machine={"cpu": "any"})
    assert said(campaign.status, "too short to time well") == is_warned


@pytest.mark.parametrize(
    ("learned", "limited", "memory", "is_warned"),
    [
        ("memory", [], 9.9e6, True),
        ("time", ["memory"], 9.9e6, True),
        ("memory", [], 30e6, False),
        ("time", [], 9.9e6, False),
    ],
)
def test_memory_that_is_too_small_to_measure_gets_a_warning_if_it_is_used(
    learned, limited, memory, is_warned
):
    warnings = TimingWarnings([learned], limited, corrected=lambda: ())
    warnings.observe((), Result("ok", {"time": 1.0, "memory": memory}, "a", machine={"cpu": "any"}))
    assert any("cannot measure below" in note for note in warnings.final_notes()) == is_warned


@pytest.mark.parametrize("seed", range(3))
def test_a_value_is_the_mean_of_just_the_runs_that_the_export_does_not_mark(seed):
    rng = random.Random(seed)
    with start("error = 0.02", "repeats = 'auto'", n="[1, 2, 3]", learn=PLAIN, seed=seed) as campaign:
        while job := campaign.ask():
            disturbance = rng.uniform(1.3, 2) if rng.random() < 0.07 else 1
            campaign.tell(job, cost(job.configuration) * disturbance * rng.lognormvariate(0, 0.05))
    runs, kept = table("export", FOLDER, "--runs"), {}
    for run in runs:
        if run["_outlier"] == "0":
            kept.setdefault((run["n"], run["a"], run["c"]), []).append(float(run["time"]))
    marked = len(runs) - sum(map(len, kept.values()))
    assert said(campaign.status, f"Outliers in time: {marked} of the runs")
    for row in table("export", FOLDER):
        expected = statistics.geometric_mean(kept[row["n"], row["a"], row["c"]])
        assert float(row["time"]) == pytest.approx(expected)
