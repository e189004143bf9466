import json
import math
import random
from collections import Counter
from pathlib import Path

import pytest

from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.model import Model
from perfcamp.orchestrator.records import HostState, HostStatus
from tests.orchestrator.campaigns import FOLDER, cost, finish, start, stored
from tests.support import answer, perfcamp, report_text, table, write

SEARCH = "mode = 'search'"
BASELINE = {"n": 7, "a": True, "c": "y"}
WITH_BASELINE = "\n[baseline]\nn = 7\na = true\nc = 'y'"


def valley(configuration):
    return cost(configuration) * (1 + ((configuration["n"] - 61_803) / 30_000) ** 2)


def raced(campaign, measure, host=""):
    """Cuts runs short as a host does. Returns the jobs."""
    jobs = []
    with campaign:
        while job := campaign.ask():
            jobs.append(job)
            if (value := measure(job.configuration)) > (job.cutoff or math.inf):
                campaign.tell(job, status="cut-short", host=host)
            else:
                campaign.tell(job, value, host=host)
    return jobs


def trade_off(learn, rest=""):
    """A replay in which time falls with `n`, size grows with it, and `waste` only harms."""
    rows = (
        f"{n},{waste},{(100 - n) * (1 + waste)},{n * (1 + waste)}\n"
        for n in range(1, 81)
        for waste in (0, 2, 5)
    )
    write("t.csv", "n,waste,time,size\n" + "".join(rows))
    return write(
        "c.toml",
        f"[system]\nreplay = 't.csv'\n[learn]\n{SEARCH}\n{learn}\n[stop]\nmax_configurations = 22\n{rest}",
    )


@pytest.mark.slow
def test_it_finds_the_best_of_a_large_space_and_confirms_it_in_turns():
    status, _ = finish(start("max_configurations = 35", n="{ min = 1, max = 100000 }", learn=SEARCH), valley)
    assert (status.state, status.measured, status.best["confirmed"]) == ("found", 35, True)
    assert status.best["value"] == valley(status.best["configuration"]) < 10.1
    confirming = [run.configuration for run in stored("runs") if run.purpose == "confirm"]
    assert [set(confirming[first : first + 3]) for first in range(0, len(confirming), 3)] == 5 * [
        set(confirming)
    ]
    assert len(set(confirming)) == 3
    shown = perfcamp("status", FOLDER).stdout
    assert "in 5 new runs" in shown
    assert "add [baseline]" in shown


@pytest.mark.parametrize("later", [1000, None])
def test_a_winner_by_luck_loses_on_being_measured_again(later):
    seen = Counter()

    def lucky(configuration):
        seen[str(configuration)] += 1
        if str(configuration) == next(iter(seen)):
            return 1 if seen[str(configuration)] == 1 else later
        return cost(configuration)

    status, asked = finish(start("max_configurations = 14", learn=SEARCH), lucky)
    assert (status.state, status.best["value"]) == ("found", 10)
    assert status.best["configuration"] != asked[0]


@pytest.mark.parametrize("stop", [3, 9, 16])
def test_a_resumed_search_makes_the_same_runs(stop):
    def begin(folder):
        return start("max_configurations = 12" + WITH_BASELINE, learn=SEARCH, directory=folder)

    whole = raced(begin("whole"), cost)
    with begin("parts") as campaign:
        for _ in range(stop):
            value = cost((job := campaign.ask()).configuration)
            campaign.tell(job, *([None, "cut-short"] if value > (job.cutoff or math.inf) else [value]))
    rest = raced(begin("parts"), cost)
    assert [(job.configuration, job.cutoff) for job in rest] == [
        (job.configuration, job.cutoff) for job in whole[stop:]
    ]


def test_a_search_that_goes_on_confirms_anew():
    finish(start("max_configurations = 8", learn=SEARCH))
    status, asked = finish(start("max_configurations = 10", learn=SEARCH), lambda one: cost(one) + 1)
    assert (status.state, status.best["value"], len(asked)) == ("found", 11, 2 + 15)
    assert answer("best", FOLDER)["configurations"][0]["metrics"]["time"]["runs"] == 5


def test_it_keeps_time_to_confirm():
    with start("max_time = 200", learn=SEARCH, measure="repeats = 10") as campaign:
        while job := campaign.ask():
            campaign.tell(job, cost(job.configuration))
            campaign.spend(1 if job.purpose == "measure" else 0.5)
    assert campaign.status.state == "found"


