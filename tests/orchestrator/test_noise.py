"""Correcting runs for the state of their cores, on a machine that the test plays."""

import csv
import math
import random
import statistics
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from benchmarks.passes import scale_of
from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.errors import InputError
from perfcamp.learners.timings.cores import CoreScale, CoreState
from perfcamp.learners.timings.responses import learn_response
from perfcamp.learners.timings.scale import Scale, Timing
from perfcamp.orchestrator.aims.confirm.aim import ConfirmAim
from perfcamp.orchestrator.aims.confirm.confirmation import Contest
from perfcamp.orchestrator.aims.confirm.turns import Turns
from perfcamp.orchestrator.loop.loop import Loop
from perfcamp.orchestrator.records import HostStatus
from tests.orchestrator.campaigns import FOLDER, cost, start, stored
from tests.support import answer, perfcamp, shared, table, write

BUDGET, PLAIN = "rule = 'budget'\nmax_configurations = {}", "learner = 'cart'\nsampling = 'random'"


def machine(seed, slope=0.8, own_effect=lambda _: 0.0, is_held_up=True):
    """Its cores flip between two speeds, and neighbours come and go. It gives a run's time and cores."""
    rng, speeds = random.Random(seed), [-0.3, 0.3]

    def run(configuration):
        if rng.random() < 0.3:
            speeds.reverse()
        taken, own = rng.uniform(0.1, 0.5) if rng.random() < 0.3 else 0, own_effect(configuration)
        time = cost(configuration) * math.exp(slope * speeds[0]) * rng.lognormvariate(0, 0.01)
        cores = {"probe": 2e-5 * math.exp(speeds[0] + own), "taken": taken}
        return time / (1 - taken) if is_held_up else time, cores | {"own_effect": rng.gauss(own, 0.02)}

    return run


def play(campaign, run, most=None):
    with campaign:
        campaign.see_hosts({"a": HostStatus("ready", 1)})
        for made in count():
            if made == most or not (job := campaign.ask()):
                break
            time, cores = run(job.configuration)
            campaign.tell(job, time, host="a", cores=cores, seconds=1)
    return campaign.status


def option_slopes():
    return scale_of(Path(FOLDER)).cores.responses["time"].by_option


def spread():
    """Of the stored values over the true ones."""
    ratios = [row.metrics["time"] / cost(row.options) for row in stored("configurations") if row.metrics]
    return max(ratios) / min(ratios) - 1


@pytest.mark.parametrize("seed", range(3))
def test_a_default_campaign_meets_its_target_as_on_a_quiet_machine(seed):
    status = play(start("error = 0.1", "", seed=seed), machine(seed))
    assert (status.state, status.runs < 75, status.noise < 0.02, spread() < 0.08) == ("met", True, True, True)
    assert not [run for run in stored("runs") if run.purpose == "reference"]
    (note,) = [note for note in status.notes if "corrected" in note]
    assert note.endswith(f"to {status.noise:.1%}.")


def test_values_are_those_at_the_typical_speed_with_the_cores_to_themselves():
    play(start(BUDGET.format(60), "repeats = 2", learn=PLAIN), machine(0))
    speed = statistics.fmean(math.log(run.result.cores["probe"] / 2e-5) for run in stored("runs"))
    ratios = [row.metrics["time"] / cost(row.options) for row in stored("configurations")]
    assert statistics.geometric_mean(ratios) == pytest.approx(math.exp(0.8 * speed), rel=0.02)


def test_the_export_has_the_raw_values_with_their_factors_and_marks_what_is_corrected():
    play(start(BUDGET.format(20), "repeats = 3", learn=PLAIN), machine(0))
    runs, corrected = table("export", FOLDER, "--runs"), {}
    assert [float(run["time"]) for run in runs] == [run.result.metrics["time"] for run in stored("runs")]
    assert max(float(run["_taken"]) for run in runs) > 0.1 > max(float(run["_probe"]) for run in runs)
    for run in runs:
        if run["purpose"] == "measure":
            corrected.setdefault((run["n"], run["a"], run["c"]), []).append(
                float(run["time"]) / float(run["_factor"])
            )
    for row in table("export", FOLDER):
        assert float(row["time"]) == pytest.approx(statistics.median(corrected[row["n"], row["a"], row["c"]]))
        assert row["_corrected"] == "1"
    assert answer("learn", write("all.csv", perfcamp("export", FOLDER).stdout))["options"] == 3


