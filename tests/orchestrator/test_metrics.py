"""Metrics from JSON, from CSV and from formulas, and their units."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.campaigns.documents import ColumnMetric, JsonMetric
from perfcamp.inventory.campaigns.formulas import NoValueError
from perfcamp.inventory.campaigns.readings import read_metrics
from perfcamp.inventory.campaigns.schema import MetricSection
from perfcamp.inventory.errors import InputError
from tests.support import answer, perfcamp, table, write

REDIS = '"test","rps","p99"\r\n"SET","1.5e3","0.4"\r\n"GET","2000.00","0.3"\r\n'


@pytest.mark.parametrize(
    ("path", "text", "value"),
    [
        (
            "results[0].p99",
            '[INFO] {starting\n[12:00:01] up\n{\n "results": [\n  {"p99": 2.5}\n ]\n}\ndone',
            2.5,
        ),
        ("p99", '{"p99": 1}\n{"p99": "2"}\n{"event": "end"}\n', 2),
        ("[?name == 'b'].time", '[{"name": "a", "time": 1}, {"name": "b", "time": 3}]', 3),
        pytest.param(
            "loss", '{"loss": 9}\n' + "{'step': 1}\n[ 10%] on\n" * 900 + '{"loss": 0.5}', 0.5, id="late"
        ),
        pytest.param("b", json.dumps({"a": "x" * 9000, "c": [1.5] * 3000, "b": 7}), 7, id="long"),
        ("max(times)", '{"times": [1, 4, 2]}', 4),
        ("[1]", "[1] warming up\n[0.5, 0]", 0),
    ],
)
def test_json(path, text, value):
    assert read(JsonMetric("m", "stdout", path), text) == value


@pytest.mark.parametrize(
    ("column", "row", "text", "value"),
    [
        ("rps", None, f"WARNING: no config, sorry\n{REDIS}bye\n", 2000),
        ("rps", "SET", REDIS, 1500),
        ("p99 ms", None, "name; p99 ms\na; 1,5\n", 1.5),
        ("b", None, "a\tb\n1\t2\na\tb\n3\t4\n", 4),
        ("only", None, "only\n7\nall done\n", 7),
    ],
)
def test_a_column(column, row, text, value):
    assert read(ColumnMetric("m", "stdout", column, row), text) == value


@pytest.mark.parametrize(
    ("metric", "text", "said"),
    [
        (JsonMetric("m", "stdout", "a"), "nothing", "wrote no JSON to stdout"),
        (JsonMetric("m", "stdout", "a"), '{"b": 1}', "nothing at a.*Its keys are b"),
        (JsonMetric("m", "stdout", "a"), '{"a": NaN}', "not a finite number"),
        (JsonMetric("m", "stdout", "a"), '{"a": true}', "not a finite number"),
        (JsonMetric("m", "stdout", "a"), "[" * 100_000, "wrote no JSON"),
        (ColumnMetric("m", "out.csv", "p50"), REDIS, "no CSV to out.csv with 'p50'"),
        (ColumnMetric("m", "stdout", "rps", "DEL"), REDIS, "no row 'DEL'"),
        (ColumnMetric("m", "stdout", "test"), REDIS, "'GET' for 'm'"),
    ],
    ids=lambda one: str(one)[:20],
)
def test_a_metric_that_is_not_there_says_why(metric, text, said):
    with pytest.raises(NoValueError, match=said):
        read(metric, text)


@given(st.text(), st.floats(allow_nan=False, allow_infinity=False), st.sampled_from([None, 2]))
def test_json_is_found_after_any_other_line(line, value, indent):
    text = f"log: {' '.join(line.splitlines())}\n{json.dumps({'a': {'b': value}}, indent=indent)}"
    assert read(JsonMetric("m", "stdout", "a.b"), text) == value


CAMPAIGN = """
[options]
n = [0, 2, 4]
[system]
shell = true
run = '''echo '{{"results": [{{"p99": {n}.5}}]}}'
    printf '\\357\\273\\277name,size\\na,1{n}00\\n' > out.csv'''