def test_it_keeps_more_time_to_confirm_a_slow_program():
    with start("max_time = 700" + WITH_BASELINE, learn=SEARCH) as campaign:
        while job := campaign.ask():
            campaign.tell(job, seconds := 10 + job.configuration["n"] / 10)
            campaign.spend(seconds)
    assert campaign.status.state == "found"


def test_a_leader_that_loses_its_first_turns_is_not_named_when_the_time_runs_out():
    with start("max_time = 100" + WITH_BASELINE, learn=SEARCH) as campaign:
        while job := campaign.ask():
            is_confirming = job.purpose == "confirm"
            campaign.tell(job, 1 if job.configuration == BASELINE else 1.5 if is_confirming else 0.9)
            campaign.spend(3)
    assert (campaign.status.state, campaign.status.best["configuration"]) == ("budget", BASELINE)


def test_a_baseline_that_is_added_to_an_ended_search_is_measured():
    finish(start("max_configurations = 8", learn=SEARCH))
    status, asked = finish(start("max_configurations = 8" + WITH_BASELINE, learn=SEARCH))
    assert (asked[0], status.state, status.best["baseline"]["value"]) == (BASELINE, "found", 70)


@pytest.mark.parametrize(
    "learn", ["", f"{SEARCH}\nrequire = 'c == \"y\"'", f"{SEARCH}\nrequire = 'time > 45'"]
)
def test_what_was_cut_short_is_measured_again_once_it_has_not_lost(learn):
    raced(first := start("[baseline]\nn = 2\nc = 'x'", n="[2, 3]", learn=SEARCH), cost)
    assert first.status.cut_short >= 2
    raced(second := start("[baseline]\nn = 2\nc = 'x'", n="[2, 3]", learn=learn), cost)
    assert second.status.best["value"] == 50 if learn else second.status.measured == 8


def test_a_late_finalist_meets_the_baseline_in_turns_of_their_own():
    def begin(require):
        return start("[baseline]\nn = 4\nc = 'x'", n="[2, 3, 4]", learn=f"{SEARCH}\nrequire = '{require}'")

    finish(begin("n > 0"), lambda one: 10 + one["a"] + 0.2 * (one["c"] == "y") + (one["n"] == 3) / 2)
    status, _ = finish(begin("n == 3"), lambda one: 7 + (one["n"] == 3) / 2)
    assert status.best["baseline"]["change"] == pytest.approx(0.5 / 7)


def test_best_goes_by_the_runs_that_broke_the_limit():
    with start("", n="[2, 3]", learn=f"{SEARCH}\nrequire = 'time < 15'") as campaign:
        while job := campaign.ask():
            campaign.tell(job, cost(job.configuration) + 10 * (job.purpose == "confirm"))
    assert (campaign.status.state, campaign.status.nearest["value"]) == ("infeasible", 20)
    assert json.loads(perfcamp("best", FOLDER, "--json", code=1).stdout)["configurations"] == []


@pytest.mark.parametrize(("require", "measured"), [("level > 2", 3), ("level > 2 or level < 2", 4)])
def test_a_condition_on_an_inactive_option_is_not_met(require, measured):
    text = "[options]\na = [false, true]\nlevel = { values = [1, 2, 3, 4], when = 'a' }\n"
    campaign = Campaign(write("c.toml", f"{text}[learn]\n{SEARCH}\nrequire = '{require}'"))
    status, _ = finish(campaign, lambda one: 9 - one["level"] if one["a"] else 1)
    assert (status.state, status.best["value"], status.measured) == ("found", 5, measured)


def test_the_baseline_and_the_defaults_are_measured_first():
    number = "{ min = 1, max = 50, default = 30 }"
    status, asked = finish(start("max_configurations = 20" + WITH_BASELINE, n=number, learn=SEARCH))
    assert asked[:2] == [BASELINE, {"n": 30, "a": False, "c": "y"}]
    assert (status.best["changes"], status.best["baseline"]["value"]) == ({"a": False, "c": "x"}, 70)
    for command in ("status", "best"):
        shown = perfcamp(command, FOLDER).stdout
        assert "the baseline with a=off c=x\n" in shown
        assert "less time than the baseline" in shown


