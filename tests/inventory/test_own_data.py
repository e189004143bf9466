"""Workbooks, hyperfine's exports, and tables with several results."""

import json
import random
import re
import subprocess
import zipfile
from itertools import product
from pathlib import Path

import pytest
from openpyxl import Workbook, load_workbook

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.measurements import read_measurements
from perfcamp.inventory.tables.writing import write_workbook
from tests.support import require_tools, write

ROWS = [
    ["level", "fast", "codec", "seconds"],
    [1, True, "lz4", 1.25],
    [2, False, "zstd", 2.5],
    [3, True, "xz", 1e-5],
]


def book(**sheets):
    workbook = Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save("t.xlsx")
    return Path("t.xlsx")


def csv(rows):
    return write("t.csv", "\n".join(",".join(map(str, row)) for row in rows))


def test_a_workbook_reads_as_the_same_table_in_csv():
    untidy = [
        ["My results"],
        [],
        *([None, *row] for row in ROWS[:2]),
        [],
        *([None, *row] for row in ROWS[2:]),
    ]
    assert (
        read_measurements(book(notes=[["Read me"]], data=untidy)).values
        == read_measurements(csv(ROWS)).values
    )


def test_one_of_several_sheets_must_be_named():
    with pytest.raises(InputError, match=r"several sheets.*\n.*t.xlsx#old"):
        read_measurements(book(old=ROWS[:3], new=ROWS))
    assert len(read_measurements(Path("t.xlsx#new")).values) == 3
    with pytest.raises(InputError, match="Did you mean 'new'"):
        read_measurements(Path("t.xlsx#neww"))


@pytest.mark.parametrize(
    ("cell", "said"), [("=1+1", "line 5: has formulas with no values"), ("#DIV/0!", "not a number")]
)
def test_a_cell_without_a_number_is_not_taken_for_a_failure(cell, said):
    with pytest.raises(InputError, match=said):
        read_measurements(book(data=[*ROWS, [4, True, "xz", cell]]))


