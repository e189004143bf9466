"""The confident rule in a campaign."""

import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from benchmarks.simulation import Case, simulate
from benchmarks.systems import generate
from perfcamp.inventory.errors import InputError
from perfcamp.learners.errors import mean_error
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.model import Model
from tests.orchestrator.campaigns import FOLDER, cost, finish, noisy, start, stored
from tests.support import perfcamp, write

pytestmark = pytest.mark.slow

WIDE = "{ min = 1, max = 1000 }"


def sloped(configuration):
    return cost(configuration) * (1 + configuration["n"] / 200)


def true_error(measure, largest=1000, where=lambda _: True):
    others = [{"n": n, "a": a, "c": c} for n in range(2, largest + 1, 3) for a in (False, True) for c in "xy"]
    others = list(filter(where, others))
    return mean_error(np.array([measure(one) for one in others]), Model.load(FOLDER).predict(others))


@pytest.mark.parametrize(
    "learn",
    [
        "",
        "sampling = 'random'",
        "sampling = 'distance-based'",
        "sampling = 'pair-wise'",
        "learner = 'decart'",
        "learner = 'influence'",
    ],
)
def test_the_bound_holds_with_every_learner_and_strategy(learn):
    status, _ = finish(start("error = 0.12", n=WIDE, learn=learn), sloped)
    assert (status.state, status.rule) == ("met", "confident")
    assert true_error(sloped) <= status.error_bound <= 0.12
    assert status.measured >= 24


def test_a_regressor_of_ones_own_is_audited_too():
    status, _ = finish(start("error = 0.15", n=WIDE, learner=ExtraTreesRegressor(10)), sloped)
    assert true_error(sloped) <= status.error_bound <= 0.15
    assert "ExtraTrees" in Model.load(FOLDER).learners["time"].describe()


def test_the_error_is_that_of_uniform_draws_predicted_before_they_were_measured():
    with start("error = 0.01\nmax_configurations = 60", n=WIDE) as campaign:
        while job := campaign.ask():
            promised = {str(one.options): one.prediction for one in stored("configurations")}
            campaign.tell(job, noisy(job.configuration))
    rows = stored("configurations")
    assert {one.role for one in rows if one.prediction} == {"uniform"} < {one.role for one in rows}
    errors = [
        abs(promised[str(one.options)].metrics["time"] / one.metrics["time"] - 1)
        for one in rows
        if one.prediction
    ]
    assert campaign.status.error == pytest.approx(np.mean(errors[-campaign.status.audited :]))


