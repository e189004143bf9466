"""Continuous and logarithmic ranges, `factor` and `flag`."""

import math
import random
import subprocess
from collections import Counter
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import NumberRange, Option
from perfcamp.inventory.spaces.requirements import Requirements
from perfcamp.inventory.spaces.serial import space_from_data, space_to_data
from perfcamp.inventory.spaces.solving.population import Population
from tests.support import answer, table, write

RATE = 'rate = { min = 1e-4, max = 1, continuous = true, scale = "log" }'


def load(options, top="", rest=""):
    return load_campaign(write("c.toml", f"{top}\n[options]\n{options}\n{rest}"))


def draws(space, count=1500):
    return list(islice(Population(space).draws(random.Random(0)), count))


@pytest.mark.parametrize(
    ("option", "share"),
    [
        (RATE, lambda value: 1 + math.log10(value) / 4),
        ("rate = { min = -1, max = 3.5, continuous = true }", lambda value: (value + 1) / 4.5),
        ('rate = { min = 100, max = 100_000_000, scale = "log" }', lambda value: math.log10(value / 100) / 6),
    ],
)
def test_draws_are_uniform_on_the_scale(option, share):
    values = [one["rate"] for one in draws(load(option).space)]
    assert kstest(list(map(share, values)), "uniform").pvalue > 0.01
    assert len(set(values)) > 1400
    assert {type(value) for value in values} == {float if "continuous" in option else int}


def test_a_small_logarithmic_range_of_whole_numbers_is_drawn_to_its_end():
    population = Population(load('n = { min = 1, max = 300, scale = "log" }').space)
    assert sorted(one["n"] for one in population.fresh(random.Random(0))) == list(range(1, 301))


@pytest.mark.parametrize("rare", ["", "constraints = ['a + b + c == 3000', 'a < 2000 or kind == \"x\"']"])
def test_a_choice_is_not_favoured_for_making_a_continuous_option_active(rare):
    others = "".join(f"{name} = {{ min = 0, max = 1010 }}\n" for name in "abc")
    space = load(
        f"{others}kind = ['x', 'y']\n" + RATE.replace(" }", ", when = \"kind == 'x'\" }"), rare
    ).space
    some = draws(space, 400)
    assert all(map(space.holds, some))
    assert 160 < Counter(one["kind"] for one in some)["x"] < 240
    assert (
        0.35
        < sum(one["rate"] < 0.01 for one in some if one["rate"]) / sum(bool(one["rate"]) for one in some)
        < 0.65
    )


def test_constraints_hold_on_continuous_options():
    space = load(
        f"{RATE}\nbatch = {{ min = 1, max = 512, factor = 2 }}", "constraints = ['rate * batch <= 0.5']"
    ).space
    assert all(one["rate"] * one["batch"] <= 0.5 for one in draws(space, 200))


@given(st.floats(1e-9, 1e6), st.floats(1.001, 1e12), st.booleans(), st.randoms(use_true_random=False))
def test_any_number_between_the_ends_is_a_value(low, ratio, is_log, rng):
    low, high = float(f"{low:.4g}"), float(f"{low * ratio * 1.01:.4g}")
    values = NumberRange.continuous(low, high, is_log)
    option = Option("x", "number", values, is_continuous=True, is_logarithmic=is_log)
    assert (values[0], values[-1]) == (low, high)
    assert low <= option.draw(rng) <= high
    assert option.own(between := low + (high - low) / math.pi) == between
    assert option.position(high * 1.001) is None
    assert option.share(option.at(0.3)) == pytest.approx(0.3, abs=1e-3)


def test_a_space_keeps_its_scales_flags_and_weights_when_it_is_saved():
    space = load(
        f"{RATE}\ninput = {{ values = ['a', 'b'], workload = true, weights = [3, 1], flag = '-i' }}"
    ).space
    assert space_from_data(space_to_data(space), "here").options == space.options


