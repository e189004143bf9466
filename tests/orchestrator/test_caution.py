"""An answer recommends nothing that fails, stays within what is possible, and keeps its caveats."""

import math
import random
import re
from itertools import product

import pytest

from perfcamp.orchestrator.campaign import Campaign
from tests.support import answer, perfcamp, report_text, table, write

LIMITED = """
[options]
x = [1, 2, 3]
[system]
shell = true
run = "echo rps {x}0${{GAIN:-0}} p99 $(({x} > ${{FINE:-9}} ? 9 : 1)); test {x} != ${{BROKEN:-0}}"
[metrics.rps]
pattern = 'rps (\\d+)'
goal = "max"
[metrics.p99]
pattern = 'p99 (\\d+)'
[measure]
repeats = 1
ignore_changes = ["GAIN", "FINE", "BROKEN"]  # which stand for the machine's moods
[learn]
metric = ["rps", "p99"]
"""
CONFIRM = ["best", "c.perfcamp", "--metric", "rps", "-n", "2", "--confirm", "--turns", "2"]


def csv(header, rows):
    return write("t.csv", "\n".join(",".join(map(str, row)) for row in (header.split(), *rows)))


def xs(best):
    return [one["configuration"]["x"] for one in best["configurations"]]


@pytest.mark.slow
def test_a_confirmation_holds_its_own_runs_to_each_limit(monkeypatch):
    perfcamp("run", write("c.toml", LIMITED))
    monkeypatch.setenv("GAIN", "7")
    monkeypatch.setenv("FINE", "2")
    found = answer(*CONFIRM, "--where", "p99 < 2")
    assert xs(found) == [2]
    figures = found["configurations"][0]["metrics"]
    assert {name: (one["value"], one["source"]) for name, one in figures.items()} == {
        "rps": (207, "confirmed"),
        "p99": (1, "confirmed"),
    }
    assert "broke the limit p99 < 2, with p99 9: x=3" in found["notes"][0]
    assert xs(answer("best", "c.perfcamp", "--where", "p99 < 2")) == [2, 1]
    monkeypatch.setenv("FINE", "0")
    assert xs(answer(*CONFIRM, "--where", "p99 < 2", code=1)) == []
    assert "Confirmed by measuring" not in report_text("c.perfcamp")


@pytest.mark.slow
def test_what_was_confirmed_has_that_figure_everywhere_and_what_failed_then_is_left_out(monkeypatch):
    perfcamp("run", write("c.toml", LIMITED))
    monkeypatch.setenv("GAIN", "7")
    monkeypatch.setenv("BROKEN", "3")
    confirmed = answer(*CONFIRM)["configurations"]
    later = answer("best", "c.perfcamp")
    assert (xs(later), later["configurations"][0]) == ([2, 1], confirmed[0])
    assert "rps confirmed 207" in report_text("c.perfcamp")
    assert 3 not in xs(answer("best", "c.perfcamp", "--metric", "p99"))
    monkeypatch.delenv("BROKEN")
    assert xs(answer(*CONFIRM)) == xs(answer("best", "c.perfcamp"))[:2] == [3, 2]


@pytest.mark.parametrize("seed", range(3))
def test_a_searchs_winner_and_its_figure_are_the_same_in_run_best_and_the_report(seed):
    text = "[options]\nx = { min = 1, max = 40 }\n[measure]\nrepeats = 1\n[learn]\n"
    text += "mode = 'search'\n[stop]\nmax_configurations = 14"
    rng = random.Random(seed)
    with Campaign(write("c.toml", text), seed=seed) as campaign:
        while job := campaign.ask():
            campaign.tell(job, (100 + job.configuration["x"]) * rng.lognormvariate(0, 0.2))
    said, first = campaign.status.best, answer("best", "c.perfcamp")["configurations"][0]
    figure = first["metrics"]["time"]
    assert (first["configuration"], figure["value"], figure["runs"]) == (
        said["configuration"],
        said["value"],
        said["runs"],
    )
    assert f"time confirmed {said['value']:.3g}" in report_text("c.perfcamp")


@pytest.mark.parametrize("learner", ["cart", "auto"])
def test_a_tables_failures_are_never_recommended_and_predict_warns(learner):
    def fails(a, b):
        return a + b < 5

    rows = [
        [a, b, c, *(["", "failed"] if fails(a, b) else [a + 0.71 * b + 0.13 * c, "ok"])]
        for a, b, c in product(range(1, 7), range(1, 7), (0, 1))
        if (a, b, c) not in ((1, 2, 0), (2, 1, 1), (6, 5, 1))
    ]
    perfcamp("learn", csv("a b c time status", rows), "--learner", learner, "-o", "m.json")
    best = answer("best", "m.json")["configurations"]
    assert not any(fails(one["configuration"]["a"], one["configuration"]["b"]) for one in best)
    assert best[0]["failure_chance"] == 0
    done = perfcamp("predict", "m.json", asked := write("ask.csv", "a,b,c\n1,1,0\n1,2,0\n6,5,1\n"))
    assert ("1 row failed when tried" in done.stderr, "1 row may well fail" in done.stderr) == (True, True)
    tried, similar, far = (float(row["predicted_failure"]) for row in table("predict", "m.json", asked))
    assert (tried, similar > 0.5, far < 0.05) == (1, True, True)


