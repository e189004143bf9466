"""`perfcamp compare` on real processes, git repositories and replays."""

import itertools
import json
import os
import random
import re
import shutil
import subprocess
import sys
import sysconfig
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from benchmarks import repositories
from perfcamp.orchestrator import terminal
from tests.support import ROOT, answer, perfcamp, require_tools, table, write

CAMPAIGN = """
[options]
dedup = { on = "1", off = "0" }
sync = { on = "1", off = "0" }
level = [1, 2]
[system]
files = ["cost.sh"]
run = "sh cost.sh {dedup} {sync} {level}"
[metrics.cost]
pattern = 'cost (\\d+)'
[learn]
metric = "cost"
"""
OLD, NEW = "echo cost $((100 * $3))", "echo cost $((100 * $3 + 40 * $1 * $2 * $3))"


def version(folder, script, campaign=CAMPAIGN):
    write(f"{folder}/cost.sh", script)
    return write(f"{folder}/c.toml", campaign)


def git(*arguments, folder="repo"):
    author = ("-c", "user.name=test", "-c", "user.email=", "-c", "protocol.file.allow=always")
    return subprocess.run(
        ["git", *author, *arguments], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


def commit(folder="repo"):
    require_tools("git")
    for command in (["init"], ["add", "."], ["commit", "-m", "A change"]):
        git(*command, folder=folder)


def replay(name, factor, noise=0.0, names="abcdefgh"):
    rng, rows = random.Random(name), itertools.product((0, 1), repeat=len(names))
    lines = (
        ",".join(map(str, [*row, (5 + sum(row)) * factor(*row) * rng.lognormvariate(0, noise)]))
        for row in rows
    )
    write(f"{name}.csv", "\n".join([",".join([*names, "time"]), *lines]))
    return write(f"{name}.toml", f"[system]\nreplay = '{name}.csv'")


@pytest.mark.slow
def test_two_campaigns_with_every_output():
    files = ("--markdown", "s.md", "--junit", "j.xml", "--html", "r.html")
    done = perfcamp("compare", version("v1", OLD), version("v2", NEW), "--slots", 2, *files, code=4)
    sentence = "`dedup and sync` (25% of the space) has 40% ± 0% more `cost`"
    assert sentence in done.stdout
    assert sentence in Path("s.md").read_text()
    assert re.search(r"run: sh cost.sh 1 1 \d", done.stdout)
    cases = ElementTree.parse("j.xml").findall("*/testcase")
    failed = [one.get("name") for one in cases if one.find("failure") is not None]
    assert (len(cases), failed) == (8, ["dedup=on sync=on level=1", "dedup=on sync=on level=2"])
    assert re.search(r"dedup=on sync=on level=2 +200 +280 +\+40% ", done.stdout)
    assert "| `dedup=on sync=on level=2` | 200 | 280 | +40% |" in Path("s.md").read_text()
    assert '<td class="number">280</td>' in Path("r.html").read_text()
    (folder,) = Path().glob("c-*.perfcamp")
    perfcamp("report", folder, "-o", "again.html")
    assert "<code>dedup and sync</code>" in Path("r.html").read_text() == Path("again.html").read_text()
    assert answer("compare", "v1/c.toml", "v2/c.toml", code=4) == answer("status", folder)


@pytest.mark.slow
def test_a_campaigns_folder_stands_for_the_version_that_it_measured():
    perfcamp("run", version("v1", OLD), "--dir", "old")
    assert answer("compare", "old", version("v2", OLD))["verdict"] == "clean"
    write("v1/cost.sh", NEW)
    assert answer("compare", "old", "v1/c.toml", code=4)["verdict"] == "regressed"
    shutil.rmtree("old/campaign-files")
    assert "--revisions" in perfcamp("compare", "old", "v2/c.toml", code=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(("old", "new", "code"), [(OLD, "exit 1", 4), ("exit 1", "exit 1", 1)])
def test_the_exit_code_tells_newly_broken_from_never_working(old, new, code):
    assert "exited with" in perfcamp("compare", version("v1", old), version("v2", new), code=code).stdout


@pytest.mark.slow
def test_each_version_has_its_own_set_up_and_build():
    steps = 'setup = "cp cost.sh {_data}"\nbuild = "cp {_data}/cost.sh built"\nrun = "sh built'
    campaign = CAMPAIGN.replace('run = "sh cost.sh', steps)
    found = answer("compare", version("v1", OLD, campaign), version("v2", NEW, campaign), code=4)
    assert found["regions"][0]["where"] == "dedup and sync"


@pytest.mark.slow
def test_revisions_are_compared_without_touching_the_work_tree(monkeypatch):
    write("repo/.gitattributes", "*.sh export-ignore")
    write("repo/bench/cost.sh", OLD)
    commit()
    campaign = version(
        "repo/bench", NEW + " < input", CAMPAIGN.replace('["cost.sh"]', '["cost.sh", "input"]')
    )
    commit()
    write("repo/bench/input", "")
    write("repo/bench/cost.sh", "exit 1")
    git("add", "bench/cost.sh")
    before = git("status", "--porcelain"), git("reflog")
    with monkeypatch.context() as patch:
        patch.chdir(campaign.parent)
        done = perfcamp("compare", "c.toml", "--revisions", "HEAD~", "HEAD", code=4)
    assert "`HEAD` against `HEAD~`: regressed" in done.stdout
    assert "`dedup and sync`" in done.stdout
    assert "HEAD~ has no c.toml" in done.stderr
    assert "input is not in git" in done.stderr
    assert (git("status", "--porcelain"), git("reflog")) == before
    assert Path("repo/bench/cost.sh").read_text() == "exit 1"


@pytest.mark.slow
def test_a_submodule_is_taken_at_each_revisions_commit():
    write("library/cost.sh", OLD)
    commit("library")
    campaign = write("repo/c.toml", CAMPAIGN.replace("cost.sh", "library/cost.sh"))
    commit()
    git("submodule", "add", os.path.abspath("library"))
    commit()
    write("repo/library/cost.sh", NEW)
    commit("repo/library")
    commit()
    assert answer("compare", campaign, "--revisions", "HEAD~", "HEAD", code=4)["regions"][0]["share"] == 0.25


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["repo/c.toml", "--revisions", "HEAD", "nope"], "has no revision 'nope'"),
        (["repo/c.toml", "--revisions", "HEAD", "--all"], "has no revision '--all'"),
        (["repo/c.toml", "--revisions", "HEAD~", "HEAD"], "HEAD~:c.toml, line"),
        (["plain/c.toml", "--revisions", "A", "B"], "is not in a git repository"),
        (["plain/c.toml"], "needs either two campaigns"),
        (["plain/c.toml", "--commands", "true", "true"], "or two commands"),
        (["--commands", "true", " "], "--commands, the new one: is empty"),
        (["plain/c.toml", "repo/c.toml", "--where", "levl > 1"], "Did you mean 'level'"),
        (["plain/c.toml", "repo/c.toml", "--where", "level > 2"], "is met by no configuration"),
        (["plain/c.toml", "repo/c.toml", "--threshold", "10"], "Write a percentage"),
        (["plain/c.toml", "repo/c.toml", "--junit", "no/j.xml"], "cannot be written"),
        (["plain/c.toml", "table.toml"], "only one of them is a replay"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(arguments, message):
    version("repo", OLD, CAMPAIGN + "wrong = 1")
    commit()
    version("repo", OLD)
    commit()
    version("plain", OLD)
    replay("table", lambda *_: 1)
    assert message in perfcamp("compare", *arguments, code=2).stderr
    assert not list(Path().glob("*.perfcamp"))


def test_replays_are_compared_row_by_row():
    old, new = replay("old", lambda *_: 1), replay("new", lambda a, b, c, *_: 1.3 if a and b and not c else 1)
    (region,) = answer("compare", old, new, code=4)["regions"]
    assert (region["where"], region["change"], region["share"]) == (
        "a and b and not c",
        pytest.approx(0.3),
        1 / 8,
    )


def test_tables_that_differ_only_by_their_noise_are_clean_in_every_region():
    old, new = (replay(name, lambda *_: 1, 0.05, "abcdefghij") for name in ("old", "new"))
    assert "any region of up to 3 conditions that holds 10%" in perfcamp("compare", old, new).stdout


def test_rows_that_are_worse_with_no_condition_in_common_are_no_noise():
    old = replay("old", lambda *_: 1)
    new = replay("new", lambda *row: 1.15 if random.Random(str(row)).random() < 0.25 else 1)
    assert answer("compare", old, new, code=4)["scattered"]["time"] > 0.1


def results(name, medians):
    benchmarks = [
        {"fullname": f"t.py::test[{number}]", "stats": {"median": own}} for number, own in enumerate(medians)
    ]
    return write(name, json.dumps({"machine_info": {}, "benchmarks": benchmarks}))


@pytest.mark.parametrize(("factor", "code"), [(1, 0), (1.13, 3), (2, 4)])
def test_two_files_of_results_compare_with_a_word_on_noise(factor, code):
    noise = [1 + (number % 5 - 2) / 50 for number in range(19)]
    old, new = results("old.json", [1] * 20), results("new.json", [factor, *noise])
    said = perfcamp("compare", old, new, code=code).stdout
    assert "unpaired results. They cannot tell noise from change" in said
    assert ("worse: `benchmark == 't.py::test[0]'`)" in said) == (code == 4)


def test_two_tables_compare_without_a_campaign_file():
    replay("old", lambda *_: 1, names="abc"), replay("new", lambda a, b, c: 1 + a * b * c, names="abc")
    assert [one["where"] for one in answer("compare", "old.csv", "new.csv", code=4)["regions"]] == [
        "a and b and c"
    ]


@pytest.mark.slow
def test_two_commands_run_in_the_current_folder_and_each_call_measures_anew():
    write("app", "#!/bin/sh\necho $1 >> calls").chmod(0o755)
    arguments = "compare", "--commands", "./app {old}", "API_TOKEN=abcd1234x ./app new | cat", "--max-runs", 4
    for _ in range(2):
        found = answer(*arguments, code=None)
    assert Counter(Path("calls").read_text().split()) == {"{old}": 4, "new": 4}
    assert (found["old"], found["table"][0]["pairs"], "abcd1234x" in str(found)) == ("./app {old}", 2, False)
    assert (
        answer("compare", "--commands", "true", "exit 3", code=4)["failing"][0]["failure"]
        == "exited with code 3"
    )
    assert "'./gone' was not found" in perfcamp("compare", "--commands", "true", "./gone", code=2).stderr


@pytest.mark.slow
def test_a_campaign_needs_no_options():
    file = write("c.toml", "[system]\nrun = 'echo 7'\n[metrics.n]\npattern = '(7)'\n[learn]\nmetric = 'n'")
    assert (answer("run", file)["state"], table("export", "c.perfcamp")[0]["n"]) == ("exhausted", "7.0")
    for command in ("best", "explain", "report"):
        perfcamp(command, "c.perfcamp")
    for command in ("check", "space"):
        perfcamp(command, file)


@pytest.mark.slow
def test_a_long_build_shows_in_the_progress(monkeypatch):
    monkeypatch.setattr(terminal, "_LINE_SECONDS", 0)
    campaign = CAMPAIGN.replace('run = "', 'build = "sleep 1.2"\nrun = "')
    said = perfcamp(
        "compare", version("v1", OLD, campaign), version("v2", NEW, campaign), "--max-runs", 2, code=3
    )
    assert re.search("building the (old|new) version", said.stderr)


def test_an_error_is_written_to_each_summary():
    files = ("--markdown", "s.md", "--junit", "j.xml", "--html", "r.html")
    perfcamp("compare", "gone<b>.toml", "new.toml", *files, code=2)
    assert all("is neither a file nor a built-in" in Path(name).read_text() for name in files[1::2])
    assert ElementTree.parse("j.xml").find("*/*/error") is not None
    assert "<b>" not in Path("r.html").read_text()


def test_names_stay_text_in_every_output():
    name = "x<b>|`@team[x](y)"
    old = replay("old", lambda *_: 1, names=[name, *"bc"])
    new = replay("new", lambda first, *_: 1 + first, names=[name, *"bc"])
    perfcamp("compare", old, new, "--markdown", "s.md", "--junit", "j.xml", "--html", "r.html", code=4)
    assert "<b>|" not in Path("r.html").read_text()
    assert "<b>|" in ElementTree.parse("j.xml").find("*/*/failure").get("message")
    assert "``` `x<b>|``@team[x](y)` ```" in Path("s.md").read_text()


@pytest.mark.slow
def test_the_workflow_in_the_manual_runs_on_a_shallow_clone_with_a_submodule():
    """The actions are done here as they would do it, and `gh` only notes its arguments."""
    require_tools("git")
    job = yaml.safe_load((ROOT / "examples" / "github-workflow.yml").read_text())["jobs"]["compare"]
    library, origin = Path("library").absolute(), Path("origin").absolute()
    repositories.commit(library, {"cost.sh": OLD})
    repositories.commit(origin, {"bench.toml": CAMPAIGN.replace("cost.sh", "library/cost.sh")})
    git("submodule", "add", library.as_uri(), folder=origin)
    commit(origin)
    git("switch", "-c", "change", folder=origin)
    repositories.commit(library, {"cost.sh": NEW})
    git("pull", folder=origin / "library")
    commit(origin)
    git("switch", "main", folder=origin)
    git("merge", "--no-ff", "change", folder=origin)
    git(
        "clone",
        "--depth=2",
        "--recurse-submodules",
        "--shallow-submodules",
        origin.as_uri(),
        "repo",
        folder=".",
    )
    write("bin/gh", '#!/bin/sh\necho "$@" >> ../comments').chmod(0o755)
    files = {name: str(write(name, "").absolute()) for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
    env = os.environ | job["env"] | files | {"HOME": os.getcwd(), "PERFCAMP": str(ROOT), "NUMBER": "7"}
    env |= {"PATH": f"{Path('bin').absolute()}:{Path(sys.executable).parent}:{env['PATH']}"}
    # The libraries and the build backend are those of this environment, which spares installing them.
    env |= {"PIP_NO_DEPS": "1", "PIP_NO_BUILD_ISOLATION": "0", "PYTHONPATH": sysconfig.get_path("purelib")}
    env |= {"PIP_IGNORE_INSTALLED": "1", "GIT_ALLOW_PROTOCOL": "file"}
    *steps, verdict = (step["run"] for step in job["steps"] if "run" in step)

    def ending(script, **more):
        done = subprocess.run(
            ["bash", "-ec", script], cwd="repo", env=env | more, capture_output=True, text=True
        )
        return done.returncode and (done.returncode, done.stderr)

    assert list(map(ending, steps)) == [0] * len(steps)
    assert "regressed (the new version is worse: `dedup and sync`)" in Path("GITHUB_STEP_SUMMARY").read_text()
    assert (Path("GITHUB_OUTPUT").read_text(), Path("comments").read_text()[:13]) == (
        "code=4\n",
        "pr comment 7 ",
    )
    passes = {
        (code, label): not ending(verdict, CODE=code, ACCEPTED=label)
        for code in "0234"
        for label in ("true", "false")
    }
    assert [case for case in passes if passes[case]] == [
        ("0", "true"),
        ("0", "false"),
        ("3", "true"),
        ("4", "true"),
    ]
