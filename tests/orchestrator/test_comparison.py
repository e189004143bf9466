"""Comparisons in which the test itself measures, with seeded noise."""

import random
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import compare_lists
from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.names import VERSION
from perfcamp.learners.changes.locating import RegionPosterior
from perfcamp.orchestrator.aims.compare.aim import CompareAim
from perfcamp.orchestrator.aims.compare.scope import Question
from perfcamp.orchestrator.loop.loop import Loop
from perfcamp.orchestrator.records import HostStatus
from perfcamp.orchestrator.report.files import write_comparison
from perfcamp.orchestrator.store.reader import StoreReader
from tests.support import answer, perfcamp, table, write

FOLDER = Path("c.perfcamp")
SWITCHES = "".join(f"{name} = [false, true]\n" for name in "abcde")
OPTIONS = SWITCHES + "mode = ['x', 'y', 'z']\nn = { min = 1, max = 20 }\n"


def campaign(name, options=OPTIONS, rest="", top=""):
    return load_campaign(
        write(f"{name}.toml", f"{top}\n[options]\n{options}[system]\nrun = 'true {{*}}'\n{rest}")
    )


def start(old=None, new=None, seed=0, **question):
    versions = Versions.of(old or campaign("old"), new or campaign("new"), ("v1", "v2"))
    versions = replace(versions, where=question.get("where", ()))
    return Loop(CompareAim(versions, Question(**question), seed), FOLDER)


def planted(*changes, noise=0.03):
    """Each change is a condition in Python, and a factor. With the factor None, the run fails."""
    rng = random.Random(1)

    def measure(values):
        time = (2 + values.get("n", 0) / 10) * rng.lognormvariate(0, noise)
        for condition, factor in changes if values[VERSION] == "new" else ():
            if eval(condition, dict(values)):
                time = time and factor and time * factor
        return time

    return measure


def finish(comparison, measure):
    with comparison:
        while job := comparison.ask():
            value = measure(job.configuration)
            comparison.tell(
                job, value, "failed" if value is None else "ok", reason="crashed" * (value is None)
            )
    return answer("status", FOLDER)


def places(regions):
    return [(one["where"], one["is_worse"]) for one in regions]


@pytest.mark.parametrize(
    ("condition", "where", "share"),
    [
        ("a and d", "a and d", 1 / 4),
        ("not b and c and e", "not b and c and e", 1 / 8),
        ("mode == 'y' and n > 12", "mode == 'y' and n >= 13", 2 / 15),
        ("True", "true", 1),
    ],
)
def test_a_slowdown_is_named_with_its_size_its_share_and_an_example(condition, where, share):
    found = finish(start(), planted((condition, 1.4)))
    (region,) = found["regions"]
    assert (found["verdict"], region["where"]) == ("regressed", where)
    assert region["share"] == pytest.approx(share)
    assert region["low"] < region["change"] < region["high"]
    assert region["change"] == pytest.approx(0.4, abs=0.06)
    assert eval(condition, dict(region["example"]))
    assert found["runs"] <= 260


def test_two_slowdowns_and_a_gain_come_worst_first():
    found = finish(start(), planted(("a and b", 1.3), ("not a and c", 2), ("not a and not c and d", 0.6)))
    assert places(found["regions"]) == [
        ("not a and c", True),
        ("a and b", True),
        ("not a and not c and d", False),
    ]


def test_a_gain_elsewhere_hides_no_slowdown():
    found = finish(start(), planted(("not (a and b and c)", 0.5), ("a and b and c", 1.25)))
    assert (found["verdict"], found["change"] < -0.3) == ("regressed", True)
    assert found["regions"][0]["where"] == "a and b and c"


def test_a_part_that_is_far_worse_than_the_rest_is_named_on_its_own():
    found = finish(start(), planted(("True", 1.2), ("a and b", 2)))
    assert places(found["regions"]) == [("a and b", True), ("true", True)]


@pytest.mark.parametrize("factor", [1, 1.04, 0.7])
def test_what_is_not_worse_by_the_threshold_is_clean_and_says_what_that_rules_out(factor):
    found = finish(start(), planted(("True", factor)))
    assert (found["verdict"], found["change"]) == ("clean", pytest.approx(factor - 1, abs=0.015))
    assert places(found["regions"]) == [("true", False)] * (factor < 1)
    assert "Ruled out with 95% confidence: 10% more `time` in any 10% of" in perfcamp("status", FOLDER).stdout


