"""Answers from a table: their direction, what is possible, and judging on every workload."""

import json
import shlex
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcamp import Campaign, learn, load
from perfcamp.inventory.spaces.options import Option
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.learners.analysis.choices import Choices
from perfcamp.learners.analysis.implied import ImpliedConstraints
from perfcamp.learners.progress import steps, watching
from tests.support import answer, perfcamp, report_text, table, write

REFS = ("ref_1", "ref_5", "ref_9")


def learned(rows, *flags):
    pd.DataFrame(rows).to_csv("t.csv", index=False)
    perfcamp("learn", "t.csv", "-o", "m.json", *flags)
    return "m.json"


def first(*arguments):
    return answer("best", *arguments)["configurations"][0]


def grid(metric):
    return [{"a": a, "b": b, metric: a * b * 100.37} for a, b in product((1, 2, 4, 8), (1, 2, 3))]


def one_of_three():
    """The solver needs at least one smoothing step, before or after."""
    return [
        {**{name: int(name == ref) for name in REFS}, "pre": pre, "post": post, "fast": fast}
        | {"time": (10 + 3 * pre + 2 * post) * (1 + REFS.index(ref)) * (1 - 0.2 * fast) + 0.0137}
        for ref, pre, post, fast in product(REFS, range(3), range(3), (0, 1))
        for _ in range(bool(pre or post))
    ]


def with_a_gap():
    return [
        row | {"block": block, "time": row["time"] * (1 + block / 50)}
        for row in one_of_three()
        for block in (1, 2, 4)
    ]


@pytest.mark.parametrize(
    ("metric", "best", "is_assumed"),
    [("throughput", 8, False), ("score", 8, True), ("perf", 1, True), ("latency", 1, False)],
)
def test_the_direction_follows_the_name_and_an_assumption_stays_with_the_model(metric, best, is_assumed):
    model = learned(grid(metric), "--metric", metric)
    assert first(model)["configuration"]["a"] == best
    assert ("only assumed" in perfcamp("best", model).stdout.splitlines()[1]) == is_assumed
    stated = answer("best", model, "--minimize", metric)
    assert (stated["configurations"][0]["configuration"]["a"], stated["cautions"]) == (1, [])
    assert answer("best", learned(grid(metric), "--maximize", metric))["cautions"] == []


def test_optunas_direction_is_asked_for():
    write(
        "t.csv", "number,value,params_x,state\n" + "".join(f"{x},0.{x}1,{x},COMPLETE\n" for x in range(1, 9))
    )
    assert "--maximize value or --minimize value" in perfcamp("learn", "t.csv", code=2).stderr
    assert "goal" in perfcamp("run", write("c.toml", "[system]\nreplay = 't.csv'"), code=2).stderr
    perfcamp("learn", "t.csv", "--maximize", "value", "-o", "m.json")
    assert first("m.json")["configuration"] == {"x": 8}


@pytest.mark.parametrize(("metric", "best", "is_assumed"), [("throughput", 4, False), ("score", 1, True)])
def test_a_campaign_without_a_goal_maximizes_a_throughput_and_says_what_it_assumes(metric, best, is_assumed):
    settings = {"options": {"n": [1, 2, 4]}, "learn": {"metric": metric, "mode": "search"}}
    with Campaign(settings | {"metrics": {metric: {}}}, "c.perfcamp") as campaign:
        while job := campaign.ask():
            campaign.tell(job, {metric: 1.5 * job.configuration["n"]})
    found = answer("best", "c.perfcamp")
    assert found["configurations"][0]["configuration"] == {"n": best}
    assert ('write `goal = "max"`' in " ".join(found["cautions"])) == is_assumed


def test_an_older_model_of_a_table_says_that_its_direction_was_assumed():
    data = json.loads(Path(learned(grid("throughput"), "--minimize", "throughput")).read_text())
    del data["assumed"]
    assert (
        "only assumed" in answer("best", write("old.json", json.dumps(data | {"version": 6})))["cautions"][0]
    )


def test_switches_of_which_one_is_on_are_one_choice_in_every_answer():
    model = learned(rows := one_of_three())
    assert "ref=ref_1 " in perfcamp("best", model).stdout
    effect = answer("explain", model)["effects"][0]
    assert (effect["option"], [level["value"] for level in effect["levels"]]) == ("ref", ["ref_5", "ref_9"])
    for words in (["ref_9=on"], ["ref=ref_9"]):
        (row,) = table("predict", model, *words, "pre=1", "post=1")
        assert ([row[name] for name in REFS], float(row["predicted"])) == (
            list("001"),
            pytest.approx(45, rel=0.02),
        )
    (row,) = table("predict", model, "fast=on")
    assert sum(int(row[name]) for name in REFS) == 1
    assert list(answer("explain", model, "--from", "pre=1", "--to", "ref_9=on")["contributions"]) == ["ref"]
    pd.DataFrame([rows[0] | {"ref_9": 1}]).to_csv("two.csv", index=False)
    assert (
        "may be impossible: no row has ref_1=on with ref_9=on" in perfcamp("predict", model, "two.csv").stderr
    )


