"""`repeats = "auto"` under the confident rule, where the campaign chooses each run."""

import itertools
import random
import re
import statistics
from collections import Counter, defaultdict

import numpy as np
import pytest

from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.learners.acquisition.active import Costs, most_informative
from perfcamp.learners.frames import to_frame
from perfcamp.orchestrator.loop.costs import CostHistory
from perfcamp.orchestrator.loop.queue import RunPolicy
from perfcamp.orchestrator.records import Result
from tests.orchestrator.campaigns import FOLDER, cost, finish, start, stored
from tests.orchestrator.test_promise import WIDE, sloped, true_error
from tests.support import answer, perfcamp, write

AUTO = "repeats = 'auto'"


def shaky(deviation, truth=sloped):
    rng = random.Random(0)
    return lambda configuration: truth(configuration) * rng.lognormvariate(0, deviation)


def places_of_runs(asked):
    places = defaultdict(list)
    for place, configuration in enumerate(asked):
        places[str(configuration)].append(place)
    return list(places.values())


def test_on_a_quiet_machine_most_configurations_get_one_run_and_repeats_come_later():
    status, asked = finish(start(measure=AUTO, n=WIDE), shaky(0.02))
    places = places_of_runs(asked)
    assert (status.state, status.spreads_runs) == ("met", True)
    assert true_error(sloped) <= status.error_bound
    assert 0 < sum(len(some) > 1 for some in places) < len(places) / 4
    assert min(b - a for some in places for a, b in itertools.pairwise(some)) > 6
    assert "in a single run" in perfcamp("status", FOLDER).stdout


@pytest.mark.slow
def test_noise_above_the_target_costs_runs_and_the_target_is_met():
    status, _ = finish(start(measure=AUTO, n=WIDE, learn="learner = 'gp'"), shaky(0.18))
    assert status.state == "met"
    assert status.noise == pytest.approx(0.144, rel=0.3)
    assert true_error(sloped) <= status.error_bound <= status.target < status.noise


@pytest.mark.parametrize(
    ("measure", "least", "most"),
    [
        ("repeats = 4", 4, 4),
        ("precision = 0.05", 3, 20),
        ("min_repeats = 5", 5, 20),
        ("max_repeats = 6", 3, 6),
    ],
)
def test_settings_that_say_how_many_runs_keep_their_meaning(measure, least, most):
    with start(measure=measure) as campaign:
        policy = RunPolicy.of(campaign.definition, may_spread=True)
        assert (policy.repeats.least, policy.repeats.most) == (least, most)
        assert not campaign.status.spreads_runs


@pytest.mark.slow
def test_a_resumed_campaign_keeps_every_run_and_its_values():
    measure, told = shaky(0.06), Counter()

    def name(configuration):
        return str(sorted(configuration.items()))

    for _ in range(4):
        with start(measure=AUTO, n=WIDE) as campaign:
            for job in filter(None, (campaign.ask() for _ in range(9))):
                campaign.tell(job, measure(job.configuration))
                told[name(job.configuration)] += 1
    status, asked = finish(start(measure=AUTO, n=WIDE), measure)
    runs = defaultdict(list)
    for run in stored("runs"):
        runs[name(run.options)].append(run.result.metrics["time"])
    assert {key: len(some) for key, some in runs.items()} == told + Counter(map(name, asked))
    twice = [one for one in stored("configurations") if len(runs[name(one.options)]) == 2]
    assert twice
    for one in twice:
        assert one.metrics["time"] == pytest.approx(statistics.geometric_mean(runs[name(one.options)]))
    assert finish(start(measure=AUTO, n=WIDE), measure) == (status, [])


def test_a_space_that_is_measured_whole_has_values_within_the_target():
    status, _ = finish(start(measure=AUTO, n="{ min = 2, max = 5 }"), shaky(0.2, cost))
    errors = [abs(one.metrics["time"] / cost(one.options) - 1) for one in stored("configurations")]
    assert status.state == "exhausted"
    assert statistics.fmean(errors) < status.target


@pytest.mark.slow
def test_a_whole_space_whose_repeats_are_cut_off_says_so_and_gets_them_on_a_resume():
    measure, space = shaky(0.3, cost), "{ min = 2, max = 12 }"
    with start("max_time = 100", AUTO, space) as campaign:
        while job := campaign.ask():
            campaign.tell(job, measure(job.configuration))
            campaign.spend(100 * (campaign.status.runs == 100))
    assert (campaign.status.state, campaign.status.measured) == ("budget", 44)
    assert (campaign.status.audited, campaign.status.error_bound) == (0, None)  # nothing is left to bound
    assert not any("not uniformly random" in note for note in campaign.status.notes)
    assert any("came before the repeats" in note for note in campaign.status.notes)
    status, asked = finish(start("max_time = 1e6", AUTO, space), measure)
    assert (status.state, len(asked) > 44) == ("exhausted", True)
    assert not any("came before the repeats" in note for note in status.notes)