def test_calibrate_false_leaves_every_value_raw():
    status = play(start(BUDGET.format(20), "repeats = 1\ncalibrate = false", learn=PLAIN), machine(0))
    assert (status.runs, spread() > 0.6, "_corrected" in table("export", FOLDER)[0]) == (20, True, False)


@pytest.mark.parametrize("seed", range(5))
def test_a_program_that_does_not_follow_its_cores_is_left_as_it_is(seed):
    play(start(BUDGET.format(12), "repeats = 3", learn=PLAIN, seed=seed), machine(seed, 0, is_held_up=False))
    assert {run["_factor"] for run in table("export", FOLDER, "--runs")} == {"1.0"}


def test_without_repeats_a_few_reference_runs_find_the_slope():
    status = play(start(BUDGET.format(150), "repeats = 1", learn=PLAIN), machine(0))
    assert (150 < status.runs <= 157, spread() < 0.1) == (True, True)


def test_a_program_that_slows_the_probe_itself_keeps_that_cost():
    run = machine(0, own_effect=lambda configuration: 0.3 if configuration["a"] else 0)
    play(start(BUDGET.format(30), "repeats = 3", learn=PLAIN), run)
    assert spread() < 0.08


def test_a_configuration_with_many_runs_follows_the_speed_in_its_own_way():
    runs = {False: machine(0, slope=0.2), True: machine(1, slope=1.1)}
    play(start(BUDGET.format(6), "repeats = 20", learn=PLAIN), lambda values: runs[values["a"]](values))
    ratios = [float(run["time"]) / float(run["_factor"]) for run in table("export", FOLDER, "--runs")]
    errors = [ratio / cost(run.options) for ratio, run in zip(ratios, stored("runs"), strict=True)]
    assert statistics.stdev(map(math.log, errors)) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_an_option_that_changes_how_much_the_speed_matters_is_found_and_read_back_from_the_store(seed):
    runs = {False: machine(seed, slope=0.1), True: machine(seed + 9, slope=1.1)}

    def run(values):
        return runs[values["a"]](values)

    for most in (60, None):
        play(start(BUDGET.format(60), "repeats = 2", learn=PLAIN, seed=seed), run, most)
    assert list(option_slopes()) == ["a"]
    ratios = [float(row["time"]) / float(row["_factor"]) for row in table("export", FOLDER, "--runs")]
    for value in (False, True):
        pairs = zip(ratios, stored("runs"), strict=True)
        errors = [math.log(ratio / cost(row.options)) for ratio, row in pairs if row.options["a"] == value]
        assert statistics.stdev(errors) < 0.03


@pytest.mark.parametrize("seed", range(5))
def test_no_option_is_blamed_if_all_configurations_follow_the_speed_alike(seed):
    play(start(BUDGET.format(30), "repeats = 2", learn=PLAIN, seed=seed), machine(seed))
    assert option_slopes() is None


@pytest.mark.parametrize("repeats", [57, 58, 59])
def test_it_learns_from_runs_whose_configuration_has_no_value_yet(repeats):
    play(start(BUDGET.format(1), f"repeats = {repeats}", learn=PLAIN), machine(0))
    corrected = [float(run["time"]) / float(run["_factor"]) for run in table("export", FOLDER, "--runs")]
    assert statistics.stdev(map(math.log, corrected)) < 0.02


def test_a_resume_goes_on_with_what_it_had_learned_though_the_machine_is_slower():
    def slower(configuration):
        return cost(configuration) * 2**0.8, {"probe": 4e-5}

    play(start(BUDGET.format(40), "repeats = 2", learn=PLAIN), machine(0), most=50)
    play(start(BUDGET.format(40), "repeats = 2", learn=PLAIN), slower)
    assert spread() < 0.08