@given(st.lists(st.integers(2, 5), min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_every_group_is_found_wherever_its_columns_stand(sizes, rng):
    groups = [
        [f"{'abcd'[number] * 2}_{member}" for member in range(size)] for number, size in enumerate(sizes)
    ]
    names = [*(name for group in groups for name in group), "free", "other", "third"]
    rng.shuffle(names)
    space = Space(Option(name, "switch", (False, True)) for name in names)
    rows = [
        tuple(name in on for name in names)
        for on in product(*groups, ("free", ""), ("other", ""), ("third", ""))
    ]
    choices = Choices(space, rows)
    assert sorted(map(sorted, choices.members.values())) == groups
    assert choices.unfolded(choices.folded(space.configuration(rows[-1]))) == space.configuration(rows[-1])


def test_a_pair_of_numbers_that_no_row_has_is_named_and_not_recommended():
    found = answer("best", model := learned(with_a_gap()))
    assert "No row has pre=0 with post=0" in found["cautions"][0]
    assert all(
        pick["configuration"]["pre"] or pick["configuration"]["post"] for pick in found["configurations"]
    )
    assert "may be impossible" in perfcamp("predict", model, "pre=0", "post=0").stderr


def test_a_constraint_on_three_options_is_found_and_none_is_made_up():
    rng = np.random.default_rng(0)
    space = Space(Option(f"s{n}", "switch", (False, True)) for n in range(20))
    known, new = (rng.random((2, 4000, 20)) < np.linspace(0.6, 0.05, 20)).tolist()
    implied = ImpliedConstraints(space, [tuple(row) for row in known if not all(row[:3])])
    fits, is_valid = implied.fits(list(map(tuple, new))), np.array([not all(row[:3]) for row in new])
    assert fits[is_valid].mean() > 0.99
    assert not fits[~is_valid].any()


def test_many_workloads_are_no_evidence_for_a_constraint():
    switches = [Option(f"s{n}", "switch", (False, True)) for n in range(20)]
    space = Space([*switches, Option("input", "number", tuple(range(100)), is_workload=True)])
    known, new = (np.random.default_rng(0).random((2, 12, 20)) < 0.5).tolist()
    implied = ImpliedConstraints(space, [(*row, size) for row in known for size in range(100)])
    assert implied.fits([(*row, 0) for row in new]).all()


def test_a_choice_holds_in_a_small_table():
    model = learned([row for row in one_of_three() if row["fast"] and row["pre"] == 1], "--ignore", "pre")
    (row,) = table("predict", model, "post=2")
    assert sum(int(row[name]) for name in REFS) == 1


def test_a_recommendation_beyond_the_rows_says_so_first_beside_the_best_row():
    model = learned(grid("time")[1:])
    found = answer("best", model)
    assert (found["configurations"][0]["configuration"], found["measured"]["metrics"]["time"]["value"]) == (
        {"a": 1, "b": 1},
        200.74,
    )
    opening = " ".join(perfcamp("best", model).stdout.splitlines()[1:3])
    assert "no row has a=1 with b=1" in opening
    assert "The best measured row has time 201" in opening
    assert opening in " ".join(report_text(model).split())


def test_best_judges_on_every_workload_with_every_weight():
    rows = [
        {"input": f"w{k:03}", "block": block, "time": (k + 10) * (100 + 3 * (block - 1 - k % 9) ** 2)}
        for k, block in product(range(72), range(1, 10))
    ]
    pick = first(model := learned(rows, "--workload", "input", "--learner", "cart"))
    assert (pick["configuration"], pick["loss"], len(pick["workloads"])) == (
        {"block": 5},
        pytest.approx(0.2),
        72,
    )
    assert first(model, "--weight", "w017=1000")["configuration"] == {"block": 9}
    assert len(perfcamp("best", model, "-n", 1).stdout.splitlines()) < 24


def test_a_sample_of_workloads_keeps_the_weight_of_a_heavy_one():
    space = Space([Option("n", "number", tuple(range(100)), is_workload=True)])
    sample = Workloads.of(space, weights={("n", 37): 99}, most=64)
    assert sample.is_sample
    assert sample.weights[sample.cases.index({"n": 37})] == pytest.approx(0.5, abs=0.1)


def sized():
    """Level 4 is the fastest whose size is within 3% of level 6's on both inputs."""
    growth = {"logs": 0.001, "text": 0.012}
    return [
        {
            "level": level,
            "input": name,
            "time": level + 0.25,
            "size": len(name) * 1e6 * (1 - rate * level) / rate,
        }
        for level, (name, rate) in product(range(1, 10), growth.items())
    ]


LIMIT = "size <= 1.03 * baseline(size)"


def test_a_limit_may_be_relative_to_the_baseline_on_each_workload():
    model = learned(sized(), "--workload", "input", "--metric", "time", "--metric", "size")
    assert first(model, "--baseline", "level=6", "--where", LIMIT)["configuration"] == {"level": 4}
    assert "--baseline" in perfcamp("best", model, "--where", LIMIT, code=2).stderr
    assert "takes a metric" in perfcamp("best", model, "--where", "level < baseline(level)", code=2).stderr


def test_a_search_and_a_confirmation_keep_a_relative_limit():
    pd.DataFrame(sized()).to_csv("t.csv", index=False)
    text = f"""
        [system]
        replay = 't.csv'
        columns = {{ input = 'workload', level = 'option' }}
        [learn]
        metric = 'time'
        mode = 'search'
        require = ['{LIMIT}']"""
    assert "Add [baseline]" in perfcamp("run", write("c.toml", text), code=2).stderr
    best = answer("run", write("c.toml", text + "\n[baseline]\nlevel = 6"))["best"]
    assert (best["configuration"], best["confirmed"]) == ({"level": 4}, True)
    wider = first("c.perfcamp", "--confirm", "--where", LIMIT.replace("1.03", "1.045"))
    assert (wider["configuration"], wider["metrics"]["time"]["source"]) == ({"level": 3}, "confirmed")


def test_a_constraint_knows_no_baseline():
    text = "constraints = ['n < baseline(n)']\n[options]\nn = [1, 2]\n[system]\nrun = 'true {n}'"
    assert "unknown function 'baseline'" in perfcamp("space", write("c.toml", text), code=2).stderr


def test_a_front_that_is_thinned_says_so():
    rows = [{"n": n, "time": n + 0.5, "memory": 100.5 - n} for n in range(1, 31)]
    model = learned(rows, "--metric", "time", "--metric", "memory")
    found = answer("best", model, "--metric", "time", "--metric", "memory")
    assert (len(found["configurations"]), found["front_size"]) == (10, 30)
    assert "The front has 30 configurations" in " ".join(found["notes"])
    assert "These are all 30 configurations of the front" in report_text(model)


@pytest.mark.parametrize(("learner", "count"), [("auto", 40), ("auto", 130), ("cart", 130)])
def test_with_workloads_the_stated_error_is_that_of_a_new_configuration(learner, count):
    """Each configuration has its own luck, which all workloads share and no option explains."""
    rng = np.random.default_rng(0)
    configurations = pd.DataFrame(rng.integers(2, size=(260, 14))).add_prefix("o").drop_duplicates()
    levels = configurations["o0"] + rng.normal(0, 0.3, len(configurations))
    rows = pd.concat(
        configurations.assign(input=name, time=np.exp(levels + size + rng.normal(0, 0.01, len(levels))))
        for size, name in enumerate("abcde")
    )
    known, new = rows[rows.index < count], rows[rows.index >= count]
    result = learn(known, "time", workload="input", learner=learner, progress=False)
    result.save("m.json")
    stated = json.loads(Path("m.json").read_text())["metrics"]["time"]["validation_error"]
    found = load("m.json").predict(new)
    assert 1 / 1.5 < (found["predicted"] / found["time"] - 1).abs().mean() / stated < 1.5
    if learner == "auto":
        assert 0.8 < found["time"].between(found["predicted_low"], found["predicted_high"]).mean() < 0.97


def test_try_and_predict_fill_in_options_alike():
    text = """
        [options]
        n = [1, 2, 3]
        level = { values = [1, 9], default = 1 }
        fast = [false, true]
        [baseline]
        n = 1
        level = 9
        fast = true
        [system]
        run = "true {n} {level} {fast}"
        [measure]
        repeats = 1
        [stop]
        rule = "budget"
        max_configurations = 4"""
    perfcamp("run", write("c.toml", text))
    for words in (["try", "c.toml"], ["predict", "c.perfcamp"]):
        assert "Assuming level=9 fast=on" in perfcamp(*words, "n=2").stderr
    line = next(part for part in report_text("c.perfcamp").split("Run ") if part.startswith("perfcamp best"))
    assert answer(*shlex.split(line.partition(" before")[0])[1:], "--turns", 2)["confirmed"]
    assert "The best measured" not in perfcamp("best", "c.perfcamp", "--confirm", "--turns", 2).stdout


def test_long_work_says_how_far_it_is():
    with watching() as positions:
        seen = [list(positions.values()) for _ in steps("ab", "metric") for _ in steps(range(3), "part")]
    assert (seen[4], positions) == (["metric 2 of 2", "part 2 of 3"], {})
