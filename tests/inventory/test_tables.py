import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.tables.cells import write_cell
from perfcamp.inventory.tables.configurations import read_configurations
from perfcamp.inventory.tables.formats import read_table
from perfcamp.inventory.tables.measurements import read_measurements
from perfcamp.inventory.tables.writing import write_csv
from tests.spaces import SWITCH, option, space
from tests.support import shared, write

CLEAN = "fast,mode,ratio,seconds\n0,é,0.5,1250.25\n1,b,1.5,2.5\n1,é,0.5,30\n"
EXPECTED = {(False, "é", 0.5): 1250.25, (True, "b", 1.5): 2.5, (True, "é", 0.5): 30}


def seconds(data):
    Path("t.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return {key: values["seconds"] for key, values in read_measurements(Path("t.csv")).values.items()}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
        CLEAN.replace("1250.25", '"1,250.25"'),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        "My results,,,\nRun on,Monday,,\n\n" + CLEAN.replace("\n1,b", "\n,,,\n# a remark\n1,b") + "\n\n",
        CLEAN.replace("\n0,", "\nFALSE,").replace("\n1,", "\nyes,"),
        "$fast,$<seconds,$mode,$ratio\n0.000,1250.25,é,0.5\n1.000,2.5,b,1.5\n1.000,30,é,0.5\n",
        ",fast,mode,ratio,seconds\n0,0,é,0.5,1250.25\n1,1,b,1.5,2.5\n2,1,é,0.5,30\n",
        CLEAN + "Total,,,1282.75\n",
        CLEAN.replace("seconds\n", "seconds\n-,,-,-\n"),
        CLEAN + "1,b,1.5,1\n1,b,1.5,9\n",
    ],
)
def test_a_table_means_the_same_however_it_was_saved(saved):
    assert seconds(saved) == EXPECTED


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", "is empty"),
        ("a,seconds\n", "no rows"),
        ("n,a\n2,0\n4,1\n", "looks like a switch"),
        ("1,2\n3,4\n", "where the header should be"),
        ("a,a,seconds\n1,2,3\n", "names 'a' 2 times"),
        (CLEAN + "1,b\n", "line 5: has 2 cells"),
        (CLEAN + "1,b,1,2,3\n", "line 5: has 5 cells"),
        (CLEAN.replace("2.5", "2.5 s"), "line 3, column 'seconds'"),
        ("a;seconds\n1;1,250\n2;980\n", "could be 1.25 or 1250"),
        (b"PK\x03\x04\x00\x81\x8d", "not a text file"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(saved, message):
    with pytest.raises(InputError, match=message):
        seconds(saved)


def test_an_export_reads_back_with_its_failures_and_without_metrics_as_options():
    text = "n,w,time,cpu,memory,status\n1,,2,1,9,ok\n2,7,3,2,8,ok\n3,7,,,,timeout\n"
    table = read_measurements(write("t.csv", text))
    assert (list(table.space.options), table.metrics[0]) == (["n", "w"], "time")
    assert (list(table.values), table.failures) == ([(1, None), (2, 7)], {(3, 7): "timeout"})


def test_given_options_and_constraints_select_rows():
    options = [option("ratio", (0.5,)), option("fast", SWITCH)]
    table = read_measurements(write("t.csv", CLEAN), ["seconds"], options, [parse("fast", "here")])
    assert table.values == {(0.5, True): {"seconds": 30}}


@pytest.mark.parametrize(
    ("name", "rows", "options"), [("x264", 1152, 13), ("clasp", 700, 19), ("vp8", 2736, 13)]
)
def test_public_tables(name, rows, options):
    table = read_measurements(shared(f"measurements/{name}.csv"))
    assert (len(table.values), len(table.space.options)) == (rows, options)


SPACE = space("a => n > 1", a=SWITCH, n=(1, 2), c=("x", "true"), when={"c": "a"})


def configurations(text):
    return read_configurations(read_table(write("t.csv", text), SPACE.options), SPACE)


def test_configurations_are_read_by_name_and_inactive_options_are_emptied():
    assert configurations("note,C,n,a\nhello,TRUE,2.0,on\n,x,1,0.0E+00\n") == [
        {"a": True, "n": 2, "c": "true"},
        {"a": False, "n": 1, "c": None},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,n\n1,2\n", "no column for the option 'c'"),
        ("a,n,c\n1,1,x\n", 'line 2: breaks the constraint "a => n > 1"'),
        ("a,n,c\n1,2,\n", "column 'c': has no value"),
        ("a,n,c\n1,2,y\n", "'y' is not a value"),
        ("a,n,c\n2,2,x\n", "not a value of this switch"),
        ("a,n,c\n1,two,x\n", "not a value of this number"),
    ],
)
def test_an_invalid_configuration_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        configurations(text)


def test_formulas_are_disarmed_and_flags_are_not():
    assert [write_cell(text) for text in ("=1+1", "@SUM(A1)", "-2+cmd|x!A0", "-O2", "--a=b")] == [
        *("'=1+1", "'@SUM(A1)", "'-2+cmd|x!A0", "-O2", "--a=b")
    ]


@given(st.lists(st.text("a=+-@'\"(,;\n é", min_size=1, max_size=6).filter(lambda text: text == text.strip())))
def test_text_survives_being_written_and_read(texts):
    file = io.StringIO()
    write_csv(file, ["n", "text", "last"], [[n, text, 1] for n, text in enumerate(texts)])
    assert read_table(write("t.csv", file.getvalue()), ["text"]).columns["text"] == texts


def test_whatever_a_spreadsheet_would_calculate_is_disarmed():
    formulas, plain = (
        ["+cmd", "-2+3", "-A1+B1", "-A1-B1", "-2*3"],
        ["-5", "-1e-05", "-O2 -g3", "-std=c++17", "-", "-9e"],
    )
    assert list(map(write_cell, formulas + plain)) == [f"'{text}" for text in formulas] + plain
