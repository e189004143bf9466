import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcamp.agents.protocol import Step
from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.campaigns.fingerprint import changes, fingerprint
from perfcamp.inventory.campaigns.revisions import Repository
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.orchestrator.dispatch.provisioning import run_spec
from tests.support import write

FULL = """\
constraints = ["long => level >= 4", "not (opt == '-O1' and threads > 2)"]

[options]
level   = { min = 1, max = 19 }
threads = [1, 2, 4]
opt     = ["-O1", "-O2", "-O3"]
check   = [false, true]
long    = { on = "--long" }
window  = { values = [24, 27], when = "long" }

[system]
files   = ["app.c", "corpus/"]
build   = "cc {opt} -o app app.c"
run     = "./app -l {level} --check={check} {long} --window={window} corpus"
timeout = 60
env     = { THREADS = "{threads}", WINDOW = "{window}", FIXED = 1 }
templates = ["app.conf.in"]

[metrics.size]
pattern = 'wrote (\\d+) bytes'
goal    = "min"

[measure]
repeats = 3
warmup  = 0

[learn]
metric   = "time"
learner  = "auto"
sampling = "active"

[stop]
error = "10%"
rule  = "confident"
max_configurations = 500
max_time = "1h30m"
"""
SHORT = {"level": 2, "threads": 4, "opt": "-O2", "check": True, "long": False, "window": None}


@pytest.fixture(autouse=True)
def _files():
    write("app.c", "int main;")
    write("corpus/deep/a.txt", "a")
    write("app.conf.in", "level {level} {{}}\nwindow {window}\nend")


def load(text=FULL):
    return load_campaign(write("c.toml", text))


def test_every_kind_of_option_and_setting_is_read():
    definition = load()
    assert Population(definition.space).size == 8 * 2 * (19 + 16 * 2)
    assert (definition.settings.stop.error, definition.settings.stop.max_time) == (0.1, 5400)
    assert definition.metrics == ["time", "cpu", "memory", "size"]
    assert list(definition.system.files) == ["app.c", "corpus", "corpus/deep", "corpus/deep/a.txt"]


