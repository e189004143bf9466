"""Beside the released commits themselves, which are unpacked from the repository's history."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import release
from tests.support import answer, perfcamp, require, require_tools, write

pytestmark = pytest.mark.slow

# It has every kind of thing that a fingerprint names.
CAMPAIGN = """
space = "model.xml"
constraints = ["n != 3"]
[options]
n = { min = 1, max = 40 }
"it's" = ["a b", "c"]
[system]
shell = true
files = ["in put"]
templates = ["conf"]
build = "echo $KIND > product"
build_env = { KIND = "{it's}" }
run = "[ {n} != 5 ] && echo cost $((100 + {n} + $(wc -c < product)))"
env = { LEVEL = "{n}" }
stdin = "in put"
exit_codes = [0, 7]
[metrics.cost]
pattern = 'cost (\\d+)'
[baseline]
n = 30
"it's" = "c"
quiet = 1
[measure]
repeats = 2
[learn]
metric = "cost"
[stop]
max_configurations = 14
"""
MODEL = """<vm name="m"><binaryOptions/><numericOptions><configurationOption><name>quiet</name>
<outputString>noOutput</outputString><minValue>1</minValue><maxValue>3</maxValue>
<stepFunction>quiet + 1</stepFunction></configurationOption></numericOptions></vm>"""


@pytest.fixture(params=["989a63e", "188c022"])
def released(request, tmp_path_factory):
    require_tools("git", "tar")
    require(release.has_commit(request.param), f"the commit {request.param} in a git clone")
    tree = tmp_path_factory.getbasetemp() / request.param  # kept, so that it is compiled only once
    env = release.environment(tree if tree.exists() else release.unpack(request.param, tree))

    def call(*arguments, code=0):
        command = [sys.executable, "-m", "orchestrator", *map(str, arguments)]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout

    return call


def costs(exported):
    """Without the timings, which later runs may rescale if the machine's speed has drifted."""
    rows = csv.DictReader(io.StringIO(exported))
    return [[row[name] for name in ("quiet", "n", "it's", "cost", "status")] for row in rows]


def test_a_folder_that_it_wrote_opens_whole_and_resumes(released):
    for name, text in {"c.toml": CAMPAIGN, "model.xml": MODEL, "in put": "", "conf": "{n}"}.items():
        write(name, text)
    released("run", "c.toml", code=3)
    released("import", "c.perfcamp", write("old.csv", "n,it's,quiet,cost\n39,c,1,141"))
    confirmed = json.loads(released("best", "c.perfcamp", "--confirm", "-n", 2, "--turns", 2, "--json"))
    readings = [
        ["status", "c.perfcamp", "--json"],
        ["export", "c.perfcamp"],
        ["export", "c.perfcamp", "--output"],
    ]
    expected, store = [released(*one) for one in readings], Path("c.perfcamp/store.sqlite").read_bytes()
    assert b"not written: Steps(" in store

    assert answer("status", "c.perfcamp").items() >= json.loads(expected[0]).items()
    assert [perfcamp(*one).stdout for one in readings[1:]] == expected[1:]
    page = Path(answer("report", "c.perfcamp")["report"]).read_text()
    assert re.search("Confirmed by measuring.*" + re.escape(confirmed["confirmed"]["verdict"]), page)
    assert (
        answer("best", "c.perfcamp/model.json", "-n", 1)["configurations"][0]["metrics"]["cost"]["value"]
        < 110
    )
    assert Path("c.perfcamp/store.sqlite").read_bytes() == store

    done = perfcamp("run", write("c.toml", CAMPAIGN.replace("= 14", "= 17")), "--json", code=3)
    assert ("Resuming after" in done.stderr, "anew" in done.stderr) == (True, False)
    assert json.loads(done.stdout)["measured"] + json.loads(done.stdout)["failed"] == 17
    assert costs(perfcamp(*readings[1]).stdout)[:14] == costs(expected[1])
    assert perfcamp(*readings[2]).stdout.count(",confirm,") == expected[2].count(",confirm,") == 10


def test_a_study_that_it_wrote_is_not_made_again(released):
    data = write("p.csv", "n,time\n" + "".join(f"{n},{n * n + 3}\n" for n in range(30)))
    arguments = [
        "study",
        data,
        "--learner",
        "cart",
        "--sizes",
        "5,10",
        "--seeds",
        2,
        "--workers",
        1,
        "--json",
    ]
    expected, done = released(*arguments), perfcamp(*arguments)
    assert ("4 trials, 0 to make" in done.stderr, done.stdout) == (True, expected)


SEARCH = """
[options]
n = { min = 1, max = 9 }
size = { values = [1, 2], workload = WORKLOAD }
[system]
shell = true
run = "echo cost $((({n} - 3 * {size}) * ({n} - 3 * {size}) + 10)) room {n}"
[metrics.cost]
pattern = 'cost (\\d+)'
[metrics.room]
pattern = 'room (\\d+)'
[baseline]
n = 9
[measure]
repeats = 1
[learn]
metric = "cost"
mode = "search"
require = "room > 1"
[stop]
max_configurations = 8
"""


@pytest.mark.parametrize("released", ["188c022"], indirect=True)
@pytest.mark.parametrize("has_workloads", [False, True])
def test_a_search_that_it_confirmed_has_the_same_winner_and_figures(released, has_workloads):
    text = SEARCH.replace("WORKLOAD", str(has_workloads).lower())
    released(
        "run", write("c.toml", text if has_workloads else text.replace("\nn = 9\n", "\nn = 9\nsize = 1\n"))
    )
    for confirm in ([], ["--confirm", "--turns", 2]):
        expected = json.loads(released("best", "c.perfcamp", "-n", 2, "--json", *confirm))
        found = answer("best", "c.perfcamp", "-n", 2)
        assert found["configurations"][0]["metrics"]["cost"]["source"] == "confirmed"
        assert [found[name] for name in ("configurations", "baseline")] == [
            expected[name] for name in ("configurations", "baseline")
        ]
