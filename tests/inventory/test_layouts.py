"""Tables as people have them: drawn with bars, in JSON, with units, or with a spreadsheet's errors."""

import json
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.goals import implied_goal
from perfcamp.inventory.spaces.options import Option
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.tables.imports import read_imports
from tests.inventory.test_tools import read, values
from tests.support import write

ROWS = [(n, kind, round(41.37 / n + len(kind), 3)) for n, kind in product((1, 2, 4, 8), ("a", "bb", "ccc"))]
EXPECTED = {(n, kind): time for n, kind, time in ROWS}
RECORDS = [dict(zip(("threads", "kind", "time"), row, strict=True)) for row in ROWS]


def lines(form):
    return "".join(form.format(*row) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    "text",
    [
        "# Results\n\nOn a, b.\n\n| threads | kind | time |\n|--:|:-:|---|\n"
        + lines("| **{}** | `{}` | {} |")
        + "\nDone.",
        "threads | kind | time\n--- | --- | ---\n" + lines("{} | {} | {}"),
        " threads | kind | time\n---------+------+-----\n" + lines(" {} | {} | {}") + "(12 rows)\n",
        "+--+--+--+\n| threads | kind | time |\n+==+==+==+\n" + lines("| {} | {} | {} |\n+--+--+--+"),
        "┌─┬─┬─┐\n│ threads │ kind │ time │\n├─┼─┼─┤\n" + lines("│ {} │ {} │ {} │") + "└─┴─┴─┘\n",
        "# host a, gcc 12\nthreads kind time\n------- ---- ----\n" + lines("{} {} {}"),
        "+-------+\n| run 5 |\n+-------+\nthreads,kind,time\n" + lines("{},{},{}"),
        "threads  kind   time\n" + lines("{:7}  {:4} {:6}"),
        "".join(json.dumps(record) + "\n" for record in RECORDS),
        json.dumps(RECORDS, indent=1),
        f"```json\n// by hand\n{json.dumps(RECORDS)}\n```\n",
        "\x1b[1mthreads|kind|time\x1b[0m\n-|-|-\n" + lines("\x1b[32m{}\x1b[0m|{}|{}"),
        json.dumps({"machine": "box", "results": RECORDS}),
        json.dumps({name: [record[name] for record in RECORDS] for name in RECORDS[0]}),
        json.dumps({name: dict(enumerate(record[name] for record in RECORDS)) for name in RECORDS[0]}),
        "threads,kind,time\n" + lines("{},{},{} ± 0.2"),
        "one\n" * 20 + "threads,kind,time\n" + lines("{},{},{}"),
    ],
    ids=range(17),
)
def test_each_layout_gives_the_same_table(text):
    table = read(text)
    assert (list(table.space.options), values(table)) == (["threads", "kind"], EXPECTED)


@pytest.mark.parametrize("name", ["<size>", "<5MB", "[n]", "{n}"])
def test_a_header_may_begin_with_a_bracket(name):
    assert values(read(f"{name},kind,time\n" + lines("{},{},{}"))) == EXPECTED


def test_an_empty_end_of_a_row_without_outer_bars_is_a_cell():
    table = read(
        "threads | kind | time\n--------+------+-----\n" + lines("{} | {} | {}") + "16 | a | \n | a | 9.5\n"
    )
    assert (list(table.failures), values(table)[None, "a"]) == ([(16, "a")], 9.5)


def test_a_tools_header_alone_does_not_make_its_export():
    table = read(
        "Size,Method,Mean,StdDev\n" + lines("{},{},{},0.1") + "16,a,-,-\n", "Mean", ignored=["StdDev"]
    )
    assert (values(table), list(table.failures)) == (EXPECTED, [(16, "a")])
    assert read("param_n,param_kind,mean_test_rmse\n" + lines("{},{},{}")).goals == {"mean_test_rmse": "min"}
    assert values(read("run_id,params.n,params.loss,metrics.loss\n" + lines("r,{},{},{}"))) == EXPECTED


