"""Each built-in, for real, on a few configurations."""

import os
from pathlib import Path

import pytest

from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.systems import built_ins
from tests.support import answer, perfcamp, require, require_tools, shared, table, write

pytestmark = pytest.mark.slow

SIZES = {
    "apache": 192,
    "bdb-c": 1280,
    "bdb-j": 1728,
    "clasp": 700,
    "demo": 1728,
    "llvm": 512,
    "lrzip": 432,
    "multigrid": 239_360,
    "redis": 512,
    "sqlite": 786_432,
    "x264": 1152,
}
COUNTS = {"sqlite": 1, "bdb-c": 1}


@pytest.mark.parametrize("name", built_ins())
def test_a_built_in_measures(name):
    for tool in load_campaign(name).system.needs:
        require(os.path.exists(tool), tool) if os.path.isabs(tool) else require_tools(tool)
    count = COUNTS.get(name, 2)
    stop = f"[stop]\nrule = 'budget'\nmax_configurations = {count}"
    status = answer("run", write("c.toml", f"[system]\nuse = '{name}'\n[measure]\nrepeats = 1\n{stop}"))
    assert (status["measured"], status["failed"]) == (count, 0)
    assert all(float(row["cpu"]) > 0.001 for row in table("export", "c.perfcamp"))


def test_a_source_that_is_named_and_missing_is_explained():
    require_tools("cc", "make", "tclsh")
    path = write("c.toml", "[system]\nuse = 'sqlite'\nenv = { SQLITE_SOURCE = '/no/such.zip' }")
    assert "There is no /no/such.zip" in perfcamp("run", path, code=1).stderr


def test_the_list_has_sizes_and_what_to_install(monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    systems = answer("systems")["systems"]
    assert {name: one["configurations"] for name, one in systems.items()} == SIZES
    assert (systems["demo"]["can_run"], systems["clasp"]["can_run"]) == (True, False)
    assert "apt install clang-14 llvm-14" in perfcamp("systems").stdout
    assert "apt install lrzip" in perfcamp("run", "lrzip", code=2).stderr


@pytest.mark.parametrize("name", built_ins())
def test_a_copy_ships_the_same_files_as_its_original(name):
    copy = load_campaign(answer("init", name, "--dir", "here")["campaign"])
    original = load_campaign(name)
    assert copy.path == Path("here", f"{name}.toml")
    assert {name: one.digest for name, one in copy.system.files.items()} == {
        name: one.digest for name, one in original.system.files.items()
    }


def test_init_replaces_nothing_and_its_example_runs():
    require_tools("shuf", "sort")
    perfcamp("init")
    assert answer("check", "campaign.toml")["ok"]
    write("clip.py", "mine")
    assert "clip.py: exists already" in perfcamp("init", "x264", code=2).stderr
    assert (Path("clip.py").read_text(), Path("x264.toml").exists()) == ("mine", False)
    assert "Did you mean 'x264'?" in perfcamp("init", "x265", code=2).stderr


@pytest.mark.parametrize(("file", "metric"), [("ajstats.csv", "AnalysisTime"), ("hipacc.xml", "Performance")])
def test_a_system_that_cannot_be_obtained_is_replayed(file, metric):
    stop = "[stop]\nrule = 'budget'\nmax_configurations = 20"
    status = answer("run", write("c.toml", f"[system]\nreplay = '{shared(f'measurements/{file}')}'\n{stop}"))
    assert (status["measured"], list(status["errors"])) == (20, [metric])


@pytest.mark.parametrize(
    ("own", "seconds"),
    [
        ("[stop]\nerror = 0.03", 900),
        ("[stop]\nmax_configurations = 999", None),
        ("[learn]\nmode = 'search'", None),
    ],
)
def test_a_built_ins_limit_gives_way_to_any_of_the_users_and_to_a_search(own, seconds):
    assert load_campaign(write("c.toml", f"[system]\nuse = 'x264'\n{own}")).settings.stop.max_time == seconds