def test_resuming_at_every_step_changes_nothing():
    straight, _ = finish(start(n=WIDE, directory="straight"), sloped)
    for _ in range(straight.measured // 7):
        with start(n=WIDE) as campaign:
            for job in filter(None, (campaign.ask() for _ in range(7))):
                campaign.tell(job, sloped(job.configuration))
    assert finish(start(n=WIDE), sloped)[0] == straight
    assert stored("configurations") == stored("configurations", "straight")
    assert finish(start(n=WIDE), sloped) == (straight, [])


def test_slots_stay_busy_and_nothing_is_promised_while_slow_jobs_are_out():
    with start(n=WIDE, slots=8) as campaign:
        held, fast = [], []
        while True:
            while len(held) + len(fast) < 8 and (job := campaign.ask()):
                (held if job.id in (20, 21, 22) else fast).append(job)
            if not fast:
                break
            campaign.tell(job := fast.pop(0), sloped(job.configuration))
        assert len(held) == 3
        assert campaign.status.measured >= 26
        assert (campaign.status.state, campaign.status.error_bound) == ("running", None)
        for job in held:
            campaign.tell(job, 200 * sloped(job.configuration))
        assert campaign.ask() is not None
        assert campaign.status.error_bound > 0.1


def test_all_metrics_must_meet_the_target():
    learn = "metric = ['time', 'size']"
    status, _ = finish(
        start("max_configurations = 70", n=WIDE, learn=learn),
        lambda one: {"time": cost(one), "size": noisy(one)},
    )
    assert status.state == "budget"
    assert status.bounds["time"] < 0.2 < status.bounds["size"] == status.error_bound


def test_the_forecast_is_near_what_it_then_takes():
    with start("error = 0.05", n=WIDE) as campaign:
        while campaign.status.measured < 25:
            campaign.tell(job := campaign.ask(), sloped(job.configuration))
            campaign.spend(2)
    early = campaign.status
    assert early.forecast_seconds == pytest.approx(2 * early.forecast)
    assert re.search(r"forecast +about \d+ more to measure, in 0:0", perfcamp("status", FOLDER).stdout)
    final, asked = finish(start("error = 0.05", n=WIDE), sloped)
    assert len(asked) == pytest.approx(early.forecast, rel=0.4)
    assert final.forecast is None


def test_noise_above_the_target_ends_it_and_the_repeats_that_it_names_help():
    rng = random.Random(0)

    def shaky(configuration):
        return cost(configuration) * rng.lognormvariate(0, 0.4)

    status, _ = finish(start(measure="repeats = 3", n=WIDE), shaky)
    assert status.state == "noisy"
    assert status.noise == pytest.approx(0.21, rel=0.4)
    repeats = re.search(r"`(repeats = \d+)`", status.notes[0])[1]
    with start(measure=repeats, n=WIDE) as campaign:
        assert campaign.ask() is not None
    helped, _ = finish(start(measure=repeats, n=WIDE), shaky)
    assert (helped.state, helped.noise < helped.target) == ("met", True)
    assert true_error(cost) <= helped.target


def test_one_slow_run_in_three_is_not_taken_for_noise():
    runs = Counter()

    def sometimes_slow(configuration):
        runs[str(configuration)] += 1
        return sloped(configuration) * (1 + (runs[str(configuration)] % 3 == 2))

    assert finish(start(measure="repeats = 3", n=WIDE), sometimes_slow)[0].state == "met"


def test_a_failing_region_is_learned_named_avoided_and_left_out_of_the_bound():
    def broken(configuration):
        return configuration["a"] and configuration["n"] > 300

    status, asked = finish(start("error = 0.03", n=WIDE), lambda one: None if broken(one) else sloped(one))
    assert status.state == "met"
    assert re.fullmatch(r"n >= 3\d\d and a", status.failing[0])
    assert status.failing_share == pytest.approx(0.35, abs=0.06)
    assert sum(map(broken, asked[40:])) < 0.12 * len(asked[40:])
    assert true_error(sloped, where=lambda one: not broken(one)) <= status.error_bound
    assert f"in the other {1 - status.failing_share:.0%}" in perfcamp("status", FOLDER).stdout
    assert (
        "1 row will probably fail"
        in perfcamp("predict", FOLDER, write("q.csv", "n,a,c\n900,1,x\n900,0,x")).stderr
    )


def test_the_audit_starts_anew_when_a_region_turns_out_to_work():
    with start("error = 0.02", n=WIDE) as campaign:
        while not (campaign.status.failing and campaign.status.error_bound):
            job = campaign.ask()
            campaign.tell(job, *([None, "failed"] if job.configuration["a"] else [cost(job.configuration)]))
        while campaign.status.failing == ["a"]:
            campaign.tell(job := campaign.ask(), cost(job.configuration))
        assert campaign.status.error_bound is None


@pytest.mark.parametrize(("measure", "said"), [(lambda one: 100 + one["a"], True), (cost, False)])
def test_it_is_said_when_a_constant_would_do(measure, said):
    assert any("hardly matter" in note for note in finish(start(), measure)[0].notes) is said


@pytest.mark.parametrize("wider", [{"n": "{ min = 1, max = 90 }"}, {"rule": "a => n > 0"}])
def test_a_wider_space_keeps_the_results_and_starts_the_audit_anew(wider):
    first, asked = finish(start(), sloped)
    with start(**wider) as campaign:
        assert (campaign.status.measured, campaign.status.error_bound) == (first.measured, None)
        assert "wider" in campaign.notices[0]
    second, more = finish(start(**wider), sloped)
    assert second.state == "met"
    assert len(more) >= 29
    assert not any(one in asked for one in more)


@pytest.mark.parametrize("narrower", [{"n": "{ min = 2, max = 90 }"}, {"rule": "a => n > 2"}])
def test_a_narrower_space_is_refused(narrower):
    finish(start("max_configurations = 3"))
    with pytest.raises(InputError, match="may only grow"):
        start(**narrower)


def test_another_learner_does_not_inherit_the_audit():
    finish(start(n=WIDE), sloped)
    assert len(finish(start(n=WIDE, learn="learner = 'influence'"), sloped)[1]) >= 12


def test_validation_too_needs_rows_from_a_wider_space():
    finish(start("rule = 'validation'"))
    assert len(finish(start("rule = 'validation'", n=WIDE))[1]) >= 10


def test_a_large_failing_region_is_not_measured_when_all_else_is():
    status, _ = finish(
        start("error = 0.001"), lambda one: noisy(one) if one["a"] and one["c"] == "x" else None
    )
    assert (status.state, status.measured) == ("exhausted", 49)
    assert status.failed < 50


@pytest.mark.slow
def test_a_measured_region_that_is_far_faster_counts_with_its_whole_error():
    seen = []

    def one_is_fast(configuration):
        seen.append(configuration)
        return cost(configuration) / (50 if configuration == seen[0] else 1)

    status, _ = finish(start("max_configurations = 80", n=WIDE), one_is_fast)
    assert (status.state, status.error_bound > 0.3) == ("budget", True)


@pytest.mark.slow
def test_imported_configurations_are_audited_too_since_the_program_may_have_changed_there():
    old = [{"n": n, "a": a, "c": c} for n in range(2, 41) for a in (0, 1) for c in "xy"]
    rows = "".join("{n},{a},{c},".format(**one) + f"{cost(one)}\n" for one in old)
    start().close()
    perfcamp("import", FOLDER, write("old.csv", f"n,a,c,time\n{rows}"))

    def now(one):
        return cost(one) / (3 if 10 < one["n"] <= 18 else 1)

    status, _ = finish(start("max_configurations = 50"), now)
    errors = abs(Model.load(FOLDER).predict(old) / [now(one) for one in old] - 1)
    assert errors.mean() <= status.error_bound
    assert any(one.prediction and one.options["n"] <= 40 for one in stored("configurations"))


def test_a_fast_configuration_that_alone_has_some_value_does_not_hold_up_the_end():
    text = "constraints = ['skip => n == 1 and m == 1']\n[options]\nskip = [false, true]\n"
    text += "n = { min = 1, max = 20 }\nm = { min = 1, max = 20 }\n[measure]\nrepeats = 1\n"
    campaign = Campaign(write("c.toml", f"{text}[stop]\nmax_configurations = 80"))
    status, asked = finish(campaign, lambda one: 1 if one["skip"] else 100 + one["n"] + 2 * one["m"])
    assert any(one["skip"] for one in asked)
    assert (status.state, status.measured < 45) == ("met", True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("region", "seed"), [("a + b + c + d + e == 5", 7), ("a + b + c == 3 and n <= 2", 8)]
)
def test_a_small_fast_region_that_has_been_run_is_known_to_its_edges_at_the_stop(region, seed, tmp_path):
    generate(lambda rows: rows.eval(region), 1 / 30, 0.01).to_csv("fast.csv", index=False)
    machine = "quiet" if seed % 2 == 0 else "none"
    ending = simulate(
        Case(str(Path("fast.csv").absolute()), machine, 0.1, seed, 110, region=region), tmp_path
    )
    assert not ending.missed_region
    assert ending.state != "met" or ending.error <= 0.1