def test_a_search_and_a_later_confirmation_rank_by_corrected_runs():
    best = play(start("max_configurations = 15", "", learn="mode = 'search'"), machine(0)).best
    assert (cost(best["configuration"]), best["range"][1] / best["range"][0] < 1.08) == (10, True)
    candidates = [{"n": 5, "a": a, "c": "x"} for a in (True, False)]
    confirming = Loop(ConfirmAim(load_campaign("c.toml"), Turns(Contest(), candidates, 6)), FOLDER)
    play(confirming, machine(1))
    first, second = confirming.aim.ranking.entrants
    assert second.value / first.value == pytest.approx(3, rel=0.03)
    runs = table("export", FOLDER, "--runs")[-12:]
    exported = [float(run["time"]) / float(run["_factor"]) for run in runs if run["a"] == "0"]
    assert exported == pytest.approx(first.runs)


def test_a_search_on_cores_that_are_always_shared_cuts_short_only_what_has_lost():
    with start("max_configurations = 20", "", learn="mode = 'search'") as campaign:
        for _ in range(100):
            if job := campaign.ask():
                seconds, details = (
                    3 * cost(job.configuration),
                    {"host": "a", "cores": {"probe": 2e-5, "taken": 2 / 3}},
                )
                if seconds > (job.cutoff or math.inf):
                    assert cost(job.configuration) > 10
                    campaign.tell(job, status="cut-short", **details)
                else:
                    campaign.tell(job, seconds, **details)
    assert campaign.status.state == "found"


def test_a_change_of_speed_in_a_searchs_finals_does_not_make_them_start_over():
    def run(configuration):
        has_begun = any(run.purpose == "confirm" for run in stored("runs"))
        return cost(configuration) * rng.uniform(1, 1.001), {"probe": 3e-5 if has_begun else 2e-5}

    rng = random.Random(0)
    play(start("max_configurations = 12", "", learn="mode = 'search'"), run)
    assert sum(run.purpose == "confirm" for run in stored("runs")) == 15


