from pathlib import Path

import pytest

from perfcamp.inventory.tables.measurements import read_measurements
from tests.support import answer, perfcamp, shared, table, write

ROWS = [(n, fast, 2 + 3 * n * (1 - fast), 7 * n) for n in range(1, 9) for fast in (0, 1)]
CSV = "n,fast,seconds,size\n" + "".join(",".join(map(str, row)) + "\n" for row in ROWS)
XML = "<results>\n{}</results>".format(
    "".join(
        f'<row><data column="Configuration">{"fast," * fast}</data>'
        f'<data column="Variable Features">n;{n}</data>'
        f'<data column="seconds">{seconds}</data><data column="size">{size}</data></row>\n'
        for n, fast, seconds, size in ROWS
    )
)


@pytest.mark.parametrize("text", [CSV, XML], ids=["csv", "xml"])
def test_a_model_of_two_metrics_is_learned_saved_and_used(text):
    metrics = ["--metric", "seconds", "--metric", "size"]
    found = answer("learn", write("data", text), *metrics, "--learner", "influence", "-o", "m.json")
    assert (found["rows"], found["options"], found["metric"]) == (16, 2, "seconds")
    assert found["error"] < 1e-6
    asked = write("ask.csv", "fast,n\n0,2.5\n")
    predicted = [
        table("predict", "m.json", asked, "--metric", name)[0]["predicted"] for name in ("seconds", "size")
    ]
    assert list(map(float, predicted)) == pytest.approx([9.5, 17.5])


def test_the_formula_is_printed():
    assert (
        "+ 7 * n"
        in perfcamp("learn", write("t.csv", CSV), "--metric", "size", "--learner", "influence").stdout
    )


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (CSV, ["--metric", "second"], "Did you mean 'seconds'"),
        (CSV, ["--learner", "kart"], "Did you mean 'cart'"),
        (CSV, ["-o", "t.csv"], "is the file of measurements"),
        ("n,seconds\n1,2\n1,3\n", [], "too few"),
        (XML.replace(">14<", ">big<"), ["--metric", "size"], "line 4"),
        (XML, [], "several columns that could be the metric: seconds, size"),
    ],
    ids=["metric", "learner", "output", "rows", "xml", "unclear"],
)
def test_bad_input(text, flags, message):
    assert message in perfcamp("learn", write("t.csv", text), *flags, code=2).stderr
    assert Path("t.csv").read_text() == text


@pytest.mark.slow
def test_every_public_table_is_read_and_the_two_formats_of_lrzip_agree():
    tables = {path.name: read_measurements(path) for path in shared("measurements").iterdir()}
    assert len(tables) == 17
    assert all(one.values and not one.failures and len(one.metrics) == 1 for one in tables.values())
    # The mandatory feature "level" reads 0 in the CSV file.
    lrzip = [
        {
            frozenset(name for name, on in one.space.configuration(key).items() if on) - {"level"}: values[
                one.metrics[0]
            ]
            for key, values in one.values.items()
        }
        for one in (tables["lrzip.csv"], tables["lrzip.xml"])
    ]
    assert lrzip[0] == lrzip[1]


def test_a_campaign_with_a_gaussian_process_predicts_intervals():
    write("t.csv", CSV)
    learn = "metric = 'seconds'\nlearner = 'gp'"
    write(
        "c.toml",
        f"[system]\nreplay = 't.csv'\n[metrics.size]\n[learn]\n{learn}\n[stop]\nmax_configurations = 6",
    )
    assert answer("run", "c.toml", code=3)["measured"] == 6
    for row in table("predict", "c.perfcamp", "t.csv"):
        assert 0 < float(row["predicted_low"]) <= float(row["predicted"]) < float(row["predicted_high"])


def test_a_model_that_names_another_package_opens_only_if_that_is_trusted(monkeypatch):
    write("mine.py", "from sklearn.linear_model import LinearRegression\nclass Mine(LinearRegression): ...")
    monkeypatch.syspath_prepend(Path.cwd())
    data = write("t.csv", "n,time\n" + "".join(f"{n},{5 + n}\n" for n in range(20)))
    perfcamp("learn", data, "--learner", "mine.Mine", "-o", "m.json")
    assert "PERFCAMP_TRUST=mine" in perfcamp("predict", "m.json", data, code=2).stderr
    monkeypatch.setenv("PERFCAMP_TRUST", "other,mine")
    assert float(table("predict", "m.json", data)[3]["predicted"]) == pytest.approx(8)


def test_a_second_metric_that_is_evenly_spaced_is_no_option():
    data = write("t.csv", "n,energy,time\n" + "".join(f"{n},{n * 1.1:.1f},{5 + n}\n" for n in range(25)))
    assert answer("learn", data, "--metric", "time", "--learner", "cart")["columns"]["options"] == ["n"]
