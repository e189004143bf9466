"""`best`, `explain` and `predict`, on systems whose truth is known."""

import random
import subprocess
from itertools import product
from pathlib import Path

import pytest

from perfcamp.inventory.tables.formats import read_table
from perfcamp.orchestrator.analysis.best import recommend
from perfcamp.orchestrator.analysis.explain import explain
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.store.export import results
from tests.support import answer, perfcamp, table, write

OPTIONS = """
constraints = ["not (codec == 'xz' and level > 7)"]
[options]
level  = { min = 1, max = 9 }
codec  = ["lz4", "zstd", "xz"]
long   = [false, true]
window = { values = [1, 2], when = "long" }
idle   = [false, true]
"""


def truth(level, codec, long, window, idle):
    time = (
        10 + level + {"lz4": 0, "zstd": 5, "xz": 20}[codec] + 3 * (window or 0) + 8 * (long and codec == "xz")
    )
    return {"time": time, "size": 1000 - 50 * level - {"lz4": 0, "zstd": 200, "xz": 400}[codec]}


def campaign(text, measure, name="c"):
    with Campaign(write(f"{name}.toml", text)) as running:
        while job := running.ask():
            running.tell(job, measure(**job.configuration))
    return running.directory


def learned(learner="auto", count=70):
    learn = (
        f"[metrics.size]\n[learn]\nmetric = ['time', 'size']\nlearner = '{learner}'\n[measure]\nrepeats = 1"
    )
    return campaign(f"{OPTIONS}{learn}\n[stop]\nrule = 'budget'\nmax_configurations = {count}", truth)


def test_best_under_conditions_and_the_pareto_set():
    folder = learned()
    found = answer("best", folder, "-n", 30)["configurations"]
    assert truth(**found[0]["configuration"])["time"] == 11
    times = [one["metrics"]["time"] for one in found]
    assert {one["source"] for one in times} == {"measured", "predicted"}
    assert all(one["low"] <= one["value"] <= one["high"] for one in times if one["source"] == "predicted")

    first = answer("best", folder, "--where", "size < 480 and long", "--where", "window == 2")[
        "configurations"
    ][0]
    assert first["configuration"] | {"idle": 0} == {
        "level": 7,
        "codec": "zstd",
        "long": True,
        "window": 2,
        "idle": 0,
    }
    assert (
        truth(**answer("best", folder, "--maximize", "time")["configurations"][0]["configuration"])["time"]
        == 51
    )

    front = answer("best", folder / "model.json", "--metric", "time", "--metric", "size", "-n", 5)[
        "configurations"
    ]
    times, sizes = ([truth(**one["configuration"])[name] for one in front] for name in ("time", "size"))
    assert (times, sizes, times[0], sizes[-1]) == (sorted(times), sorted(sizes, reverse=True), 11, 250)

    assert (
        "no configuration meets the condition"
        in perfcamp("best", folder, "--where", "size < 0", code=2).stderr
    )
    assert "Did you mean 'size'?" in perfcamp("best", folder, "--where", "sise < 1", code=2).stderr
    assert "model file" in perfcamp("best", folder / "model.json", "--confirm", code=2).stderr


def test_best_climbs_in_a_space_that_cannot_be_listed():
    options = "".join(f"o{n} = {{ min = 0, max = 9 }}\n" for n in range(14))
    rest = "[measure]\nrepeats = 1\n[learn]\nlearner = 'sklearn.linear_model.LinearRegression'\n"
    rest += "[stop]\nrule = 'budget'\nmax_configurations = 40"
    folder = campaign(
        f"constraints = ['o0 + o1 >= 3']\n[options]\n{options}{rest}",
        lambda **values: 50 + sum((n + 5) * value for n, value in enumerate(values.values())),
    )
    best = recommend(Results.load(folder), {"time": "min"}, ["o5 == 7"])
    assert not best.exhaustive
    assert {name: value for name, value in best.configurations[0].configuration.items() if value} == {
        "o0": 3,
        "o5": 7,
    }


@pytest.mark.parametrize("learner", ["auto", "influence", "decart", "sklearn.ensemble.ExtraTreesRegressor"])
@pytest.mark.slow
def test_effects_are_in_the_metrics_units_for_every_learner(learner):
    found = explain(Results.load(learned(learner, 110)), "time")
    changes = {
        (one.option, one.reference, level.value): level.change
        for one in found.effects
        for level in one.levels
    }
    assert changes["level", 1, 7] == pytest.approx(6, abs=2)
    assert changes["codec", "lz4", "zstd"] == pytest.approx(5, abs=1.5)
    assert (found.effects[0].option, found.unknown) == ("codec", [])
    assert found.irrelevant == ["idle"] or (learner == "decart" and found.effects[-1].option == "idle")
    assert set(found.interactions[0].options) == {"codec", "long"}
    assert found.interactions[0].extra == pytest.approx(8, abs=2)


