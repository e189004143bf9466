import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.evaluation import Evaluation
from perfcamp.inventory.spaces.expressions import unparse
from perfcamp.inventory.spaces.options import NumberRange
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.spaces.serial import space_from_data, space_to_data
from tests.spaces import SWITCH, brute_force, space, spaces

OPTIONS = {
    "a": SWITCH,
    "b": SWITCH,
    "n": (1, 2, 3),
    "x": (0.1, 0.2),
    "opt": ("-O1", "-O2"),
    "odd-name": SWITCH,
}
VALUES = {"a": True, "b": False, "n": 3, "x": 0.1, "opt": "-O1", "odd-name": True}


def truth(text, **changes):
    made = space(text, **OPTIONS)
    return Evaluation(made.options, VALUES | changes).truth(made.constraints[0].expression)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a or b and b", True),
        ("not a or a", True),
        ("!a | b", False),
        ("b => b => b", True),
        ("a <=> b", False),
        ("not n > 5", True),
        ("1 <= n - 1 < 3", True),
        ("n - 1 - 1 == 1", True),
        ("12 / n / 2 == 2", True),
        ("-n ** 2 == -9", True),
        ("2 * n % 4 == 2", True),
        ("x + 0.2 == 0.3", True),
        ("opt in ['-O2']", False),
        ('opt not in ["-O2"]', True),
        ("a + b + `odd-name` == 2", True),
        ("a == true and b != True", True),
        ("n / (n - 3) > 0", False),
        ("n ** 99999999999 > 0", False),
        ("at_most_one(a, b, n == 3)", False),
    ],
)
def test_meaning(text, expected):
    assert truth(text) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n > 1", None),
        ("not n > 1", None),
        ("n > 1 or x > 0", True),
        ("n > 1 and x < 0", False),
        ("a", False),
    ],
)
def test_an_inactive_option_leaves_a_comparison_undecided_and_a_switch_off(text, expected):
    assert truth(text, n=None, a=None) is expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a and", "the end"),
        ("n = 3", "Write '=='"),
        ("(a or b", "Write ')'"),
        ("opt == '-O1", "Close each quote"),
        ("optt == '-O1'", "Did you mean 'opt'"),
        ("opt == '-O3'", "not a value of 'opt'"),
        ("opt < '-O2'", "no order"),
        ("n == '3'", "compares text"),
        ("n + 1", "not true or false"),
        ("odd-name => a", "`odd-name`"),
        ("__import__('os')", "unknown function"),
        ("(" * 5000 + "a" + ")" * 5000, "limit of 100"),
        ("not " * 5000 + "a", "limit of 100"),
        ("n" + " % 2" * 5000 + " > 0", "limit of 100"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_explained(text, message):
    with pytest.raises(InputError, match="constraint 1") as caught:
        space(text, **OPTIONS)
    assert message in str(caught.value)


def test_a_long_flat_constraint_is_not_nesting():
    assert truth(" or ".join(["b"] * 5000 + ["a"]))


def test_options_that_wait_for_each_other_are_refused():
    with pytest.raises(InputError, match="circle"):
        space(a=SWITCH, b=SWITCH, when={"a": "b", "b": "a"})


def test_decimal_steps_are_exact():
    steps = NumberRange.between(0.1, 0.7, 0.1)
    assert list(steps) == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
    assert (steps.position(0.3), steps.position(0.35), steps.position(0.8)) == (2, None, None)


@given(st.text("ab n1.e'\"`()[],=<>!&|+-*/%", max_size=25))
def test_any_text_parses_or_is_refused(text):
    try:
        written = unparse(parse(text, "here").expression)
    except InputError as error:
        written = None
        where = error.where
    assert where == "here" if written is None else parse(written, "here").text == written


@given(spaces)
@pytest.mark.slow
def test_a_space_means_the_same_after_being_written_and_read(made):
    data = space_to_data(made)
    data["constraints"] = [unparse(one.expression) for one in made.constraints]
    assert brute_force(space_from_data(data, "here")) == brute_force(made)
