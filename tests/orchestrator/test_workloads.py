"""Options that are given and not chosen."""

import math
import random
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.errors import InputError
from perfcamp.learners.models.gaussian.multitask import MultitaskProcess
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.model import Model
from tests.support import answer, perfcamp, report_text, table, write

SIZES = {"tiny": 1, "logs": 10, "text": 100}
# `a` is best on two inputs, `b` on the third, and `c` is nowhere far behind.
KINDS = {"a": (1, 1, 1.6), "b": (2, 2, 1), "c": (1.3, 1.3, 1.3)}


def cost(kind, slow, idle, input):
    return SIZES[input] * KINDS[kind][list(SIZES).index(input)] * (1.5 if slow else 1)


def replay(more="", failing=()):
    rows = (
        [*row, "" if row[0::3] in failing else cost(*row), 9 if row[0::3] == ("a", "logs") else 1]
        for row in product(KINDS, (0, 1), (0, 1), SIZES)
    )
    write(
        "t.csv",
        "\n".join(
            ",".join(map(str, row)) for row in [["kind", "slow", "idle", "input", "time", "p99"], *rows]
        ),
    )
    head = "[options]\ninput = { workload = true }\n[system]\nreplay = 't.csv'\n[metrics.p99]\n"
    baseline = "[baseline]\nkind = 'b'\nslow = 0\nidle = 1\n"
    return write("c.toml", f"{head}{baseline}[learn]\nmetric = 'time'\n{more}")


@pytest.fixture
def measured():
    perfcamp("run", replay("[stop]\nrule = 'budget'"))
    return "c.perfcamp"


def first(*arguments):
    return answer("best", *arguments)["configurations"][0]


def test_the_best_is_the_all_rounder_with_its_cost_on_each_workload(measured):
    found = answer("best", measured)
    best = found["configurations"][0]
    assert (best["configuration"]["kind"], "input" in best["configuration"]) == ("a", False)
    assert best["loss"] == pytest.approx(0.2)
    on_each = {one["workload"]["input"]: (one["loss"], one["best"]) for one in best["workloads"]}
    assert on_each == {"tiny": (0, 1), "logs": (0, 10), "text": (pytest.approx(0.6), 100)}
    assert found["baseline"]["loss"] == pytest.approx(2 / 3)
    assert "20% behind each workload's own best on average" in perfcamp("best", measured).stdout


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        (["--across", "worst"], "c"),
        (["--weight", "text=20"], "b"),
        (["--across", "worst", "--weight", "text=0.1"], "a"),
        (["--where", "input == 'text'"], "b"),
        (["--where", "input != 'tiny'", "--weight", "text=1.5"], "c"),
        (["--where", "p99 < 2"], "c"),
        (["--maximize", "time"], "b"),
    ],
)
def test_the_question_decides(measured, flags, kind):
    assert first(measured, *flags)["configuration"]["kind"] == kind


def test_each_workload_has_its_own_best_and_its_own_baseline(measured):
    found = answer("best", measured, "--per-workload", "--confirm")
    assert {
        one["configuration"]["input"]: one["configuration"]["kind"] for one in found["configurations"]
    } == {
        "tiny": "a",
        "logs": "a",
        "text": "b",
    }
    for part in found["per_workload"]:
        assert (
            part["baseline"]["configuration"]["input"] == part["configurations"][0]["configuration"]["input"]
        )


def test_a_confirmation_runs_every_workload_and_is_remembered(measured):
    found = answer("best", measured, "--confirm", "-n", 2)
    assert found["confirmed"]["change"] == pytest.approx(1.2 / (5 / 3) - 1)
    assert {
        row["input"] for row in table("export", measured, "--runs") if row["purpose"] == "confirm"
    } == set(SIZES)
    again = first(measured)
    assert {one["metrics"]["time"]["source"] for one in again["workloads"]} == {"confirmed"}
    assert again["loss"] == pytest.approx(0.2)
    assert first(measured, "--across", "worst")["configuration"]["kind"] == "c"


def test_what_fails_on_one_workload_is_no_all_rounder():
    perfcamp("run", replay("[stop]\nrule = 'budget'", failing=[("a", "tiny")]))
    assert first("c.perfcamp")["configuration"]["kind"] == "c"


def test_explain_and_the_report_name_the_option_whose_effect_depends_on_the_workload(measured):
    (effect,) = answer("explain", measured)["by_workload"]
    assert (effect["option"], effect["value"]) == ("kind", "b")
    assert [one["share"] for one in effect["changes"]] == pytest.approx([1, -0.375, 1])
    difference = answer("explain", measured, "--from", "baseline", "--to", "kind=a input=text")
    assert (difference["from"]["predicted"], difference["to"]["predicted"]) == (100, 160)
    assert "input" not in answer("explain", measured, "--to", "best")["contributions"]
    assert re.search(r"\+100% -3[78]% \+100% +Options by workload", report_text(measured))


def test_a_table_is_told_which_column_is_the_workload():
    replay()
    perfcamp("learn", "t.csv", "--metric", "time", "-o", "m.json")
    assert "perfcamp learn --workload input" in perfcamp("best", "m.json").stdout
    assert "is for workloads" in perfcamp("best", "m.json", "--per-workload", code=2).stderr
    perfcamp("learn", "t.csv", "--metric", "time", "--workload", "input", "-o", "m.json")
    assert first("m.json")["loss"] == pytest.approx(0.2)
    assert "Did you mean 'text'" in perfcamp("best", "m.json", "--weight", "texd=2", code=2).stderr


