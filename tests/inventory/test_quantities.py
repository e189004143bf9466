"""Numbers keep their meaning: in a program's output, in a table and in the campaign file."""

from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcamp.agents.process.output import OutputSearch
from perfcamp.inventory.campaigns.amounts import byte_count, seconds
from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.campaigns.formulas import NoValueError
from perfcamp.inventory.campaigns.readings import read_metrics
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.marks import negative_mark
from perfcamp.inventory.quantities import QuantityError, read_quantity
from perfcamp.inventory.tables.measurements import read_measurements
from tests.support import write


def read(pattern, *outputs, **keys):
    """The values of a metric in the runs of one campaign."""
    metrics = {"m": {"pattern": pattern, **keys}}
    campaign = {
        "options": {"n": [1]},
        "system": {"run": "a {n}"},
        "metrics": metrics,
        "learn": {"metric": "m"},
    }
    program, units = load_campaign(campaign).system, {}
    matches = (OutputSearch({"m": pattern}).last_matches([output.encode()]) for output in outputs)
    return [read_metrics(program, found, {}, units)["m"] for found in matches]


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "18,794.12": 18794.12,
        "1,234,567": 1234567,
        "1.234,5": 1234.5,
        "0,412": 0.412,
        "1.234": 1.234,
        "1'234": 1234,
        "\u22123": -3,
        "12.": 12,
        "12.5k": 12500,
        "99%": 99,
        "2.5x": 2.5,
        "1.2ms": 0.0012,
        "3 µs": 3e-6,
        "1m2.5s": 62.5,
        "1h 2m 3s": 3723,
        "1:02.5": 62.5,
        "2KiB": 2048,
        "1.5 MB": 1.5e6,
        "3 MB/s": 3e6,
        "8 Mbit/s": 1e6,
        "8 Mbps": 1e6,
        "40 ns/op": 4e-8,
        "2 kops/s": 2000,
    }.items(),
)
def test_a_group_is_read_with_its_unit(text, value):
    assert read("is (.*)", f"it is {text}") == [value]


@pytest.mark.parametrize(
    ("pattern", "output", "value"),
    [
        (r"rate ([\d.]+)", "rate 2.4e+06 per second", 2.4e6),
        (r"rate ([\d.]+)", "rate 2.4e-06", 2.4e-6),
        (r"rate (\d+)", "rate 12.75", 12.75),
        (r"rate (\d+)\.\d+", "rate 12.75", 12.75),
        (r"rate (\d+)", "rate 1_234_567.", 1234567),
        (r"took (\d+)", "took 1 min 30 s", 90),
        (r"^([\d.]+)", "0.52,0.31", 0.52),
        (r"rate ([\d.]+)", "rate 12.5k", 12500),
        (r"rate ([\d.]+)([kM]?)", "rate 1.5M", 1.5e6),
        (r"(\d+) items", "12.5 items", 12.5),
        (r".*(\d+)", "took 345", 345),
        (r"(\d+)", "is 1.5e+03", 1500),
        (r"([\d.]+)$", "score: -4.5", -4.5),
        (r"([\d.]+)s", "real 1m2.5s", 62.5),
        (r"([\d.]+)elapsed", "0.1user 1:02.50elapsed", 62.5),
        (r"\d+m([\d.]+)s", "real 0m2.5s", 2.5),
        # What only looks like more of the number.
        (r"(\d+)k", "peak 300k", 300),
        (r"^(\d+),", "100,200", 100),
        (r",(\d+)$", "100,200", 200),
        (r"a=(\d+)", "a=5,b=6", 5),
        (r"(\d+)$", "run-5", 5),
        (r"(\d+)$", "2024-05", 5),
        (r"p99 (\d+)", "p99 12 13", 12),
        (r"took ([\d.]+)", "took 12.5.", 12.5),
        (r"took (\d+) ms", "took 12 ms", 12),
    ],
)
def test_a_pattern_never_gives_part_of_a_number(pattern, output, value):
    assert read(pattern, output) == [value]