def test_nested_json_fields_are_columns():
    table = read("".join(json.dumps({"set": {"n": n, "kind": k}, "time": t}) + "\n" for n, k, t in ROWS))
    assert (list(table.space.options), values(table)) == (["set.n", "set.kind"], EXPECTED)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": 1, "time": 2}\n{"a": 2, "time": \n', "line 3: is not valid JSON"),
        ('{"a": 1, "time": 2}\n3\n', "line 2: is no JSON object"),
        ('{"results": []}\n{"results": []}', "2 JSON documents.*hyperfine"),
        ('{"a": {"b": 1}}', "neither a list of rows"),
        ("[1, 2, 3]", "neither a list of rows"),
        ("|a|time|\n|-|-|\n|1|2|\n\n|b|time|\n|-|-|\n|1|2|\n", "several tables, which begin at lines 1, 5"),
    ],
)
def test_what_is_not_read_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "head", ["threads,kind,time\n,,ms", "threads,kind,time\n[-],-,[ms]", "threads,kind,time (ms)"]
)
def test_a_unit_above_the_numbers_is_kept_and_converted_for_a_campaign(head):
    table = read(text := f"{head}\n" + lines("{},{},{}"))
    assert (values(table), list(table.units.values())) == (EXPECTED, ["ms"])
    space = Space([Option("threads", "number", (1, 2, 4, 8)), Option("kind", "choice", ("a", "bb", "ccc"))])
    imported = read_imports(write("i.csv", text), space, ["time"], None, {}, {"time": "s"})
    assert imported.values[1, "a"]["time"] == pytest.approx(EXPECTED[1, "a"] / 1000)
    with pytest.raises(InputError, match="is in ms, and cannot be converted to B"):
        read_imports(write("i.csv", text), space, ["time"], None, {}, {"time": "B"})


def test_a_first_row_that_has_failed_is_no_row_of_units():
    assert list(read("threads,kind,time\n16,d,timeout\n" + lines("{},{},{}")).failures) == [(16, "d")]


def test_results_with_units_are_never_options():
    text = "threads,kind,time,peak\n" + lines("{0},{1},{2} ms,{2} MB")
    with pytest.raises(InputError, match="could be the metric: time, peak"):
        read(text)
    assert list(read(text, "time").space.options) == ["threads", "kind"]


def test_a_unit_that_is_not_converted_is_kept():
    table = read("threads,kind,energy\n" + lines("{},{},{} J"))
    assert (values(table), table.units) == (EXPECTED, {"energy": "J"})


def test_a_spreadsheets_error_is_named_and_its_column_stays_a_number():
    table = read("threads,kind,time\n" + lines("{},{},{}") + "#DIV/0!,a,3.5\n#WERT!,a,4.5\n")
    assert (table.space.options["threads"].kind, values(table)) == ("number", EXPECTED)
    assert "'threads' holds the error #DIV/0!: line 14" in table.doubts[0]


def test_run_names_with_gaps_are_no_option():
    rows = [
        f"{'' if n < 3 else f'run-{n * 37 % 101}x'},{row[0]},{row[1]},{row[2]}"
        for n, row in enumerate(ROWS * 2)
    ]
    with pytest.raises(InputError, match="which of these columns are options: name"):
        read("\n".join(["name,threads,kind,time", *rows]))


@pytest.mark.parametrize(
    ("goal", "names"),
    [
        (
            "max",
            "throughput MemoryBandwidth requests_per_second Op/s val_acc f1 GFLOP/s speed-up req_s MiB/s",
        ),
        (
            "min",
            "time latency_p99 score_time accuracy_loss errors_per_second time_to_accuracy allocs/op wall_ms",
        ),
        (None, "PERF value score y rate neg_log_likelihood usd_per_hour memory_speed size_reduction"),
    ],
)
def test_the_goal_that_a_name_implies(goal, names):
    assert {name: implied_goal(name) for name in names.split()} == dict.fromkeys(names.split(), goal)


@given(st.text('|-+:= \n1.a,{}[]"\\*`±<>#', max_size=60))
def test_any_text_is_read_or_refused(text):
    try:
        table = read(text)
    except InputError as error:
        assert error.remedy  # noqa: PT017
    else:
        assert table.values or table.failures
