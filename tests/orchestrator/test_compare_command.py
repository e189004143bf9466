"""`perfcamp compare` on real processes, git repositories and replays."""

import itertools
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks.compare_real import repository
from tests.support import ROOT, answer, perfcamp, require_tools, write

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
    assert [(one.get("name"), one[0].tag) for one in cases] == [
        ("cost is not worse", "failure"),
        ("no configuration newly fails", "skipped"),
    ]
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
    old, new = (
        replay("old", lambda *_: 1),
        replay("new", lambda *row: 1.15 if random.Random(str(row)).random() < 0.25 else 1),
    )
    assert "with no condition in common" in perfcamp("compare", old, new, code=4).stdout


def test_names_stay_text_in_every_output():
    name = "x<b>|`@team[x](y)"
    old = replay("old", lambda *_: 1, names=[name, *"bc"])
    new = replay("new", lambda first, *_: 1 + first, names=[name, *"bc"])
    perfcamp("compare", old, new, "--markdown", "s.md", "--junit", "j.xml", "--html", "r.html", code=4)
    assert "<b>|" not in Path("r.html").read_text()
    assert "<b>|" in ElementTree.parse("j.xml").find("*/*/failure").get("message")
    assert "``` `x<b>|``@team[x](y)` ```" in Path("s.md").read_text()


@pytest.mark.slow
def test_the_job_in_the_manual_runs_on_the_example():
    """Time is replaced by the length of the source, so that the verdict does not depend on the machine."""
    require_tools("git", "cc")
    campaign = repository(Path("repo").absolute())
    metric = "[metrics.size]\npattern = '(\\d+) checksum.c'\n[learn]\nmetric = 'size'\n"
    metric += "[stop]\nmax_configurations = 6\n"
    text = (
        campaign.read_text()
        .replace('run   = "', 'run   = ["wc -c checksum.c", "')
        .replace('{count}"', '{count}"]')
    )
    campaign.write_text(text + metric)
    commit()
    git("commit", "--allow-empty", "-m", "Nothing")
    job = re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / "guides" / "ci.md").read_text(), re.DOTALL)[1]
    script = re.search(r"run: \|\n((?: {10}.*\n)+)", job)[1]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "BASE": "HEAD~", "GITHUB_STEP_SUMMARY": "summary.md"}
    assert subprocess.run(["bash", "-ec", script], cwd="repo", env=env, capture_output=True).returncode == 3
    assert "perfcamp: undecided" in Path("repo/summary.md").read_text()
    assert all(Path("repo", name).exists() for name in re.findall(r"perfcamp\.\w+ml", job))