def test_a_tables_groups_are_kept_though_nobody_stated_them():
    rows = [
        [
            int(codec == 0),
            int(codec == 1),
            int(codec == 2),
            level,
            fast,
            7,
            10 + 5 * (codec + 1) + level - 3 * fast,
        ]
        for codec, level, fast in product(range(3), range(1, 13), (0, 1))
    ]
    kept = random.Random(0).sample(rows[2:], 50)
    write("t.csv", "a,b,c,level,fast,fixed,cost\n" + "\n".join(",".join(map(str, row)) for row in kept))
    perfcamp("learn", "t.csv", "-o", "m.json")
    picks = [one["configuration"] for one in answer("best", "m.json")["configurations"]]
    assert picks[0] == {"a": True, "b": False, "c": False, "level": 1, "fast": True, "fixed": 7}
    assert all(one["a"] + one["b"] + one["c"] == 1 for one in picks)
    effects = {one["option"]: one["levels"][-1]["change"] for one in answer("explain", "m.json")["effects"]}
    assert (effects["fast"], effects["a/b/c"]) == (pytest.approx(-3, abs=0.5), pytest.approx(10, abs=1))


def test_why_two_differ_and_predicting_one():
    folder = learned("influence")
    found = answer("explain", folder, "--from", "level=1 codec=lz4", "--to", "level=4 codec=zstd idle=yes")
    assert found["contributions"] == pytest.approx({"codec": 5, "level": 3, "idle": 0}, abs=0.3)
    assert sum(found["contributions"].values()) == pytest.approx(
        found["to"]["predicted"] - found["from"]["predicted"]
    )
    assert "no [baseline]" in perfcamp("explain", folder, "--to", "best", code=2).stderr
    assert "These options do not matter" in perfcamp("explain", folder).stdout

    assert float(table("predict", folder, "level=2", "codec=zstd")[0]["predicted"]) == pytest.approx(
        17, abs=0.5
    )
    assert "outside what was measured" in perfcamp("predict", folder, "level=20", "codec=lz4").stderr
    for words, said in {
        "level=9 codec=xz": "breaks the constraint \"not (codec == 'xz' and level > 7)\"",
        "levl=1": "Did you mean 'level'?",
        "level=1 level=2": "twice",
    }.items():
        assert said in perfcamp("predict", folder, *words.split(), code=2).stderr


PROGRAM = """
[options]
n    = [1, 2, 3, 6]
word = ["a b", "it's"]
[system]
run = "sh -c 'sleep 0.0$0; echo $1 $LOUD' {n} {word}"
env = { LOUD = "{n}!" }
[measure]
repeats = 1
[baseline]
n = 9
word = "a b"
"""


@pytest.mark.slow
def test_confirming_measures_the_best_beside_the_baseline_and_keeps_the_runs():
    perfcamp("run", write("c.toml", PROGRAM))
    before = table("export", "c.perfcamp")
    found = answer("best", "c.perfcamp", "-n", 3, "--confirm", "--turns", 5)
    first = found["configurations"][0]
    assert (first["configuration"]["n"], first["metrics"]["time"]["source"]) == (1, "confirmed")
    assert -0.95 < found["confirmed"]["change"] < -0.6
    assert "less time than the baseline" in found["confirmed"]["verdict"]
    assert found["notes"][-1] == found["confirmed"]["verdict"]
    printed = subprocess.run(first["commands"]["run"], shell=True, capture_output=True, text=True).stdout
    assert printed == f"{first['configuration']['word']} 1!\n"

    runs = results("c.perfcamp", runs=True)
    assert (runs["purpose"] == "confirm").sum() >= 5 * 4 + 5 * 2  # more if noise changes the lead
    assert table("export", "c.perfcamp") == before
    perfcamp("export", "c.perfcamp", "--xlsx", "c.xlsx")
    assert read_table(Path("c.xlsx")).columns["word"] == [row["word"] for row in before]
    assert "less time than the baseline" in Path(answer("report", "c.perfcamp")["report"]).read_text()

    (memory,) = table("predict", "c.perfcamp", "n=1", "word=a b", "--metric", "memory")
    assert float(memory["predicted"]) in {float(row["memory"]) for row in before}

    write("c.toml", PROGRAM.replace("echo", "printf"))
    assert "the run command changed" in perfcamp("best", "c.perfcamp", "--confirm", code=2).stderr
    assert "$ LOUD=" in perfcamp("best", "c.perfcamp").stdout


def test_a_rough_model_does_not_rule_an_effect_out():
    rng = random.Random(0)
    rows = [
        f"{a},{b},{c},{(1 + 9 * a) * rng.uniform(0.6, 1.4)}" for a, b, c in product((0, 1), (0, 1), range(9))
    ]
    data = write("m.csv", "\n".join(["a,b,c,time", *rows]))
    perfcamp("learn", data, "--learner", "influence", "-o", "m.json")
    assert "too inaccurate to rule an effect out: b" in perfcamp("explain", "m.json").stdout


def test_an_accent_is_the_same_however_it_is_encoded():
    perfcamp("learn", write("m.csv", "word,time\n\u00e9,1.5\na,2.5\nb,3.5"), "-o", "m.json")
    composed, apart = (table("predict", "m.json", f"word={word}") for word in ("\u00e9", "e\u0301"))
    assert composed == apart
