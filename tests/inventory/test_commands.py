import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfcamp.inventory.campaigns.commands import Command
from perfcamp.inventory.campaigns.placeholders import words_of
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import Option

OPTIONS = {
    "n": Option("n", "number", (1e-07,)),
    "text": Option("text", "choice", ("any",)),
    "idle": Option("idle", "number", (1,)),
    **{
        name: Option(name, "switch", (False, True), on=f"-{name}", off="") for name in ("f_b", "f_off", "f_a")
    },
}
VALUES = {"n": 1e-07, "text": "two words", "idle": None, "f_b": True, "f_off": False, "f_a": True}


def seen_by_program(written, shell, **changes):
    command = Command(f"printf '%s\\0' first {written}", shell, OPTIONS, "here")
    done = subprocess.run(
        command.arguments(words_of(OPTIONS, VALUES | changes)), capture_output=True, check=True
    )
    return done.stdout.decode().split("\0")[1:-1]


@pytest.mark.parametrize("shell", [False, True])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-n {n} --text={text}", ["-n", "0.0000001", "--text=two words"]),
        ("{f_off} --idle={idle} x", ["x"]),
        ("{f_*}", ["-f_b", "-f_a"]),
        ("-W{f_*}", ["-W-f_b", "-W-f_a"]),
        ("'{{a}}' '' \"<{text}>\" 'a {text}'", ["{a}", "", "<two words>", "a two words"]),
        ("a\\ b \\\n  c", ["a b", "c"]),
    ],
)
def test_words(text, expected, shell):
    assert seen_by_program(text, shell) == expected


@pytest.mark.parametrize("shell", [False, True])
@settings(max_examples=60)
@given(value=st.text("a '\"\\$`;|&(){}*#\n~é", min_size=1, max_size=8))
def test_a_value_is_one_argument_however_it_is_quoted(value, shell):
    assert seen_by_program("{text} '{text}' \"{text}\"", shell, text=value) == [value] * 3


def test_a_value_stays_whole_inside_a_command_substitution():
    value = "a  b; $(touch made) *"
    assert seen_by_program('"$(printf %s {text})" # don\'t {n}', shell=True, text=value) == [value]


@given(st.lists(st.text("a '\"\\$-", max_size=5), max_size=4))
def test_words_are_cut_as_a_shell_would(words):
    assert Command(shlex.join(["app", *words]), False, {}, "here").arguments({}) == ["app", *words]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("app {txet}", "Did you mean 'text'"),
        ("app {g_*}", "names no option"),
        ("app {n", "a lone '{'"),
        ("app 'open", "not closed"),
        ("app | sort", "shell = true"),
        ("app >out", "shell = true"),
        ("A=1 app", "[system.env]"),
        ("  ", "is empty"),
    ],
)
def test_a_mistake_is_explained(text, message):
    with pytest.raises(InputError) as caught:
        Command(text, False, OPTIONS, "here")
    assert message in str(caught.value)


def test_a_shell_script_keeps_its_quoted_empty_words():
    assert seen_by_program('"{f_off}"', shell=True) == [""]
    assert seen_by_program('"{f_off}"', shell=False) == []