@pytest.mark.parametrize("best", [3, 4])
def test_a_baseline_whose_number_is_not_among_the_values_is_measured_too(best):
    campaign = start("[baseline]\nn = 3\nc = 'x'", n="[2, 4, 8]", learn=SEARCH)
    status, asked = finish(campaign, lambda one: cost(one) + abs(one["n"] - best))
    assert (status.state, status.measured, status.best["configuration"]["n"]) == ("found", 13, best)
    assert all(one == asked[0] for one in asked if one["n"] == 3)
    assert answer("best", FOLDER)["configurations"][0]["configuration"] == status.best["configuration"]
    assert answer("explain", FOLDER)["effects"]


def test_the_baseline_is_kept_if_nothing_beats_it():
    rng = random.Random(1)
    status, _ = finish(
        start("max_configurations = 12" + WITH_BASELINE, "", learn=SEARCH), lambda _: rng.gauss(9, 0.2)
    )
    assert (status.state, status.best["configuration"], status.best["changes"]) == ("found", BASELINE, {})
    assert "Nothing was shown to beat the baseline" in perfcamp("status", FOLDER).stdout
    assert answer("best", FOLDER)["configurations"][0]["configuration"] == BASELINE


def test_losers_get_one_run_which_is_cut_short_and_teaches_a_bound():
    rng = random.Random(0)
    campaign = start("max_configurations = 25" + WITH_BASELINE, "", learn=SEARCH)
    jobs = raced(campaign, lambda one: cost(one) * rng.lognormvariate(0, 0.03))
    status, cut = campaign.status, [one for one in stored("runs") if one.result.status == "cut-short"]
    assert (status.failed, status.cut_short, status.measured + len(cut)) == (0, len(cut), 25)
    assert len(cut) >= 2
    assert all(
        job.cutoff is None for job in jobs if job.configuration == BASELINE or job.purpose != "measure"
    )
    assert all(sum(job.configuration == one.options for job in jobs) == 1 for one in cut)
    model = Model.load(FOLDER)
    assert all(model.predict([one.options])[0] >= one.result.at_least > 18 for one in cut)
    assert (model.failed, stored("failures")) == ([], [])


def test_nothing_is_cut_short_while_a_host_is_of_unknown_speed():
    campaign = start("max_configurations = 10", "repeats = 1\ncalibrate = false", learn=SEARCH)
    campaign.see_hosts(dict.fromkeys("ab", HostStatus(HostState.READY, 1)))
    assert not any(job.cutoff for job in raced(campaign, cost, "a"))


def test_only_a_job_with_a_cutoff_can_be_cut_short():
    with start(learn=SEARCH) as campaign, pytest.raises(ValueError, match="has no cutoff"):
        campaign.tell(campaign.ask(), status="cut-short")


@pytest.mark.parametrize("warmup", [0, 1])
def test_a_timeout_teaches_the_model_of_any_campaign(warmup):
    measure = f"repeats = 1\nwarmup = {warmup}"
    with start("max_configurations = 40\nerror = 0.001", measure, n="{ min = 1, max = 100 }") as campaign:
        while job := campaign.ask():
            value = 1 if job.configuration["n"] < 70 else 9
            campaign.tell(job, value) if value < 2 else campaign.tell(job, status="timeout", at_least=2)
    assert Model.load(FOLDER).predict([{"n": n, "a": False, "c": "x"} for n in (85, 95)]).min() >= 1.9


@pytest.mark.slow
def test_a_real_run_is_cut_short():
    text = "[options]\nn = {min = 1, max = 30}\nnap = [0, 600]\n[baseline]\nn = 1\nnap = 0\n"
    text += "[system]\nshell = true\nrun = 'sleep {nap}; echo {n}'\n[measure]\nrepeats = 2\n"
    text += f"[stop]\nmax_configurations = 8\n[learn]\n{SEARCH}"
    done = perfcamp("run", write("c.toml", text), "--json")
    status, naps = (
        json.loads(done.stdout),
        [row for row in table("export", FOLDER, "--runs") if row["nap"] == "600"],
    )
    assert (status["state"], status["failed"], {row["status"] for row in naps}) == ("found", 0, {"cut-short"})
    assert "cut-short" not in done.stderr


@pytest.mark.slow
def test_a_limit_steers_the_search_and_holds_in_every_answer():
    status = answer("run", trade_off("metric = 'time'\nrequire = 'size <= 20'"))
    assert status["best"]["metrics"] == {"time": 80, "size": 20}
    assert max(one["metrics"]["size"]["value"] for one in answer("best", FOLDER)["configurations"]) == 20
    assert (
        answer("best", FOLDER, "--where", "size < 999")["configurations"][0]["metrics"]["time"]["value"] < 80
    )
    assert "Only configurations with size <= 20 count" in report_text(FOLDER)