@pytest.mark.parametrize(
    ("pattern", "output", "message"),
    [
        (r"is (\S+)", "is 1,234", r"could be 1234 or 1.234. Say which mark .* decimal ="),
        (r"is (\d+)", "is 1,234,567", "may be only a part of 1,234,567"),
        (r"is (.*)", "is -1 ms", "marks a failure"),
        (r"is (\d+)", "is 0,412", "may be only a part of 0,412"),
        (r"\d+m([\d.]+)s", "real 1m2.5s", "is only a part of 1m2.5s"),
        (r"is (\S+)", "is 250m", "could be minutes"),
        (r"is (\S+)", "is 3furlongs", "unknown unit 'furlongs'"),
        (r"is (\S+)", "is nan", "not a finite number"),
        (r"is (\d+)", "is 1.2.3", "not a finite number"),
    ],
)
def test_an_ambiguous_number_fails_with_its_cause(pattern, output, message):
    with pytest.raises(NoValueError, match=message):
        read(pattern, output)


def test_the_file_can_say_which_mark_is_decimal():
    assert read(r"is (\S+)", "is 1,234", decimal=".") == [1234]
    assert read(r"is (\S+)", "is 1,234", "is 1.234", decimal=",") == [1.234, 1234]


def test_a_unit_after_the_group_is_converted_to_the_declared_unit_or_else_to_the_first():
    outputs = ["took 900 ns", "took 1.8 us", "took 2\x1b[0m [ms]", "took 7"]
    assert read(r"took ([\d.]+)", *outputs) == [900, 1800, 2e6, 7]
    assert read(r"took ([\d.]+)", *outputs[:3], unit="us") == [0.9, 1.8, 2000]
    assert read(r"avg (\d+)", "avg 12 min 3 max 40", "avg 12 min: 3", "avg 2 min", unit="s") == [12, 12, 120]
    assert read(r"is (\S+)", "is 1.5K", "is 512", unit="B") == [1536, 512]
    with pytest.raises(NoValueError, match="cannot be converted to it/s"):
        read(r"at ([\d.]+)", "at 2.5it/s", "at 1.5s/it")


@given(
    st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["{!r}", "{:.3e}", "{:,.2f}", "{:g}"])
)
def test_any_printed_number_is_read_whole_by_a_pattern_for_digits(number, form):
    text, read_with_point = form.format(max(min(number, 1e15), -1e15)), partial(read, decimal=".")
    assert read_with_point(r"is -?(\d+)", f"is {text.lstrip('-')} now") == read(
        r"is (\S+)", f"is {text.lstrip('-')}"
    )
    assert read_with_point(r"(\d+) now", f"is {text} now") == [float(text.replace(",", ""))]


@given(st.text("0123456789.,:-+e mskKB/%", max_size=12))
def test_any_text_is_read_or_refused(text):
    try:
        quantity = read_quantity(text)
    except QuantityError:
        return
    assert abs(quantity.number) < float("inf")


def test_the_campaign_file_has_the_same_units():
    assert [seconds(text) for text in ("90", "1h30m", "2 min", "500ms", "1.5 hours")] == [
        90,
        5400,
        120,
        0.5,
        5400,
    ]
    assert [byte_count(text) for text in ("2GB", "1.5 MiB", "512m")] == [2 << 30, 3 << 19, 512 << 20]
    with pytest.raises(ValueError, match="Write seconds"):
        seconds("2 MB")


def test_the_results_in_a_table_have_the_same_units():
    table = read_measurements(write("t.csv", "n,took\n1,900 ms\n2,1.8 s\n3,1m2s\n"), ["took"])
    assert ([row["took"] for row in table.values.values()], table.units) == ([0.9, 1.8, 62], {"took": "s"})


def test_minus_one_is_a_mark_unless_it_belongs_to_the_series():
    assert [negative_mark(values) for values in ([540, -1], [-1, 0.2, 0.3], [-999, 1, 2], [10, -1, 30])] == [
        -1,
        -1,
        -999,
        -1,
    ]
    assert {
        negative_mark(values) for values in ([-1, 1, 3], [-1, 0, 500], [-3, -1, 500], [-1], [-2, 500])
    } == {None}
    with pytest.raises(InputError, match="--failed=-1"):
        read_measurements(write("t.csv", "n,cost\n1,540\n2,580\n3,-1\n"), ["cost"])
