"""Starting from older models."""

import math
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

from perfcamp.inventory.campaigns.definition import load_space
from perfcamp.inventory.errors import InputError
from perfcamp.learners.errors import mean_error
from perfcamp.learners.sampling.plan import sample
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.model import Model
from tests.orchestrator.campaigns import stored
from tests.support import answer, perfcamp, table, write

SWITCHES = "abcdefgh"
OPTIONS = (
    "".join(f"{name} = [false, true]\n" for name in SWITCHES) + "mode = ['x', 'y', 'z']\nn = [1, 2, 4, 8]\n"
)


def old_time(values):
    effects = sum(0.12 * (place + 1) * values[name] for place, name in enumerate(SWITCHES) if name in values)
    return math.exp(effects + 0.8 * values["a"] * (values["mode"] == "y")) * (1 + 4 / values["n"])


def new_time(values):
    return 0.5 * old_time(values) * (1.3 if values["c"] else 1)


def unrelated(values):
    return random.Random(str(values)).uniform(1, 9)


def draws(count, seed, options=OPTIONS):
    return sample(load_space(write("space.toml", f"[options]\n{options}")), n=count, seed=seed)


def measured(name, measure, count, seed, options=OPTIONS, metric="time"):
    rows = draws(count, seed, options)
    lines = (",".join(map(str, [*one.values(), measure(one)])) for one in rows)
    return write(f"{name}.csv", "\n".join([",".join([*rows[0], metric]), *lines]))


def learned(name, measure=old_time, count=80, *flags, **details):
    perfcamp("learn", measured(name, measure, count, len(name), **details), "-o", f"{name}.json", *flags)
    return Path(f"{name}.json")


def true_error(path, measure=new_time, options=OPTIONS):
    rows = draws(200, 99, options)
    return mean_error(np.array(list(map(measure, rows))), Model.load(Path(path)).predict(rows))


def run(measure=new_time, options=OPTIONS, rest="", **arguments):
    text = f"[options]\n{options}[measure]\nrepeats = 1\n{rest}"
    with Campaign(write("c.toml", text), **arguments) as campaign:
        while job := campaign.ask():
            campaign.tell(job, measure(job.configuration))
    return campaign.status


def test_a_few_rows_and_an_old_model_beat_the_rows_alone_and_need_the_old_one_no_more():
    old = learned("old")
    found = answer("learn", measured("new", new_time, 12, 1), "--from", old, "-o", "carried.json")
    perfcamp("learn", "new.csv", "-o", "alone.json")
    old.unlink()
    assert found["weights"] == {"old.json": {"time": pytest.approx(1, abs=0.15)}}
    assert "old.json has a weight of" in found["notes"][0]
    assert true_error("carried.json") < min(0.08, true_error("alone.json") / 3)
    for command in ("best", "explain", "report"):
        perfcamp(command, "carried.json")


def test_of_several_models_the_one_that_fits_counts():
    flags = [
        f"--from={learned(name, measure)}" for name, measure in (("noise", unrelated), ("old", old_time))
    ]
    weights = answer("learn", measured("new", new_time, 20, 1), *flags)["weights"]
    assert [one["time"] for one in weights.values()] == pytest.approx([0, 1], abs=0.15)


@pytest.mark.parametrize("misleading", [unrelated, lambda values: 1 / old_time(values)])
def test_a_misleading_model_does_little_harm(misleading):
    perfcamp(
        "learn", measured("new", new_time, 40, 1), "--from", learned("old", misleading), "-o", "carried.json"
    )
    perfcamp("learn", "new.csv", "-o", "alone.json")
    assert true_error("carried.json") < 1.2 * true_error("alone.json") + 0.005


def test_a_model_that_explains_nothing_is_left_out():
    old = learned("old", lambda values: 1 + 5 * (values["mode"] == "z"))
    carried = learned("new", new_time, 60, "--from", old)
    assert true_error(carried) == true_error(learned("own", new_time, 60))
    assert abs(Model.load(carried).weights["old.json"]["time"]) < 0.4


def test_a_model_passes_on_what_it_was_given_and_does_not_grow():
    sizes, before = [], learned("first")
    for name in ("second", "a third", "a fourth"):
        before = learned(name, old_time, 10, "--from", before)
        sizes.append(before.stat().st_size)
    assert true_error(before, old_time) < 0.05
    assert sizes[-1] < 1.5 * sizes[0]