def test_a_lower_threshold_on_the_same_folder_goes_on_from_its_runs():
    measure = planted(("a", 1.06), noise=0.005)
    first = finish(start(), measure)
    second = finish(start(threshold=0.03), measure)
    assert (first["verdict"], second["verdict"], second["regions"][0]["where"]) == ("clean", "regressed", "a")
    assert second["runs"] < 2 * first["runs"]


@pytest.mark.slow
def test_a_change_of_just_the_threshold_in_scattered_configurations_is_seldom_clean():
    clean = 0
    for seed in range(5):
        rng = random.Random(seed)

        def measure(values, rng=rng):
            is_hit = random.Random(str([values[name] for name in values if name != VERSION])).random() < 0.1
            return rng.lognormvariate(0, 0.05) * (1.1 if is_hit and values[VERSION] == "new" else 1)

        versions = Versions.of(campaign("old"), campaign("new"), ("v1", "v2"))
        with Loop(CompareAim(versions, Question(max_runs=300), seed), Path(str(seed))) as comparison:
            while job := comparison.ask():
                comparison.tell(job, measure(job.configuration))
        found = answer("status", seed)
        clean += found["verdict"] == "clean"
    assert clean <= 1


@pytest.mark.parametrize("share", [0.25, 0.04])
def test_a_confirmed_slowdown_that_no_condition_describes_counts_however_small_its_share(share):
    def measure(values):
        is_hit = random.Random(str([values[name] for name in values if name != VERSION])).random() < share
        return 1.3 if is_hit and values[VERSION] == "new" else 1

    found = finish(start(), measure)
    singles = [one for one in found["regions"] if one["is_single"]]
    assert (found["verdict"], 0 < found["scattered"]["time"] < 2 * share) == ("regressed", True)
    assert {measure({**one["example"], VERSION: "new"}) for one in singles} == {1.3}


def test_a_slowdown_near_the_threshold_is_named_by_its_region_and_not_by_its_configurations():
    named = 0
    for seed in range(5):
        found = finish(start(seed=seed), planted(("a and not c and e", 1.12), noise=0.05))
        named += places(found["regions"]) == [("a and not c and e", True)]
        shutil.rmtree(FOLDER)
    assert named >= 4


def listed(size):
    options = f"bench = {[f'b{number}' for number in range(size)]}\n"
    return campaign("old", options), campaign("new", options)


@pytest.mark.parametrize("size", [1, 2, 8, 20, pytest.param(300, marks=pytest.mark.slow)])
def test_one_slower_benchmark_of_a_list_is_named_and_has_one_figure(size):
    found = finish(start(*listed(size)), planted(("bench == 'b0'", 1.3), noise=0.05))
    (region,), worst = found["regions"], found["table"][0]
    assert (found["verdict"], region["where"], len(found["table"])) == ("regressed", "bench == 'b0'", size)
    assert (worst["configuration"], worst["change"]) == ({"bench": "b0"}, region["change"])
    assert worst["new"] / worst["old"] - 1 == pytest.approx(worst["change"])
    assert found["runs"] <= 16 + 14 * size


@pytest.mark.parametrize(("size", "runs"), [(1, 16), (8, 32), (70, 280)])
def test_a_list_is_clean_only_once_each_benchmark_is_cleared(size, runs):
    found = finish(start(*listed(size), max_runs=runs - 2), planted(noise=0))
    assert (found["verdict"], len(found["table"])) == ("undecided", size)
    found = finish(start(*listed(size)), planted(noise=0))
    assert (found["verdict"], found["runs"]) == ("clean", runs)


def test_every_regression_is_in_the_headline():
    finish(start(*listed(8)), planted(("bench == 'b2'", 1.5), ("bench == 'b5'", 2)))
    assert "worse: `bench == 'b5'`, `bench == 'b2'`)" in perfcamp("status", FOLDER).stdout.splitlines()[0]


