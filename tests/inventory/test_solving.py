import random
from collections import Counter
from itertools import islice
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from scipy.stats import chisquare

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import NumberRange, Option
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.spaces.solving import comparisons, counter, decisions, parts
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.solving.solver import Solver
from perfcamp.inventory.spaces.space import Space
from tests.spaces import SWITCH, brute_force, space, spaces


def keys(made, configurations):
    return [made.key(one) for one in configurations]


@pytest.fixture
def no_compiling(monkeypatch):
    monkeypatch.setattr(decisions, "MAX_STEPS", 0)
    monkeypatch.setattr(parts, "_MAX_LISTED", 0)


@settings(max_examples=150)
@given(made=spaces)
@pytest.mark.slow
def test_the_population_is_what_brute_force_finds_by_tables_and_by_arithmetic(made):
    expected = brute_force(made)
    for table_limit in (2048, 5):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(comparisons, "MAX_TABLE", table_limit)
            population = Population(made)
        assert population.size == len(expected)
        assert Counter(keys(made, population)) == Counter(expected)


@settings(max_examples=30)
@given(spaces)
def test_fresh_draws_use_up_the_space_without_repeats(made):
    expected = brute_force(made)
    taken = set(sorted(expected, key=repr)[::3])
    assert Counter(keys(made, Population(made).fresh(random.Random(0), taken))) == Counter(expected - taken)


@settings(max_examples=30)
@given(spaces)
def test_the_solver_knows_the_rows_of_a_table(made):
    rows = sorted(brute_force(made), key=repr)[::7]
    assert set(keys(made, Solver(Space(made.options.values(), rows=rows)).remaining())) == set(rows)


LOPSIDED = {
    "binary": space("a => b and c and d and e", "b or f", **dict.fromkeys("abcdef", SWITCH)),
    "mixed": space(
        "x + y <= 6",
        "c == 'p' => x > 2",
        a=SWITCH,
        c="pqr",
        x=NumberRange(0, 1, 6),
        y=(1, 2, 4),
        when={"y": "a"},
    ),
}


def uniformity(made):
    expected = brute_force(made)
    counts = Counter(keys(made, islice(Population(made).draws(random.Random(1)), 200 * len(expected))))
    assert set(counts) == expected
    return chisquare(list(counts.values())).pvalue


@pytest.mark.parametrize("kind", LOPSIDED)
def test_draws_are_uniform(kind):
    assert uniformity(LOPSIDED[kind]) > 0.01


@pytest.mark.parametrize("kind", LOPSIDED)
@pytest.mark.usefixtures("no_compiling")
def test_a_space_that_does_not_compile_is_still_counted_drawn_uniformly_and_used_up(kind):
    made = LOPSIDED[kind]
    population = Population(made)
    assert (population.size, population.uniform) == (None, True)
    assert population.count(seconds=60) == (len(brute_force(made)) if counter.has_counter() else None)
    assert uniformity(made) > 0.01
    assert Counter(keys(made, population.fresh(random.Random(0)))) == Counter(brute_force(made))


@pytest.mark.usefixtures("no_compiling")
def test_a_sparse_space_that_does_not_compile_says_that_it_is_not_uniform():
    made = space("x + y == 1000000", x=NumberRange(0, 1, 10**6), y=NumberRange(0, 1, 10**6))
    population = Population(made)
    assert not population.uniform
    assert population.count(seconds=0) is None
    sample = list(islice(population.fresh(random.Random(0)), 50))
    assert {one["x"] + one["y"] for one in sample} == {10**6}
    assert len({one["x"] for one in sample}) == 50


@pytest.mark.parametrize(
    ("constraint", "size"),
    [
        ("x + y < 1000000000", 10**9 * (10**9 + 1) // 2),
        ("x == y", 10**9),
        ("x % 8 == 3 and y >= 5", 10**9 // 8 * (10**9 - 5)),
        ("x / 4 <= y and y < 3", 1 + 5 + 9),
    ],
)
def test_wide_numbers_are_counted_without_being_listed(constraint, size):
    made = space(constraint, x=NumberRange(0, 1, 10**9), y=NumberRange(0, 1, 10**9))
    population = Population(made)
    assert population.count(seconds=60) == (size if counter.has_counter() else population.size)
    assert not any(map(made.broken, islice(population.draws(random.Random(0)), 50)))


@pytest.mark.slow
def test_a_long_chain_of_implications_compiles():
    names = [f"o{n}" for n in range(1200)]
    chain = [f"o{n} => o{n + 1}" for n in range(1199)]
    assert Population(space(*chain, **dict.fromkeys(names, SWITCH))).size == 1201


def test_a_power_over_too_many_values_is_refused():
    with pytest.raises(InputError, match="too many values"):
        Population(space("2 ** x < 9", x=NumberRange(0, 1, 10**6)))


def test_an_empty_space_names_just_the_constraints_that_clash():
    made = space("a or b", "n > 2", "a => b", "b => n < 2", "n != 1 or a", a=SWITCH, b=SWITCH, n=(1, 2, 3))
    with pytest.raises(InputError) as caught:
        Population(made).refuse_if_empty()
    assert [f"(constraint {n})" in str(caught.value) for n in range(1, 6)] == [True, True, True, True, False]


def test_without_the_optional_solvers_a_hard_space_is_still_sampled(monkeypatch):
    monkeypatch.setattr(parts, "find_spec", lambda _: None)
    monkeypatch.setattr(counter, "find_spec", lambda _: None)
    monkeypatch.setattr(parts, "DecisionGraph", Mock(side_effect=parts.TooHardError))
    options = [Option(name, "number", NumberRange(0, 1, 10**5)) for name in "ab"]
    population = Population(space := Space(options, [parse("a + b == 100000", "here")]))
    drawn = list(islice(population.fresh(random.Random(0)), 60))
    assert (population.uniform, population.count(5)) == (False, None)
    assert all(map(space.holds, drawn))
    assert len({one["a"] // 25_000 for one in drawn}) == 4