@pytest.mark.slow
def test_if_no_configuration_keeps_the_limit_it_says_so_and_can_go_on_with_another():
    shown = perfcamp("run", trade_off("metric = 'time'\nrequire = 'size < 1'"), code=3).stdout
    assert "infeasible" in shown
    assert "nearest   n=1 waste=0" in shown
    perfcamp("report", FOLDER)
    assert "The nearest is n=1 waste=0" in Path("c.html").read_text()
    assert answer("run", trade_off("metric = 'time'\nrequire = 'size < 2'"))["best"]["value"] == 99


def test_a_condition_on_options_narrows_the_search_but_not_the_baseline():
    status, asked = finish(start(WITH_BASELINE, learn=f"{SEARCH}\nrequire = 'n > 48'"))
    assert {one["n"] for one in asked if one != BASELINE} == {49, 50}
    assert (status.state, status.measured, status.best["baseline"]["broken"]) == ("found", 9, ["n > 48"])
    assert not Model.load(FOLDER).complete


@pytest.mark.parametrize(
    ("learn", "said"),
    [
        ("require = 'n > 3'", "applies only to a search"),
        (f"{SEARCH}\nrequire = 'tmie < 3'", "line 10.*unknown option 'tmie'"),
        (f"{SEARCH}\nrequire = 'n > 30 and n < 20'", "no configuration meets `require`"),
        (f"{SEARCH}\nmetric = ['v', 'w', 'x', 'y', 'z']", "at most 4 metrics"),
    ],
)
def test_a_search_that_cannot_work_is_refused(learn, said):
    with pytest.raises(InputError, match=said):
        start(learn=learn)


@pytest.mark.slow
def test_several_metrics_give_a_front():
    front = answer("run", trade_off("metric = ['time', 'size']"))["front"]
    assert {one["configuration"]["waste"] for one in front} == {0}
    assert len(front) >= 10
    assert front[0]["configuration"]["n"] - front[-1]["configuration"]["n"] > 70
    assert "The Pareto front" in perfcamp("status", FOLDER).stdout
    assert answer("best", FOLDER)["goals"] == {"time": "min", "size": "min"}


@pytest.mark.slow
def test_without_a_limit_it_ends_by_itself_with_only_the_changes_that_count():
    def time(on):
        return 10 * (1 - 0.3 * on["s3"]) * (1 - 0.2 * (on["s17"] and on["s3"])) * (1 + on["s21"])

    options = "".join(f"s{number} = [false, true]\n" for number in range(30))
    status, _ = finish(Campaign(write("c.toml", f"[options]\n{options}[learn]\n{SEARCH}")), time)
    assert (status.state, status.best["changes"]) == ("found", {"s3": True, "s17": True})
    assert "unlikely to gain 10%" in status.notes[0]


def test_it_keeps_away_from_failures():
    campaign = start("max_configurations = 30", n="{ min = 1, max = 500 }", learn=SEARCH)
    status, _ = finish(campaign, lambda one: None if one["a"] else 900 - one["n"])
    assert (status.best["value"], status.failed < 10) == (400, True)


@pytest.mark.slow
def test_an_older_search_warms_it_up():
    arguments = {"n": "{ min = 1, max = 100000 }", "learn": SEARCH}
    old, _ = finish(start("max_configurations = 30", directory="old", **arguments), valley)
    new, _ = finish(
        start("max_configurations = 8", start_from=["old"], **arguments), lambda one: 2 * valley(one)
    )
    assert new.best["value"] <= 2.002 * old.best["value"] < 20.4


def test_a_real_program_is_maximized():
    text = "[options]\nn = {min = 1, max = 40}\n[system]\nrun = 'echo rate {n}'\n[measure]\nrepeats = 1\n"
    text += "[metrics.rate]\npattern = 'rate (\\d+)'\ngoal = 'max'\n[stop]\nmax_configurations = 16\n"
    status = answer("run", write("c.toml", f"{text}[learn]\nmetric = 'rate'\n{SEARCH}"))
    assert (status["state"], status["best"]["configuration"]) == ("found", {"n": 40})
    purposes = Counter(row["purpose"] for row in table("export", FOLDER, "--runs"))
    assert (purposes["measure"], purposes["confirm"], purposes["reference"] < 10) == (16, 15, True)