[metrics.p99]
json = "$.results[0].p99"
unit = "ms"
[metrics.each]
formula = "twice / n"
unit = "B"
[metrics.twice]
formula = "2 * size + 0 * time"
[metrics.size]
column = "size"
from = "out.csv"
[measure]
repeats = 1
[learn]
metric = ["p99", "each"]
"""


def read(metric, text):
    program = SimpleNamespace(documents=[metric], metrics={metric.name: MetricSection()})
    return read_metrics(program, {}, {metric.source: text}, {})[metric.name]


@pytest.mark.slow
def test_a_campaign_reads_calculates_and_shows_units():
    perfcamp("run", write("c.toml", CAMPAIGN))
    rows = {row["n"]: row for row in table("export", "c.perfcamp", "--output")}
    assert [float(rows["4"][name]) for name in ("p99", "size", "twice", "each")] == [4.5, 1400, 2800, 700]
    assert (rows["0"]["status"], rows["0"]["_reason"]) == (
        "failed",
        "has no value for each = twice / n, with twice 2000.0, n 0",
    )
    for model in ("c.perfcamp", "c.perfcamp/model.json"):
        assert "p99 2.5 ms" in perfcamp("best", model).stdout
        assert "1.17 KiB" in perfcamp("best", model, "--metric", "each").stdout
        assert " ms" in perfcamp("explain", model).stdout
        assert answer("predict", model, "n=2")["unit"] == "ms"
    assert "p99 2.5 ms" in perfcamp("check", write("c.toml", CAMPAIGN.replace("[0, 2, 4]", "[2]"))).stdout
    changed = write("c.toml", CAMPAIGN.replace("2 * size", "3 * size"))
    assert "the formula of 'twice' changed" in perfcamp("run", changed, code=2).stderr


def test_a_replay_has_formulas_of_its_columns():
    write("t.csv", "n,size,time\n1,10,2\n2,30,3\n3,40,0\n")
    text = (
        "[system]\nreplay = 't.csv'\nfailed = 'none'\n[metrics.rate]\nformula = 'size / time'\ngoal = 'max'"
    )
    perfcamp("run", write("c.toml", f"{text}\n[learn]\nmetric = 'rate'"))
    assert {row["n"]: row["rate"] for row in table("export", "c.perfcamp")} == {
        "1": "5.0",
        "2": "10.0",
        "3": "",
    }


@pytest.mark.parametrize(
    ("metrics", "said"),
    [
        ("m = { json = 'a..b' }", "is not a path"),
        ("m = { json = 'a', column = 'a' }", "has both `json` and `column`"),
        ("m = { unit = 'ms' }", "has no `pattern`, `json`"),
        ("m = { formula = 'tim * 2' }", "Did you mean 'time'"),
        ("m = { formula = 'time > 2' }", "is not a number"),
        ("m = { formula = 'k' }\nk = { formula = 'm' }", "in a circle"),
        ("m = { json = 'a', row = 'x' }", "is for a `column`"),
        ("time = { unit = 'ms' }\nm = { formula = '1' }", "always in s"),
    ],
)
def test_refusals(metrics, said):
    with pytest.raises(InputError, match=said):
        load_campaign(
            write(
                "c.toml",
                f"[options]\nn = [1]\n[system]\nrun = 'x {{n}}'\n[metrics]\n{metrics}\n[learn]\nmetric = 'm'",
            )
        )


def test_an_import_calculates_a_formula_unless_it_has_the_column():
    write(
        "c.toml",
        "[options]\nn = [1, 2]\n[metrics.rate]\nformula = '100 * n / time'\n[learn]\nmetric = 'rate'",
    )
    perfcamp("import", "c.perfcamp", write("a.csv", "n,time\n2,4"))
    perfcamp("import", "c.perfcamp", write("b.csv", "n,time,rate\n1,4,7"))
    assert [float(row["rate"]) for row in table("export", "c.perfcamp", "--runs")] == [50, 7]