def test_a_region_of_two_configurations_is_confirmed_among_gains():
    options = "quality = { min = 0, max = 4 }\nwindow = [10, 12, 16, 22]\n"
    changes = ("quality == 0 and window == 10", 1.4), ("quality == 1 and window == 10", 1.15)
    measure = planted(*changes, ("quality <= 1 and window > 10", 0.5), noise=0.05)
    found = finish(start(campaign("old", options), campaign("new", options)), measure)
    worse = [row["configuration"] for row in found["table"] if row["standing"] == "worse"]
    assert (found["verdict"], worse) == (
        "regressed",
        [{"quality": 0, "window": 10}, {"quality": 1, "window": 10}],
    )


@pytest.mark.parametrize("noise", ["Two speeds", "A warm cache"])
@pytest.mark.parametrize("size", [1, 8])
def test_noise_that_is_not_normal_gives_no_false_alarm_and_hides_no_slowdown(noise, size):
    for seed in range(3):
        verdict, runs, _ = compare_lists.trial(noise, size, 0, seed)
        assert (verdict, runs <= 20 + 25 * size) == ("clean", True)
        assert compare_lists.trial(noise, size, 0.3, seed)[2]


def test_a_warm_cache_gives_no_false_alarm_in_a_large_space():
    factor = compare_lists.machine("A warm cache", random.Random(0))
    found = finish(start(), lambda values: factor([values[name] for name in values if name != VERSION]))
    assert (found["verdict"], found["runs"] <= 200) == ("clean", True)


def test_a_single_benchmark_that_now_fails_at_times_is_a_regression():
    runs = iter(range(1000))
    found = finish(
        start(*listed(1)), lambda values: None if values[VERSION] == "new" and next(runs) % 3 == 1 else 1
    )
    assert (found["verdict"], found["failing"][0]["change"]) == ("regressed", pytest.approx(1 / 3, abs=0.05))


@pytest.mark.parametrize(("working", "verdict"), [(10, "undecided"), (95, "clean")])
def test_what_fails_in_both_versions_is_named_and_not_ruled_out(working, verdict):
    options = "n = { min = 1, max = 100 }\n"
    comparison = start(campaign("old", options), campaign("new", options))
    found = finish(comparison, lambda values: 1 if values["n"] <= working else None)
    (gap,) = found["uncompared"]
    assert (found["verdict"], gap["where"], gap["failure"]) == (verdict, f"n >= {working + 1}", "crashed")
    assert gap["share"] == pytest.approx(1 - working / 100)
    write_comparison(FOLDER, files := {flag: Path(flag[2:]) for flag in ("--markdown", "--junit", "--html")})
    assert all("fails in both versions" in file.read_text() for file in files.values())


def test_values_that_only_one_version_has_are_named_and_can_be_left_out():
    old, new = (
        campaign(name, f"kind = ['{first}', 'dump', 'walk']\n")
        for name, first in (("old", "a"), ("new", "b"))
    )
    found = finish(start(old, new), planted(noise=0))
    gaps = [(gap["cause"], gap["where"], gap["share"]) for gap in found["uncompared"]]
    assert (found["verdict"], gaps) == (
        "undecided",
        [("only old", "kind == 'a'", 0.25), ("only new", "kind == 'b'", 0.25)],
    )
    assert "50% of the space could not be compared" in perfcamp("status", FOLDER).stdout
    shutil.rmtree(FOLDER)
    assert finish(start(old, new, where=["kind in ['dump', 'walk']"]), planted(noise=0))["verdict"] == "clean"


def test_where_keeps_the_runs_and_the_verdict_to_a_part_of_the_space():
    found = finish(start(where=["not a", "n > 10"]), planted(("a or n <= 10", 2)))
    assert found["verdict"] == "clean"
    assert {(row["configuration"]["a"], row["configuration"]["n"] > 10) for row in found["table"]} == {
        (False, True)
    }


@pytest.mark.parametrize(("old", "new"), [(0, 12), (12, 0)])
def test_a_change_from_or_to_zero_is_no_percentage(old, new):
    finish(start(*listed(1)), lambda values: new if values[VERSION] == "new" else old)
    said = perfcamp("status", FOLDER).stdout
    assert f"goes from {old} s to {new} s" in said
    assert "00%" not in said


def test_drift_cancels_since_the_order_within_a_pair_is_random():
    clock = iter(range(10_000))
    found = finish(start(), lambda _: 1.03 ** next(clock))
    assert (found["verdict"], found["regions"]) == ("clean", [])
    rows = table("export", FOLDER, "--runs")
    assert all(
        one["_version"] != other["_version"] and [one[name] == other[name] for name in "abcde"] == [True] * 5
        for one, other in zip(rows[::2], rows[1::2], strict=True)
    )
    assert 0.3 < sum(row["_version"] == "old" for row in rows[::2]) / len(rows[::2]) < 0.7