def test_values_that_only_the_old_model_has_seen_can_be_predicted():
    rows = [one for one in draws(200, 1) if one["n"] == 1 and one["mode"] != "y"][:12]
    lines = (",".join(map(str, [*one.values(), 2 * old_time(one)])) for one in rows)
    write("new.csv", "\n".join([",".join([*rows[0], "time"]), *lines]))
    perfcamp("learn", "new.csv", "--from", learned("old"), "-o", "new.json")
    asked = {**rows[0], "n": 8, "mode": "y"}
    (row,) = table("predict", "new.json", *(f"{name}={value}" for name, value in asked.items()))
    assert float(row["predicted"]) == pytest.approx(2 * old_time(asked), rel=0.1)


@pytest.mark.parametrize("learner", ["cart", "influence"])
def test_other_learners_are_taught_too(learner):
    flags = ("learn", measured("new", new_time, 12, 1), "--learner", learner)
    error = answer(*flags, "--from", learned("old"), "-o", "carried.json")["error"]
    perfcamp(*flags, "-o", "alone.json")
    assert true_error("carried.json") < min(true_error("alone.json"), 2 * error)


@pytest.mark.slow
def test_a_campaign_meets_its_target_sooner_and_resumes_without_the_old_model():
    old, rest = learned("old"), "[learn]\nfrom = ['old.json']\n[stop]\nerror = '4%'\n"
    assert run(rest=rest + "max_configurations = 15").state == "budget"
    old.unlink()
    status = run(rest=rest)
    assert (status.state, list(status.weights)) == ("met", ["old.json"])
    assert true_error("c.perfcamp") < 0.04
    assert len(table("export", "c.perfcamp")) == status.measured
    assert status.runs <= run(rest="[stop]\nerror = '4%'", directory="alone").runs


@pytest.mark.slow
def test_the_spaces_need_only_overlap():
    old = learned(
        "old", lambda values: old_time(values) * (1 + values["gone"]), options=OPTIONS + "gone = [0, 3]\n"
    )
    options = OPTIONS.replace("4, 8]", "4, 8, 16]").replace("'z'", "'w'") + "added = [false, true]\n"

    def measure(values):
        return old_time(values) * (1 + values["added"])

    status = run(measure, options, "[stop]\nmax_configurations = 20", start_from=[old])
    assert "and this space: added, gone" in status.notes[-1]
    assert true_error("c.perfcamp", measure, options) < 0.08


@pytest.mark.slow
def test_a_rare_region_that_was_very_slow_is_measured_since_it_may_be_so_no_more():
    def slow(values):
        return all(values[name] for name in "abcdef")

    old = learned("old", lambda values: 1 + 99 * slow(values), 600)
    run(lambda _: 1, start_from=[old])
    assert any(
        all(row[name] in ("1", "true", "on") for name in "abcdef") for row in table("export", "c.perfcamp")
    )
    assert true_error("c.perfcamp", lambda _: 1) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("is_carried", [False, True])
def test_a_value_that_hardly_any_configuration_has_is_measured(is_carried):
    options = OPTIONS + "rare = { values = [false, true], when = 'a and b and c and d and e and f' }\n"
    run(old_time, options, start_from=[learned("old")] if is_carried else [])
    assert any(one.options["rare"] for one in stored("configurations"))


@pytest.mark.slow
def test_a_search_goes_where_the_old_model_was_best():
    status = run(
        rest="[learn]\nmode = 'search'\n[stop]\nmax_configurations = 14", start_from=[learned("old")]
    )
    assert status.best["value"] == pytest.approx(0.75)


@pytest.mark.slow
def test_the_command_takes_a_folder_and_keeps_it():
    text = "[options]\nn = { min = 1, max = 99 }\n[system]\nrun = 'echo {n}'\n"
    text += "[metrics.m]\npattern = '(\\d+)'\n[learn]\nmetric = 'm'\n"
    path = write("c.toml", text + "[measure]\nrepeats = 1\n[stop]\nrule = 'budget'\nmax_configurations = 12")
    perfcamp("run", path, "--dir", "v1")
    assert "this campaign's own" in perfcamp("run", path, "--dir", "v1", "--from", "v1", code=2).stderr
    first = answer("run", path, "--from", "v1", "--seed", 1)
    shutil.rmtree("v1")
    assert (
        answer("run", path, "--from", "v1")["weights"]
        == first["weights"]
        == {"v1": {"m": pytest.approx(1, abs=0.1)}}
    )


@pytest.mark.parametrize(
    ("details", "message"),
    [
        ({"metric": "size"}, "shares no metric with time"),
        ({"options": "other = { min = 1, max = 99 }"}, "shares no option"),
    ],
)
def test_a_model_with_nothing_in_common_is_refused_before_anything_is_stored(details, message):
    old = learned("old", unrelated, 12, **details)
    with pytest.raises(InputError, match=message):
        run(start_from=[old])
    assert not Path("c.perfcamp").exists()
    assert message in perfcamp("learn", measured("new", new_time, 12, 1), "--from", old, code=2).stderr