def test_a_lasting_change_of_speed_calls_for_few_repeats_though_runs_have_warm_ups():
    with start("max_configurations = 30", "warmup = 1", learn=PLAIN) as campaign:
        campaign.see_hosts(dict.fromkeys("ab", HostStatus("ready", 1)))
        for made in range(200):
            if job := campaign.ask():
                host = job.host or "ab"[made // 2 % 2]
                cores = {"probe": 3e-5 if host == "b" and made > 25 else 2e-5}
                campaign.tell(job, cost(job.configuration), host=host, cores=cores)
    assert campaign.status.state != "interrupted"


def test_the_values_of_an_interrupted_campaign_are_on_its_stored_scale():
    play(start(BUDGET.format(40), "repeats = 2", learn=PLAIN), machine(0), most=18)
    corrected = {}
    for run in table("export", FOLDER, "--runs"):
        corrected.setdefault((run["n"], run["a"], run["c"]), []).append(
            float(run["time"]) / float(run["_factor"])
        )
    for row in table("export", FOLDER):
        assert float(row["time"]) == pytest.approx(statistics.median(corrected[row["n"], row["a"], row["c"]]))


@pytest.mark.parametrize(
    "cores", [4, {"probe": 0}, {"probe": math.nan}, {"probe": 1, "threads": 0}, {"speed": 1}]
)
def test_cores_that_no_probe_would_give_are_refused(cores):
    with start() as campaign, pytest.raises(InputError, match="no probe would give"):
        campaign.tell(campaign.ask(), 1, cores=cores)


@pytest.mark.parametrize("stop", ["error = 0.1", BUDGET.format(99)])
def test_a_deterministic_metric_gets_no_more_repeats_and_no_word_of_a_busy_host(stop):
    with start(stop, "", n="[2, 3, 4, 5, 6, 7]", learn="metric = 'size'\n[metrics.time]") as campaign:
        while job := campaign.ask():
            metrics = {"size": cost(job.configuration), "time": 1.0}
            campaign.tell(job, metrics, host="a", busy=1.0, machine={"cpu": "any"})
    repeated = [runs for runs in Counter(run.configuration for run in stored("runs")).values() if runs > 1]
    assert (campaign.status.measured, len(repeated) <= 9, campaign.status.notes) == (24, True, [])


@pytest.mark.parametrize(("require", "turns"), [("", 1), ("require = ['time < 9']", 5)])
def test_the_finals_of_a_deterministic_metric_take_one_turn_unless_a_limit_is_on_a_noisy_one(require, turns):
    rng, learn = random.Random(0), f"mode = 'search'\nmetric = 'size'\n{require}\n[metrics.time]"
    with start("max_configurations = 20", "", learn=learn) as campaign:
        while job := campaign.ask():
            campaign.tell(job, {"size": cost(job.configuration), "time": rng.uniform(1, 2)})
    confirming = Counter(run.configuration for run in stored("runs") if run.purpose == "confirm")
    assert (list(confirming.values()), campaign.status.best["confirmed"]) == ([turns] * 3, True)


def test_waiting_that_is_too_inexact_to_go_by_adds_no_noise_but_its_usual_share_and_a_burst_are_taken_off():
    rng = random.Random(0)
    times = [rng.lognormvariate(0, 0.008) / 0.96 for _ in range(60)]
    runs = [Timing("a", {"time": time}, CoreState(2e-5, rng.uniform(0.01, 0.07))) for time in times]
    scale = CoreScale({"a": math.log(2e-5)})
    response = learn_response(scale, "time", [runs], True, False, mean_taken=0.04)
    scale = Scale("a", cores=CoreScale(scale.typical, {"time": response}))
    assert scale.values("time", runs) == pytest.approx([0.96 * time for time in times], rel=0.002)
    assert scale.values("time", [Timing("a", {"time": 2}, CoreState(2e-5, 0.5))]) == [
        pytest.approx(1, abs=0.06)
    ]


def test_recorded_runs_of_ten_programs_lose_most_of_their_noise_on_runs_that_were_not_learned_from():
    with closing(Path(shared("noise/probe.csv")).open()) as file:
        rows = list(csv.DictReader(file))
    ratios = []
    for program in {row["program"] for row in rows}:
        runs = []
        for row in (row for row in rows if row["program"] == program):
            wall, cpu, wait = (float(row[name]) for name in ("wall_s", "cpu_s", "queue_wait_s"))
            cores = CoreState(float(row["probe_during_ns"]), wait / wall, working=min(cpu / (wall - wait), 1))
            runs.append(Timing("a", {"time": wall}, cores))
        scale = CoreScale({"a": statistics.fmean(math.log(run.cores.probe) for run in runs)})
        response = learn_response(scale, "time", [runs[:24]], True, False, mean_taken=0.05)
        scale = Scale("a", cores=CoreScale(scale.typical, {"time": response} if response else {}))
        raw = [math.log(run.metrics["time"]) for run in runs[24:]]
        corrected = [math.log(scale.values("time", [run])[0]) for run in runs[24:]]
        ratios.append(statistics.stdev(corrected) / statistics.stdev(raw))
    assert (len(ratios), statistics.median(ratios) < 0.25, max(ratios) < 1.05) == (10, True, True)


def test_a_real_run_has_the_state_of_its_cores_unless_that_is_turned_off():
    text = "[options]\nn = [1, 2]\n[system]\nrun = '{_python} -c sum(range(3**15)) {n}'\n"
    text += "[measure]\nrepeats = 1\n"
    perfcamp("run", write("c.toml", text))
    perfcamp("run", write("off.toml", text + "calibrate = false"))
    assert [bool(run.result.cores) for run in stored("runs") + stored("runs", "off.perfcamp")] == [1, 1, 0, 0]