@pytest.mark.parametrize(
    ("more", "kind"), [("", "a"), ("across = 'worst'", "c"), ("require = ['p99 < 2']", "c")]
)
@pytest.mark.slow
def test_a_search_confirms_the_all_rounder(more, kind):
    status = answer("run", replay(f"mode = 'search'\n{more}\n[stop]\nmax_configurations = 30"))
    best = status["best"]
    assert (status["state"], best["configuration"]["kind"], best["configuration"]["slow"]) == (
        "found",
        kind,
        0,
    )
    assert ("input" in best["configuration"], len(best["workloads"])) == (False, 3)
    assert best["baseline"]["change"] < 0
    assert first("c.perfcamp")["configuration"] == best["configuration"]
    assert first("c.perfcamp")["metrics"]["time"]["source"] == "confirmed"
    assert "on input=text" in perfcamp("status", "c.perfcamp").stdout


WIDE = """
[options]
a = { min = 0, max = 1, continuous = true }
b = [false, true]
c = [false, true]
input = { values = ["w", "x", "y", "z"], workload = true, weights = { z = 2 } }
"""


def wide_cost(a, b, c, input):
    place = "wxyz".index(input)
    return 30**place * (1 + 8 * (a - 0.2 * place) ** 2) * (1.4 if b else 1) * (0.7 if c else 1)


@pytest.mark.slow
def test_a_noisy_search_resumes_in_its_finals_and_finds_the_compromise():
    path, rng = (
        write("c.toml", f"{WIDE}[learn]\nmode = 'search'\n[stop]\nmax_configurations = 60"),
        random.Random(0),
    )
    for stops_after in (7, math.inf):
        with Campaign(path, slots=2) as campaign:
            confirming = 0
            while confirming < stops_after and (job := campaign.ask()):
                campaign.tell(job, wide_cost(**job.configuration) * math.exp(rng.gauss(0, 0.01)))
                confirming += job.purpose == "confirm"
    best = campaign.status.best
    assert (campaign.status.state, best["runs"]) == ("found", 5)
    assert best["configuration"] == {"a": pytest.approx(0.36, abs=0.1), "b": False, "c": True}


@pytest.mark.slow
def test_a_model_shares_what_the_workloads_have_in_common_and_opens_again():
    with Campaign(
        write("c.toml", f"{WIDE}[measure]\nrepeats = 1\n[stop]\nrule = 'budget'\nmax_configurations = 48")
    ) as campaign:
        while job := campaign.ask():
            campaign.tell(job, wide_cost(**job.configuration))
    model = Model.load(Path("c.perfcamp/model.json"))
    asked = [
        dict(zip(["a", "b", "c", "input"], row, strict=True))
        for row in product([0.1, 0.5, 0.9], [False, True], [False, True], "wxyz")
    ]
    assert np.abs(model.predict(asked) / [wide_cost(**one) for one in asked] - 1).mean() < 0.04
    assert "4 workloads" in model.learners["time"].describe()


def test_the_gradient_of_the_multitask_likelihood():
    rng = np.random.default_rng(0)
    inputs = np.hstack([rng.random((20, 2)), np.eye(3)[rng.integers(3, size=20)]])
    targets, start = rng.normal(size=20), MultitaskProcess.priors(np.zeros(2), 3)[0]
    start += rng.normal(0, 0.3, len(start))

    def likelihood(logs):
        return MultitaskProcess(inputs, targets, logs, np.ones(20), 0.01, 3).negative_log_likelihood()

    assert likelihood(start)[1] == pytest.approx(
        approx_fprime(start, lambda logs: likelihood(logs)[0]), abs=1e-3
    )
    process = MultitaskProcess(inputs, targets, start, np.ones(20), 0.01, 3)
    assert (process.means_by_task(inputs[:, :2]) * inputs[:, 2:]).sum(axis=1) == pytest.approx(
        process.predict(inputs, False)[0]
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (WIDE + "d = { values = [1, 2], when = \"input == 'x'\" }", "cannot tie a workload"),
        ("[options]\na = [1, 2]\n[learn]\nacross = 'worst'", "is for workloads"),
    ],
)
def test_refusals(text, said):
    with pytest.raises(InputError, match=said):
        load_campaign(write("c.toml", text))


def test_a_baseline_must_be_valid_on_every_workload():
    text = f"constraints = [\"input != 'y' or b\"]\n{WIDE}[baseline]\na = 0.5"
    with pytest.raises(InputError, match=r"on input=y.*breaks the constraint"):
        load_campaign(write("c.toml", text))


def test_a_workload_without_a_valid_configuration_is_none_and_a_few_stand_for_many():
    text = f"constraints = [\"input != 'w' or a > 2\"]\n{WIDE}"
    assert [one["input"] for one in load_campaign(write("c.toml", text)).workloads.cases] == list("xyz")
    many = load_campaign(write("c.toml", "[options]\nn = { min = 1, max = 1101, workload = true }")).workloads
    sizes = [one["n"] for one in many.cases]
    assert ([(size - 1) * 12 // 1101 for size in sizes], sizes[0], sizes[-1]) == (list(range(12)), 1, 1101)


def test_a_small_search_keeps_room_to_run_its_favourite_on_all_workloads():
    with Campaign(
        write("c.toml", f"{WIDE}[learn]\nmode = 'search'\n[stop]\nmax_configurations = 7")
    ) as campaign:
        assert "Below about 16" in campaign.notices[0]
        while job := campaign.ask():
            campaign.tell(job, wide_cost(**job.configuration))
    assert campaign.status.state == "found"