def test_designs_and_counts_know_the_scale():
    path = write("c.toml", f"[options]\n{RATE}")
    rates = [
        float(row["rate"])
        for row in table("sample", path, "--numeric", "latin-hypercube:4", "--strategy", "all")
    ]
    assert sorted(math.floor(math.log10(rate)) for rate in rates) == [-4, -3, -2, -1]
    assert answer("space", path)["configurations"] is None


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("min = 1, max = 4096, factor = 8", (1, 8, 64, 512, 4096)),
        ("min = 3, max = 20, factor = 2", (3, 6, 12)),
        ("min = 1, max = 8, factor = 1.5", (1, 2, 3, 5, 8)),
        ("min = 0.001, max = 1, factor = 10", (0.001, 0.01, 0.1, 1)),
    ],
)
def test_a_factor(option, values):
    assert load(f"n = {{ {option} }}").space.options["n"].values == values


def test_decimal_ends_keep_their_two_values_with_a_hint():
    definition = load("x = { min = 0.0, max = 1.0 }")
    assert list(definition.space.options["x"].values) == [0, 1]
    assert "add continuous = true" in definition.notices[0]


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ('min = 0, max = 9, scale = "log"', "Start above zero"),
        ("min = 1, max = 9, factor = 1", "a factor above 1"),
        ("min = 1, max = 1e300, factor = 1.001", "more than 2,000 values"),
        ("min = 1, max = 9, factor = 2, step = 1", "only one of"),
        ("min = 1, max = 1, continuous = true", "too narrow"),
        ('min = 1e-30, max = 1, continuous = true, scale = "log"', "15 powers of ten"),
        ('values = [1, 2], flag = "-o x"', "holds a space"),
        ("values = [1, 2], weights = [1, 2]", "workload = true"),
        ("values = [1, 2], workload = true, weights = [1]", "1 numbers for 2 values"),
        ("values = [1, 2], workload = true, weights = { 3 = 1 }", "not one of the values"),
        ("values = [1, 2], workload = true, weights = [0, 0]", "not all 0"),
    ],
)
def test_refusals(option, said):
    with pytest.raises(InputError, match=said):
        load(f"n = {{ {option} }}")


FLAGGED = """aof = { on = "yes", flag = "--aof" }
    f_sync = { values = ["no", "a b", ""], when = "aof", flag = "--sync" }
    f_level = { values = [3], flag = "--level=" }"""


@pytest.mark.parametrize("shell", ["false", "true"])
@pytest.mark.parametrize(
    ("aof", "sync", "words"),
    [
        (True, "a b", ["--aof", "yes", "--sync", "a b", "--level=3"]),
        (True, "", ["--aof", "yes", "--sync", "", "--level=3"]),
        (False, None, ["--level=3"]),
    ],
)
def test_a_flag_and_its_value_are_two_words_or_none(shell, aof, sync, words):
    system = (
        f"[system]\nshell = {shell}\nrun = 'printf \"%s|\" {{aof}} {{f_*}}'\nenv = {{ SYNC = '{{f_sync}}' }}"
    )
    run = load(FLAGGED, rest=system).system.filled({"aof": aof, "f_sync": sync, "f_level": 3})[0]["run"]
    assert subprocess.run(run.commands[0], capture_output=True, text=True).stdout.split("|")[:-1] == words
    assert run.env["SYNC"] == (None if sync is None else f"--sync {sync}")


def test_a_flag_that_would_be_left_without_its_value_gets_a_warning():
    options = "aof = [false, true]\nfsync = { values = ['no', 'always'], when = 'aof' }"
    (notice,) = load(options, rest="[system]\nrun = 'redis --aof {aof} --appendfsync {fsync} --hz 1'").notices
    assert 'flag = "--appendfsync"' in notice


@pytest.mark.parametrize(
    ("condition", "values"),
    [
        ("rate == 0.1234567891234", {0.1234567891234}),
        ("0.1234567891234 == rate and fast", {0.1234567891234}),
        ("rate in [0.5, 0.1234567891234, 7]", {0.5, 0.1234567891234}),
        ("rate == 1.1234567891234", set()),
    ],
)
def test_a_condition_may_name_any_value_of_a_continuous_option(condition, values):
    space = load(f"{RATE}\nfast = [false, true]").space
    narrowed = Requirements([condition], space, ["time"]).narrowed(space)
    assert {one["rate"] for one in draws(narrowed, 50)} == values