def test_a_damaged_workbook_is_refused():
    whole = book(data=ROWS).read_bytes()
    for seed in range(30):
        rng, damaged = random.Random(seed), bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 0xFF
        Path("t.xlsx").write_bytes(damaged[: rng.choice([None, len(whole) // 2])])
        try:
            found = read_measurements(Path("t.xlsx")).values
        except InputError:
            continue
        assert found == read_measurements(csv(ROWS)).values


def test_text_in_a_written_workbook_stays_text():
    texts = ["=1+1", "-O2", "007", "1/2", "@x", "#N/A"]
    write_workbook(Path("t.xlsx"), ["=name"], [[text] for text in texts])
    cells = [row[0] for row in load_workbook("t.xlsx").active.iter_rows()]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ["=name", *texts]]


@pytest.mark.parametrize("kind", ["json", "csv"])
def test_hyperfines_parameters_are_options(kind):
    require_tools("hyperfine")
    scan = [
        "-L",
        "n",
        "0.01,0.05",
        "-L",
        "word",
        "a,b",
        "-N",  # hyperfine would take off the time that a shell needs to start, which varies
        "sh -c 'sleep {n}; : {word}'",
        "sh -c 'sleep 0.03; sleep {n}; : {word}'",
    ]
    subprocess.run(["hyperfine", "-r2", f"--export-{kind}=t.{kind}", *scan], check=True, capture_output=True)
    table = read_measurements(Path(f"t.{kind}"))
    assert {name: len(one.values) for name, one in table.space.options.items()} == {
        "command": 2,
        "n": 2,
        "word": 2,
    }
    assert (table.metrics[0], len(table.values)) == ("time", 8)
    assert all(one["time"] > table.space.configuration(key)["n"] * 0.9 for key, one in table.values.items())


def test_a_run_that_hyperfine_saw_fail_is_no_timing():
    results = [
        {
            "command": f"x {n}",
            "parameters": {"n": str(n)},
            "times": [0.5],
            "exit_codes": [n],
            "user": 0,
            "system": 0,
        }
        for n in (0, 3)
    ]
    table = read_measurements(write("t.json", json.dumps({"results": results})))
    assert (list(table.values), list(table.failures)) == ([(0,)], [(3,)])
    for text, said in (
        ('{"results": [{"command": "x"}]}', "not hyperfine's"),
        ('{"results": [{}]}', "neither a list of rows"),
        ('{"results": [', "line 1: is not valid JSON"),
    ):
        with pytest.raises(InputError, match=said):
            read_measurements(write("t.json", text))


def several(order, seed=0):
    rng, rows = random.Random(seed), []
    for number, (level, block, fast) in enumerate(product(range(1, 9), (512, 4096, 65536), (0, 1))):
        seconds = level * (2 - fast) * rng.uniform(0.95, 1.05)
        values = {"id": number, "level": level, "block": block, "fast": fast, "rate": rng.random()}
        rows.append(
            values
            | {"elapsed": seconds, "joule": 40 * seconds + rng.random(), "bytes": 99991 // level + 12347}
        )
    return csv([order, *([row[name] for name in order] for row in rows)])


@pytest.mark.parametrize("seed", range(8))
def test_no_result_is_taken_for_an_option_wherever_it_stands(seed):
    order = random.Random(seed).sample(["id", "level", "block", "fast", "elapsed", "joule", "bytes"], 7)
    order.sort(key=lambda name: name != "id")
    path = several(order, seed)
    with pytest.raises(InputError, match=r"several columns that could be the metric.*\n.*--metric"):
        read_measurements(path)
    table = read_measurements(path, ["joule"])
    assert set(table.space.options) == {"level", "block", "fast"}
    assert all(name in table.notes[0] for name in ("elapsed", "bytes", "id"))
    assert "bytes" in read_measurements(path, ["joule"], as_options=["bytes"]).space.options


def test_an_option_that_was_drawn_at_random_stays_an_option_and_a_lone_result_is_found():
    table = read_measurements(several(["elapsed", "level", "rate", "fast"]))
    assert (table.metrics, list(table.space.options)) == (["elapsed"], ["level", "rate", "fast"])


def test_rows_are_selected_by_a_columns_value():
    path = csv(ROWS)
    table = read_measurements(path, where={"fast": "yes"})
    assert list(table.values) == [(1, "lz4"), (3, "xz")]
    with pytest.raises(InputError, match=r"no row in which 'codec' is 'zsdt'\nDid you mean 'zstd'"):
        read_measurements(path, where={"codec": "zsdt"})


def test_a_value_in_two_spellings_is_pointed_out_and_a_last_label_is_no_metric():
    table = read_measurements(csv([["codec", "cost", "run"], ["xz", 5, 1], ["XZ", 6, 2], ["lz4", 2, 3]]))
    assert (list(table.space.options), table.metrics) == (["codec"], ["cost"])
    assert "'XZ' and 'xz' are read as two values" in table.notes[1]


def test_an_export_with_no_run_that_counts_says_so():
    path = write("runs.csv", "n,time,status,purpose\n1,0.5,ok,warmup\n2,0.7,ok,reference\n")
    with pytest.raises(InputError, match="only runs that do not count"):
        read_measurements(path)


def test_a_workbook_in_strict_open_xml_is_read():
    with zipfile.ZipFile(book(data=ROWS)) as usual, zipfile.ZipFile("strict.xlsx", "w") as strict:
        for name in usual.namelist():
            pattern = rb"schemas\.openxmlformats\.org/(spreadsheetml|officeDocument)/2006/"
            strict.writestr(name, re.sub(pattern, rb"purl.oclc.org/ooxml/\1/", usual.read(name)))
    assert read_measurements(Path("strict.xlsx")).values == read_measurements(csv(ROWS)).values


def test_failed_none_does_not_make_the_word_none_a_failure():
    path = Path(write("t.csv", "$level,$<time\n1,1.5\n1,none\n2,2.5\n"))
    assert read_measurements(path, failed=["none"]).unreliable == []