def test_a_configuration_that_failed_in_some_runs_is_not_recommended():
    rows = [*([n, 1.37 * n, "ok"] for n in range(1, 7)), [1, "", "timeout"]]
    assert "failed in only some runs" in perfcamp("learn", csv("n time status", rows), "-o", "m.json").stdout
    assert answer("best", "m.json")["configurations"][0]["configuration"] == {"n": 2}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_the_chance_of_failing_keeps_the_best_out_of_a_corner_that_fails(seed):
    def fails(one):
        return one["level"] <= 2 and not one["o0"]

    switches = "".join(f"o{n} = [false, true]\n" for n in range(6))
    rng = random.Random(seed)
    with Campaign(
        write("c.toml", f"[options]\n{switches}level = {{ min = 1, max = 12 }}"), seed=seed
    ) as campaign:
        while job := campaign.ask():
            one = job.configuration
            time = math.exp(
                sum((0.4 - 0.1 * n) * one[f"o{n}"] for n in range(4))
                + 0.15 * one["level"]
                + rng.gauss(0, 0.02)
            )
            campaign.tell(job, status="failed") if fails(one) else campaign.tell(job, time)
    for source in ("c.perfcamp", "c.perfcamp/model.json"):
        best = answer("best", source, "-n", 5)["configurations"]
        assert not any(fails(one["configuration"]) for one in best)
        assert all(one["failure_chance"] < 0.2 for one in best)
    assert re.search("chance of failing", perfcamp("best", "c.perfcamp").stdout)


@pytest.mark.parametrize(
    ("metric", "value", "low", "high"),
    [
        ("count", lambda n: 3 * (n - 10), 0, math.inf),
        ("time", lambda n: 3.1 * (n - 9), 1e-9, math.inf),
        ("accuracy", lambda n: n / 30.1, 0, 1),
    ],
    ids=["zero", "positive", "share"],
)
@pytest.mark.parametrize("learner", ["influence", "gp"])
def test_a_prediction_stays_in_the_metrics_range(metric, value, low, high, learner):
    data = csv(f"n {metric}", ([n, value(n)] for n in range(10, 30)))
    perfcamp("learn", data, "--learner", learner, "-o", "m.json")
    for row in table("predict", "m.json", write("ask.csv", "n,x\n1,1\n9,1\n90,1\n")):
        assert low <= float(row["predicted"]) <= high
        assert 0 <= float(row["predicted_low"] or 0) <= float(row["predicted_high"] or 0) <= high


def test_each_caveat_goes_wherever_the_figures_go():
    text = "[options]\nx = { min = 0, max = 15 }\n[measure]\nrepeats = 1\n[learn]\n"
    text += "sampling = 'list:l.csv'\n[stop]\nmax_configurations = 12"
    write("l.csv", "x,y\n" + "".join(f"{x},1\n" for x in range(12)))
    with Campaign(write("c.toml", text)) as campaign:
        while job := campaign.ask():
            campaign.tell(job, job.configuration["x"] ** 2)
    for source in ("c.perfcamp", "c.perfcamp/model.json"):
        outputs = [
            perfcamp("best", source).stdout,
            perfcamp("explain", source).stdout,
            perfcamp("explain", source, "--from", "x=1", "--to", "x=2", "--json").stdout,
            perfcamp("predict", source, "x=3").stderr,
            report_text(source),
        ]
        for words in ("has no relative error", "not uniformly random", "not met its|before it had shown"):
            assert [bool(re.search(words, text)) for text in outputs] == [True] * 5
        assert "of the metric's mean magnitude" in outputs[0]


def test_if_every_prediction_breaks_the_limit_the_best_measured_configuration_wins():
    csv("x time size", ([x, 100 - x, 1 if x < 10 else 5] for x in range(1, 30)))
    write("l.csv", "x,y\n" + "".join(f"{x},1\n" for x in range(1, 10)))
    learn = "[learn]\nmetric = ['time', 'size']\nlearner = 'influence'\nsampling = 'list:l.csv'"
    stop = "[stop]\nrule = 'budget'\nmax_configurations = 9"
    perfcamp("run", write("c.toml", f"[system]\nreplay = 't.csv'\n{learn}\n{stop}"))
    asked = ["best", "c.perfcamp", "--where", "size < 2", "-n", 2]
    assert (xs(answer(*asked)), xs(answer(*asked, "--confirm")), xs(answer(*asked))[0]) == ([29, 28], [9], 9)