def test_each_metric_is_judged_by_its_own_goal():
    rest = "[metrics.rate]\npattern = '(.)'\ngoal = 'max'\n[learn]\nmetric = ['time', 'rate']"
    time, rate = planted(("a", 0.7)), planted(("b and c", 0.6), ("not b", 1.5))
    found = finish(
        start(campaign("old", rest=rest), campaign("new", rest=rest)),
        lambda values: {"time": time(values), "rate": rate(values)},
    )
    assert [
        (one["metric"], one["where"], one["is_worse"], one["change"] < 0) for one in found["regions"]
    ] == [
        ("rate", "b and c", True, True),
        ("time", "a", False, True),
        ("rate", "not b", False, False),
    ]


def test_a_metric_that_may_be_zero_is_compared_too():
    found = finish(start(), lambda values: 3 * (values["a"] and values[VERSION] == "new"))
    assert [(one["where"], one["change"]) for one in found["regions"]] == [("a", pytest.approx(1))]


def test_configurations_that_newly_fail_are_a_regression():
    found = finish(start(), planted(("a and mode == 'z'", None)))
    assert (found["verdict"], found["regions"]) == ("regressed", [])
    assert [(one["where"], one["failure"]) for one in found["failing"]] == [("a and mode == 'z'", "crashed")]


def test_a_single_configuration_that_newly_fails_is_named():
    with start() as comparison:
        first = comparison.ask().configuration
    condition = " and ".join(f"{name} == {value!r}" for name, value in first.items() if name != VERSION)
    (failing,) = finish(start(), planted((condition, None)))["failing"]
    assert {**failing["example"], VERSION: first[VERSION]} == first


@pytest.mark.parametrize(
    ("old", "new", "verdict"), [(0.1, 0.1, "clean"), (0, 0.25, "regressed"), (1, 1, "failed")]
)
def test_runs_that_fail_at_random_count_only_if_the_new_version_does_so_more(old, new, verdict):
    rng = random.Random(0)
    found = finish(
        start(), lambda values: None if rng.random() < {"old": old, "new": new}[values[VERSION]] else 1
    )
    assert found["verdict"] == verdict


def test_what_failed_before_is_no_regression_and_what_works_now_is_a_gain():
    found = finish(
        start(), lambda values: None if values["a"] and (values["n"] == 1 or values[VERSION] == "old") else 1
    )
    assert (found["verdict"], [one["is_worse"] for one in found["failing"]]) == ("clean", [False])


@pytest.mark.parametrize(
    ("question", "stop", "limit"),
    [({"max_runs": 30}, "", "max_runs"), ({}, "[stop]\nmax_configurations = 15", "max_configurations")],
)
def test_a_limit_leaves_it_undecided_and_a_higher_one_goes_on(question, stop, limit):
    found = finish(start(new=campaign("new", rest=stop), **question), planted(noise=0))
    assert (found["verdict"], found["limit"], found["runs"]) == ("undecided", limit, 30)
    found = finish(start(new=campaign("new", rest=stop), max_runs=500), planted(noise=0))
    assert (found["verdict"], found["limit"], found["runs"]) == ("clean", None, 120)


def test_time_that_runs_out_in_the_last_round_is_named_as_the_limit():
    with start(max_time=119) as comparison:
        while job := comparison.ask():
            comparison.tell(job, 1)
            comparison.spend(1)
    assert (comparison.status.state, comparison.status.limit) == ("undecided", "max_time")


def test_a_suspicion_that_a_limit_cut_short_is_no_finding():
    found = finish(start(max_runs=44), planted(("a", 2)))
    assert (found["verdict"], found["regions"], found["suspects"][0]["where"]) == ("undecided", [], "a")


def test_stopping_after_any_run_loses_none_and_changes_no_finding():
    measure, told, rng = planted(("a and d", 1.4), noise=0), 0, random.Random(0)
    while True:
        with start() as comparison:
            for _ in range(rng.randrange(15, 40)):
                if job := comparison.ask():
                    comparison.tell(job, measure(job.configuration))
                    told += 1
            comparison.ask()
        if comparison.status.state != "interrupted":
            break
    found = answer("status", FOLDER)
    assert (found["runs"], places(found["regions"])) == (told, [("a and d", True)])
    assert finish(start(), measure) == found