@pytest.mark.parametrize(("seconds", "is_said"), [(5, True), (0.01, False)])
def test_a_long_wait_for_the_repeats_of_a_whole_space_is_explained_with_its_length(seconds, is_said):
    measure, said = shaky(0.3, cost), {}
    with start(measure=AUTO, n="{ min = 2, max = 5 }") as campaign:

        def listener(event):
            if found := re.search(r"About (\d+) repeats remain", str(event)):
                said[campaign.status.runs] = int(found[1])

        campaign.listen(listener)
        while job := campaign.ask():
            campaign.tell(job, measure(job.configuration))
            campaign.spend(seconds)
    assert bool(said) == is_said
    for runs, more in list(said.items())[2:]:
        assert runs + more == pytest.approx(campaign.status.runs, rel=0.4)


def test_a_repeat_that_fails_makes_its_configuration_a_failure():
    asked = []

    def fails_once(configuration):
        asked.append(configuration)
        return None if configuration == asked[0] and len(asked) > 1 else 5

    status, _ = finish(start("max_configurations = 20", AUTO), fails_once)
    assert [one.status for one in stored("configurations")][:1] == ["failed"]
    assert status.measured + status.failed == 20


@pytest.mark.slow
def test_one_lucky_run_makes_no_winner_and_best_says_what_a_figure_rests_on():
    measure, seen, lucky = shaky(0.1), [], []

    def with_luck(configuration):
        if configuration not in seen:
            seen.append(configuration)
            if len(seen) > 30 and not lucky and 15 < sloped(configuration) < 60:
                lucky.append(configuration)
                return 8.0
        return measure(configuration)

    finish(start("rule = 'budget'\nmax_configurations = 60", "repeats = 2", n=WIDE), with_luck)
    first = answer("best", FOLDER, "-n", 1)["configurations"][0]
    assert lucky
    assert sloped(first["configuration"]) < 12
    where = " and ".join(f"{name} == {value!r}" for name, value in lucky[0].items())
    figure = answer("best", FOLDER, "--where", where)["configurations"][0]["metrics"]["time"]
    assert (figure["source"], figure["runs"], figure["scaled"]) == ("measured", 2, False)
    assert figure["value"] < figure["expected"]
    assert "(measured, 2 runs from 8" in perfcamp("best", FOLDER, "--where", where).stdout


@pytest.mark.parametrize("limit", ["max_configurations = 3", "max_time = 3"])
def test_the_ending_names_the_limit_that_was_reached(limit):
    with start(limit, AUTO) as campaign:
        while job := campaign.ask():
            campaign.tell(job, 1)
            campaign.spend(1)
    name = limit.split()[0]
    assert campaign.status.limit == name
    assert f"it reached `{name}`" in perfcamp("status", FOLDER).stdout


def test_a_slow_configuration_or_a_new_build_must_earn_its_place():
    with start() as campaign:
        space, rng = campaign.definition.space, random.Random(0)
    keys = [(rng.randint(2, 50), rng.random() < 0.5, rng.choice("xy")) for _ in range(220)]
    frame, values = to_frame(space, keys), np.array([sloped(space.configuration(key)) for key in keys[:20]])
    has_a = np.array([key[1] for key in keys[20:]])

    def picked_with_a(costs):
        return has_a[most_informative(frame, [values], 0, 12, np.random.default_rng(0), costs)].sum()

    slow = Costs(np.where(has_a, 100.0, 1), [None] * 200, 0)
    unbuilt = Costs(np.ones(200), [place if one else None for place, one in enumerate(has_a)], 100)
    assert max(picked_with_a(slow), picked_with_a(unbuilt)) < picked_with_a(None) / 2


def test_the_time_of_a_build_is_told_from_that_of_a_run():
    text = "[options]\no = [1, 2]\nn = [1, 2]\n[system]\nbuild = 'true {o}'\nrun = 'true {n}'"
    costs = CostHistory(load_campaign(write("c.toml", text)))
    for key, seconds in {(1, 1): 31.5, (1, 2): 1.5, (2, 1): 31.5}.items():
        costs.observe(key, Result("ok", {"time": 1}, seconds=seconds))
    assert (costs.build_seconds, costs.run_seconds()[2, 1]) == (30, 1.5)
    assert costs.build_of((1, 1)) == costs.build_of((1, 2)) != costs.build_of((2, 1))