def test_a_job_holds_commands_variables_and_templates_without_inactive_options():
    spec = run_spec(load().system, SHORT)
    assert spec.build.commands == [["cc", "-O2", "-o", "app", "app.c"]]
    assert spec.build.env == {"FIXED": "1"}
    assert spec.run == Step(
        commands=[["./app", "-l", "2", "--check=true", "corpus"]],
        env={"THREADS": "4", "WINDOW": None, "FIXED": "1"},
        files={"app.conf": "level 2 {}\nend"},
        timeout=60,
        name="run",
    )
    assert spec.exit_codes == [0]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("timeout = 60", "timout = 60", ["line 15", "system.timout", "Did you mean 'timeout'"]),
        ("[stop]", "[stpo]", ["line 32", "Did you mean 'stop'"]),
        ("goal ", "gaol ", ["metrics.size.gaol", "Did you mean 'goal'"]),
        ("when =", "wen =", ["line 9", "Did you mean 'when'"]),
        ("warmup  = 0", "error = 0.1", ["Move it to [stop]"]),
        ("[options]", "[options]\nconstraints = ['long']", ["top of the file"]),
        ("[options]", "[options]\nspare = [1, 2]", ["line 4", "nothing mentions the option 'spare'"]),
        ("[options]", "[options]\nstatus = [1, 2]", ["reserved"]),
        ("[options]", "[options]\nsize = [1, 2]", ["also an option"]),
        ("[1, 2, 4]", "[1, 2, 2.0]", ["twice"]),
        ("[1, 2, 4]", "[]", ["no values"]),
        ("[1, 2, 4]", "[1, nan]", ["cannot be a value"]),
        ("[1, 2, 4]", "4", ["Write a list"]),
        ("min = 1,", "min = 20,", ["above max"]),
        ("min = 1,", "step = 0, min = 1,", ["above zero"]),
        ("min = 1,", "step = 1e-300, min = 1,", ["larger `step`"]),
        ("min = 1, max = 19", "min = 0.1, max = 0.9", ["smaller `step`"]),
        ("min = 1,", "default = 0, min = 1,", ["not one of"]),
        ('"10%"', "10", ['"10%"']),
        ('"1h30m"', '"soon"', ["stop.max_time", '"10m"']),
        ("repeats = 3", "repeats = 0", ["whole number"]),
        ("timeout = 60", "timeout = true", ["seconds"]),
        ('metric   = "time"', "", ["is required once"]),
        ('metric   = "time"', 'metric = "sise"', ["Did you mean 'size'"]),
        ("(\\d+)", "\\d+", ["no group"]),
        ("(\\d+)", "(\\d+", ["not a regular expression"]),
        ('goal    = "min"', 'from = "../x"', ["scratch folder"]),
        ('"app.c",', '"ap.c",', ["no file 'ap.c'", "Did you mean 'app.c'"]),
        ("THREADS", "CFLAGS", ["build_env"]),
        ("level >= 4", "levle >= 4", ["line 1, constraints[1]", "Did you mean 'level'"]),
        ("timeout = 60", "timeout = 60 s", ["line 15, column", "not valid TOML"]),
        ("timeout = 60", 'setup = "true {level}"', ["once for all"]),
        ("timeout = 60", 'use = "x246"', ["Did you mean 'x264'"]),
        ("timeout = 60", 'replay = "t.csv"', ["used with `replay`"]),
        ("timeout = 60", "a = " + "[" * 5000, ["nested too deeply"]),
        ("timeout = 60", "a" + ".a" * 50000 + " = 1", ["nested too deeply"]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_mistake_is_reported_with_its_place_and_remedy(old, new, expected):
    assert old in FULL
    with pytest.raises(InputError, match=r"c\.toml") as caught:
        load(FULL.replace(old, new, 1))
    assert all(part in str(caught.value) for part in expected), str(caught.value)


@given(st.data())
def test_any_wrong_value_loads_or_is_refused(data):
    lines = FULL.splitlines()
    line = data.draw(st.sampled_from([n for n, text in enumerate(lines) if " = " in text]))
    junk = [
        "1",
        "-1",
        "1.5",
        "inf",
        "true",
        '""',
        '"x"',
        '"\\u0000"',
        "[]",
        "[[1]]",
        "[1, 'a']",
        "{}",
        "1979-05-27",
    ]
    junk += [f"{{ {key} = {value} }}" for key in ("on", "values", "min", "x") for value in junk]
    lines[line] = f"{lines[line].split(' = ')[0]} = {data.draw(st.sampled_from(junk))}"
    try:
        outcome = load("\n".join(lines)).name
    except InputError as error:
        outcome = error.remedy
    assert outcome


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_means_the_same(encoding):
    expected = fingerprint(load())
    Path("c.toml").write_bytes(("# café\n" + FULL).replace("\n", "\r\n").encode(encoding))
    assert fingerprint(load_campaign("c.toml")) == expected


def test_layout_limits_and_targets_are_no_change():
    before = fingerprint(load())
    edited = (
        FULL.replace("level >= 4", "(level>=4)").replace("cc {opt}", "cc   {opt}").replace("= 500", "= 9")
    )
    assert changes(before, fingerprint(load(edited.replace("10%", "5%").replace("= 60", "= 90")))) == []


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda: FULL.replace("[1, 2, 4]", "[1, 2, 8]"), "the option 'threads' changed"),
        (lambda: FULL.replace('"--long"', '"--far"'), "the option 'long' changed"),
        (lambda: FULL.replace("level >= 4", "level >= 5"), "level >= 5"),
        (lambda: FULL.replace("cc {opt}", "cc -g {opt}"), "the build command changed"),
        (lambda: FULL.replace("FIXED = 1", "FIXED = 2"), "the run variable FIXED changed"),
        (lambda: FULL.replace("wrote", "read"), "the metric 'size' changed"),
        (lambda: write("corpus/deep/a.txt", "b") and FULL, "the shipped file corpus/deep/a.txt changed"),
        (lambda: write("corpus/new", "") and FULL, "the shipped file corpus/new was added"),
        (lambda: write("app.conf.in", "{level}") and FULL, "the run template app.conf changed"),
    ],
)
def test_a_change_is_named(edit, expected):
    before = fingerprint(load())
    assert expected in "\n".join(changes(before, fingerprint(load(edit()))))


def test_shipping_a_whole_folder_leaves_out_the_campaign_and_its_results():
    write("c.perfcamp/store.sqlite", "")
    os.symlink("..", "corpus/loop")
    files = load(FULL.replace('["app.c", "corpus/"]', '["."]')).system.files
    assert set(files) == {"app.c", "app.conf.in", "corpus", "corpus/deep", "corpus/deep/a.txt"}


def test_a_file_overrides_the_built_in_that_it_uses():
    definition = load('[options]\nref = { min = 1, max = 2 }\n[system]\nuse = "x264"\nfiles = "app.c"\n')
    assert Population(definition.space).size == 1152 // 3 * 2
    assert set(definition.system.files) == {"clip.py", "app.c"}


def test_a_syntax_error_in_require_names_its_line():
    text = '[options]\nn = [1, 2]\n[system]\nrun = "true {n}"\n[learn]\nmode = "search"\nrequire = "time <"'
    with pytest.raises(InputError, match=r"c.toml, line 7, learn.require\[1\]: did not expect the end"):
        load_campaign(write("c.toml", text))


def test_revisions_say_when_git_is_missing(monkeypatch):
    path = Path(write("c.toml", FULL))
    monkeypatch.setenv("PATH", str(Path("empty").absolute()))
    with pytest.raises(InputError, match="the program 'git' was not found"):
        Repository.around(path.parent)