def test_both_runs_of_a_pair_are_made_on_one_host_even_if_runs_are_lost():
    speeds, rng, out = {"fast": 1, "slow": 3}, random.Random(0), []
    with start() as comparison:
        comparison.see_hosts({name: HostStatus("ready", 2) for name in speeds})
        comparison.slots = 4
        while comparison.is_running:
            while len(out) < 4 and (job := comparison.ask()):
                out.append(job)
            if out:
                job = out.pop(rng.randrange(len(out)))
                host, is_lost = job.host or rng.choice(list(speeds)), rng.random() < 0.1
                comparison.tell(
                    job, None if is_lost else speeds[host], "lost" if is_lost else "ok", host=host
                )
    with StoreReader(FOLDER) as store:
        pairs = [pair for _, pair in store.pairs() if not (pair.old.is_lost or pair.new.is_lost)]
    assert Counter(pair.old.metrics == pair.new.metrics for pair in pairs) == {True: len(pairs)}
    assert comparison.status.state == "clean"


def test_warm_ups_come_before_each_run_and_do_not_count():
    new, purposes = campaign("new", rest="[measure]\nwarmup = 1"), []
    with start(new=new) as comparison:
        while job := comparison.ask():
            purposes.append(job.purpose)
            comparison.tell(job, 9 if (job.purpose, job.configuration[VERSION]) == ("warmup", "new") else 1)
    assert (comparison.status.state, purposes) == ("clean", ["warmup", "compare"] * 120)


def test_options_that_only_one_version_has_are_held_at_their_default_and_named():
    old = campaign("old", "a = [false, true]\nn = [1, 2, 3]\ngone = { values = [5, 6], default = 6 }\n")
    new = campaign(
        "new",
        "a = [false, true]\nn = [2, 3, 4]\nadded = ['p', 'q']\n",
        top="constraints = [\"added != 'p'\"]",
    )
    comparison, seen = start(old, new), set()
    found = finish(comparison, lambda values: seen.add(str(comparison.definition.locate(values))) or 1)
    assert seen == {
        str((place, {"a": a, "n": n, **own}))
        for a in (False, True)
        for n in (2, 3)
        for place, own in enumerate(({"gone": 6}, {"added": "q"}))
    }
    assert (found["verdict"], found["held"]) == ("undecided", {"old": {"gone": 6}, "new": {"added": "q"}})
    assert "only the old version has were held at `gone=6`" in perfcamp("status", FOLDER).stdout


@pytest.mark.parametrize(
    ("options", "rest", "message"),
    [
        ("other = [1, 2]\n", "", "shares no option"),
        ("n = [21, 22]\n", "", "has no configuration that v1 has"),
        (OPTIONS, "[metrics.size]\npattern = '(.)'\n[learn]\nmetric = 'size'", "which v1 does not record"),
    ],
)
def test_versions_with_nothing_in_common_are_refused_before_a_folder_is_made(options, rest, message):
    with pytest.raises(InputError, match=message):
        start(new=campaign("new", options, rest))
    assert not FOLDER.exists()


def test_a_folder_is_of_one_comparison_and_is_no_campaign():
    finish(start(max_runs=4), planted())
    with pytest.raises(InputError, match="holds a comparison of other versions: the option 'n' changed"):
        start(new=campaign("new", OPTIONS.replace("20", "21")))
    assert "holds a comparison" in perfcamp("run", "new.toml", "--dir", FOLDER, code=2).stderr
    assert "holds a comparison" in perfcamp("best", FOLDER, code=2).stderr
    assert answer("status", FOLDER)["runs"] == 4


def test_it_plans_on_one_thread_since_others_would_spin_beside_the_timed_runs(monkeypatch):
    find, threads, measure = RegionPosterior.find, set(), planted(("a and b", 1.5))

    def watched(*arguments):
        threads.update(one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas")
        return find(*arguments)

    monkeypatch.setattr(RegionPosterior, "find", watched)
    with threadpool_limits(2), start() as comparison:
        while job := comparison.ask():
            comparison.tell(job, measure(job.configuration))
    assert threads == {1}
