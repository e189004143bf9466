"""Units and marks of failure, through whole campaigns and comparisons."""

import sqlite3
from contextlib import closing
from itertools import permutations

import pytest

import perfcamp as api
from tests.support import answer, perfcamp, table, write


def printing(name, values, metric="", pattern=r"is ([\d.-]+)", more=""):
    system = (
        "[system]\nrun = 'echo {n} is {text}'"
        if isinstance(values, list)
        else f"[system]\nrun = 'echo {{n}} is {values}'"
    )
    options = (
        f"[options]\nn = [1]\ntext = {values}" if isinstance(values, list) else "[options]\nn = [1, 2, 3, 4]"
    )
    metrics = f"[metrics.cost]\npattern = '{pattern}'\n{metric}\n[learn]\nmetric = 'cost'\n{more}"
    return write(name, f"{options}\n{system}\n{metrics}\n[measure]\nrepeats = 1")


def statuses(folder="c.perfcamp"):
    return {row["text"]: row["status"] for row in table("export", folder)}


def test_a_campaign_keeps_one_unit_over_a_resume_and_refuses_another():
    assert answer("run", printing("c.toml", ["900 ns"]))["units"]["cost"] == "ns"
    perfcamp("run", printing("c.toml", ["900 ns", "1.8 us"]))
    assert [float(row["cost"]) for row in table("export", "c.perfcamp")] == [900, 1800]
    error = perfcamp("run", printing("c.toml", ["900 ns", "1.8 us"], "unit = 'us'"), code=2).stderr
    assert "has 'cost' in us, and c.perfcamp has stored it in ns" in error


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (("900 ns", ""), ("1.8 us", "")),
        (("900", "unit = 'ms'"), ("1.8", "unit = 's'")),
        (("900 ms", ""), ("1.8", "unit = 's'")),
        (("900", "unit = 'kB'"), ("1.8 MB", "")),
    ],
)
def test_two_versions_are_compared_in_one_unit(old, new):
    found = answer("compare", printing("old.toml", *old), printing("new.toml", *new), code=4)
    assert found["change"] == pytest.approx(1)


@pytest.mark.parametrize(("printed", "code"), [("12 ms", 0), ("12k", 2)])
def test_results_that_an_earlier_release_has_misread_are_not_mixed_with_new_ones(printed, code):
    perfcamp("run", printing("c.toml", [printed]))
    with closing(sqlite3.connect("c.perfcamp/store.sqlite")) as database, database:  # as format 8 had it
        database.execute("DELETE FROM experiment")
        database.execute("UPDATE runs SET metrics = json_set(metrics, '$.cost', 12)")
    done = perfcamp("run", printing("c.toml", [printed, "2 s"]), code=code)
    if code:
        assert "has 12 for 'cost' in a run whose output means 12000" in done.stderr
    else:
        assert [float(row["cost"]) for row in table("export", "c.perfcamp")] == [12, 2000]


def test_two_versions_whose_units_cannot_be_converted_are_refused():
    versions = printing("old.toml", "9", "unit = 'ms'"), printing("new.toml", "9", "unit = 'points'")
    assert "has 'cost' in points, and old.toml has it in ms" in perfcamp("compare", *versions, code=2).stderr


@pytest.mark.parametrize(
    ("values", "metric", "mark"),
    [
        ([540, 580, 620, -1], "", "-1"),
        ([1, 2, -1], "unit = 'ms'", "-1"),
        ([540, 580, 620, 660, 0], "unit = 'ms'", "0"),
        ([540, 580, 620, 4294967295], "goal = 'max'", "4294967295"),
        ([5, 6, 7], "failed = 5", "5"),
    ],
)
@pytest.mark.parametrize("mode", ["model", "search"])
def test_a_mark_of_failure_does_not_win(values, metric, mark, mode):
    perfcamp("run", printing("c.toml", values, metric, more=f"mode = '{mode}'"))
    assert [text for text, status in statuses().items() if status != "ok"] == [mark]
    assert str(answer("best", "c.perfcamp")["configurations"][0]["configuration"]["text"]) != mark


def test_the_file_can_say_that_a_mark_is_a_result_after_all():
    assert "add failed = []" in perfcamp("run", printing("c.toml", [540, 580, -1])).stdout
    assert statuses()["-1"] == "marked-failed"
    assert answer("run", printing("c.toml", [540, 580, -1], "failed = []"))["failed"] == 0


def test_what_counts_as_a_mark_does_not_depend_on_the_order_of_the_runs():
    def failed(values):
        with api.Campaign(
            {"options": {"n": range(len(values))}, "measure": {"repeats": 1}, "stop": {"rule": "budget"}}
        ) as campaign:
            for value in values:
                campaign.tell(campaign.ask(), value)
            return campaign.status.failed

    assert {failed(values) for values in permutations([-1, 540, 580])} == {1}
    assert {failed(values) for values in permutations([-1, 540, -3])} == {0}


def test_a_new_version_that_gives_a_mark_has_not_become_faster():
    found = answer("compare", printing("old.toml", "540"), printing("new.toml", "-1"), code=4)
    assert (len(found["failing"]), found["regions"]) == (1, [])
